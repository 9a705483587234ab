import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from support.server import Server, reply

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("VCHECK_DATA") or Path(__file__).parents[2] / "shared" / "data")

INHERITED = re.compile(
    r"(TYPESAFE|OPENAI|OPENROUTER|ANTHROPIC|GEMINI|GOOGLE|AWS|CONTENT_SAFETY|CLEANLAB|LAYA|OLLAMA)_.*"
    r"|VCHECK_STORE|VCHECK_VERIFIER_URL|FORCE_COLOR|COLUMNS"
)


# Read once, when the cloud libraries are imported. Without them those would ask a metadata server.
NO_DISCOVERY = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
os.environ.update(NO_DISCOVERY)

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def no_credentials(tmp_path_factory):
    """Variables that keep the cloud libraries from finding anything, or looking beyond loopback."""
    empty = tmp_path_factory.mktemp("no-credentials")
    (empty / "file").touch()
    with Server(lambda _: reply(404)) as metadata:
        yield {
            **NO_DISCOVERY,
            **dict.fromkeys(
                ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], str(empty / "file")
            ),
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], f"127.0.0.1:{metadata.port}"),
            "CLOUDSDK_CONFIG": str(empty),
        }


@pytest.fixture(autouse=True)
def no_real_service(request, monkeypatch, no_credentials):
    """Without the developer's keys and addresses, no test can reach a paid service by mistake."""
    if request.node.get_closest_marker("live"):
        if not os.environ.get("VCHECK_LIVE"):
            pytest.skip("it costs money: run `make test-live`")
        return
    for name in list(filter(INHERITED.fullmatch, os.environ)):
        monkeypatch.delenv(name)
    for name, value in no_credentials.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def plain_log(monkeypatch):
    """A command that is run in this process takes over the logger."""
    log = logging.getLogger("vcheck")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    log.setLevel(logging.NOTSET)


@pytest.fixture
def serve():
    """Start loopback servers that stop with the test."""
    with ExitStack() as servers:
        yield lambda handler, **options: servers.enter_context(Server(handler, **options))


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        pytest.skip(f"the labelled public data is not at {DATA}; set VCHECK_DATA")
    return DATA


@pytest.fixture
def vcheck(tmp_path):
    """Run the real command in an empty folder."""

    def run(*args, stdin=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", "vcheck", *map(str, args)],
            input=stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
        )

    return run

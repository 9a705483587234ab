"""The wheel, and a fresh install that is used as the README and the tutorial say."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.fake_jev import jev
from support.manual import CHECKOUT, follow

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

FOLDERS = {"core": "vcheck"} | {
    name: f"vcheck/{name}" for name in ("cli", "clients", "manifests", "onnx_models", "stats")
}


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def copy_of_the_checkout(parent):
    """A stale build folder would hide a missing file."""
    litter = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "vcheck-scores")
    return shutil.copytree(CHECKOUT, parent / "source", ignore=litter)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = copy_of_the_checkout(tmp_path_factory.mktemp("wheel"))
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", copy / "dist", copy)
    return next((copy / "dist").glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_only_under_vcheck(wheel):
    expected = {
        f"{package}/{path.relative_to(CHECKOUT / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for path in (CHECKOUT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A copy of the checkout, and the variables of a shell with a new, empty environment active."""
    folder = copy_of_the_checkout(tmp_path_factory.mktemp("manual"))
    run(sys.executable, "-m", "venv", folder / ".venv")
    variables = {"PATH": f"{folder / '.venv' / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    return folder, variables | {"COLUMNS": "80", "TERM": "dumb", "NO_COLOR": "1"}


def test_the_commands_of_the_readme_and_the_tutorial(clone, serve, tmp_path):
    folder, variables = clone
    env = os.environ | variables | {"TYPESAFE_BASE_URL": serve(jev).url, "TYPESAFE_API_KEY": "not-a-real-key"}
    shutil.copy(CHECKOUT / "manifests" / "examples" / "medical.jsonl", folder / "answers.jsonl")
    # `make test` is CI's own first step, and `make demo` would replace the install that is under test.
    ran = follow("README.md", folder, env, leave_out=("make test", "make demo"))
    assert ran[0].startswith("pip install .") and len(ran) > 8
    assert "<svg" in (folder / "report.html").read_text("utf-8")
    assert not re.search("^(torch|ray)==", run("pip", "freeze", env=env), re.MULTILINE)

    assert len(follow("docs/tutorial.md", tmp_path, env)) > 10
    assert "flag rate" in (tmp_path / "summary.md").read_text("utf-8")

    shutil.copytree(folder / "vcheck-scores", folder / "build" / "demo")
    assert "nli does better than counting words." in run("make", "demo", cwd=folder, env=env)

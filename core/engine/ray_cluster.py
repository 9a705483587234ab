"""Joining a Ray cluster, or starting a Ray that keeps to this machine."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants

from vcheck.manifests.errors import ConfigError

CONNECT_SECONDS = 10
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PRIVATE_ENVIRONMENT = {
    # On any system, 0 binds Ray to loopback and keeps it from seeking its address by a route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
PRIVATE_NODE: dict[str, Any] = {
    "address": "local",
    "include_dashboard": False,
    "resources": {"TPU": 0},  # Ray would ask Google's metadata server about any that it found
}


class Node(NamedTuple):
    id: str
    address: str
    cores: int
    gpus: int


def living_nodes() -> list[Node]:
    return [
        Node(
            each["NodeID"],
            each["NodeManagerAddress"],
            int(each["Resources"].get("CPU", 0)),
            int(each["Resources"].get("GPU", 0)),
        )
        for each in ray.nodes()
        if each["Alive"]
    ]


@contextmanager
def connected() -> Iterator[None]:
    """To the caller's own Ray if it has one, else to the cluster at RAY_ADDRESS, else to a new one."""
    if ray.is_initialized():
        yield
        return
    try:
        _connect(os.environ.get("RAY_ADDRESS") or "local")
        yield
    finally:
        ray.shutdown()


@contextmanager
def kept_to_loopback() -> Iterator[None]:
    """What Ray starts meanwhile listens on loopback and contacts nothing else."""
    with (
        patch.dict(os.environ, PRIVATE_ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # With the dashboard and usage reporting off, that server still asks three clouds' metadata
        # addresses where it is. Ray has no setting against that, and actors have no need of the server.
        patch.object(node.Node, "start_api_server"),
    ):
        yield


def _connect(address: str) -> None:
    with ExitStack() as settings:
        if address == "local" or (address != "auto" and _reachable_host(address) in LOOPBACK):
            settings.enter_context(kept_to_loopback())
        if threading.current_thread() is threading.main_thread():  # Ray takes this signal over
            settings.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        try:
            # Workers' output would be printed among the records.
            ray.init(
                **(PRIVATE_NODE if address == "local" else {"address": address}),
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        except Exception as error:  # Ray's errors share no narrower base.
            cause = " ".join(str(error).split())[:300]
            if address == "local":
                raise ConfigError(f"cannot start Ray ({cause}). Mend that, or use --engine local.") from None
            raise ConfigError(
                f"cannot join the Ray cluster at {address} ({cause}). Run vcheck on one of its nodes, "
                "with the same versions of Ray and Python."
            ) from None


def _reachable_host(address: str) -> str:
    """Ray itself would keep trying for minutes, deaf to Ctrl-C."""
    try:
        url = urlsplit(f"//{address}")
        if "://" in address or not url.hostname or not url.port:
            raise ValueError(address)
        socket.create_connection((url.hostname, url.port), CONNECT_SECONDS).close()
    except ValueError:
        raise ConfigError(
            "RAY_ADDRESS must be auto or the head's HOST:PORT, as in 10.0.0.1:6379. "
            "Run vcheck on one of the cluster's nodes."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"no Ray cluster answers at {address} ({error.strerror or error}). "
            "Check RAY_ADDRESS, or unset it to start Ray on this machine."
        ) from None
    return url.hostname

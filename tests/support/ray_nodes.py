"""A real Ray cluster on loopback. Run as a program, this is one of its nodes, until its input closes."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path


class Cluster(ExitStack):
    """`env` lets a driver join. Each node's processes have its name in $NODE_NAME."""

    def __init__(self):
        super().__init__()
        self.env = {
            "RAY_TMPDIR": self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }

    def add(self, name, *, cpus=1, gpus=0, env=None):
        """The first is the head. Killing the process takes the whole node down."""
        command = [sys.executable, Path(__file__), str(cpus), str(gpus)]
        inherited = {key: value for key, value in os.environ.items() if key != "RAY_ADDRESS"}
        node = self.enter_context(
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**inherited, **self.env, "NODE_NAME": name, **(env or {})},
            )
        )
        address = node.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        self.env["RAY_ADDRESS"] = address
        return node


def _be_a_node(cpus, gpus):
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    from vcheck.engine.ray_cluster import PRIVATE_NODE, kept_to_loopback

    head = os.environ.get("RAY_ADDRESS")
    with kept_to_loopback():
        settings = RayParams(
            gcs_address=head,
            num_cpus=cpus,
            num_gpus=gpus,
            resources=PRIVATE_NODE["resources"],
            include_dashboard=False,
            no_monitor=True,
            object_store_memory=100 << 20,
            # A dead node is noticed in five seconds.
            _system_config=None
            if head
            else {
                "health_check_initial_delay_ms": 0,
                "health_check_period_ms": 1000,
                "health_check_failure_threshold": 5,
            },
        )
        node = Node(settings, head=not head)
    print(node.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _be_a_node(*map(int, sys.argv[1:]))

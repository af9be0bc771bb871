"""A real Ray head and worker nodes on loopback. Run as a program, this owns their processes."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests
from huggingface_hub import constants

from tests.cluster.s3 import free_ports
from tests.helpers import HARKEN, ROOT, harken, write


class Nodes:
    def __init__(self, owner, env):
        self.owner, self.env = owner, env
        [self.port] = free_ports(1)
        self.address = f"http://127.0.0.1:{self.port}"

    def _ask(self, **order):
        print(json.dumps(order), file=self.owner.stdin, flush=True)
        return next(line.split()[1] for line in self.owner.stdout if line.startswith("node "))

    def add(self, **settings):
        """The new node's id."""
        return self._ask(add=settings)

    def lose(self, node):
        self._ask(lose=node)

    def command(self, *arguments, options=()):
        return ["submit", "--address", self.address, *options, "--", *map(str, arguments)]

    def submit(self, *arguments, options=(), **settings):
        return harken(*self.command(*arguments, options=options), **{"env": self.env} | settings)

    def start(self, *arguments):
        command, pipe = [HARKEN, *self.command(*arguments)], subprocess.PIPE
        return subprocess.Popen(command, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def get(self, path):
        token = {"Authorization": f"Bearer {self.env['RAY_AUTH_TOKEN']}"}
        return requests.get(f"{self.address}/api/{path}", headers=token, timeout=60).json()

    def actors(self, *states):
        """Those of Harken's pools."""
        found = self.get("v0/actors?detail=1&limit=10000")["data"]["result"]["result"]
        return [
            each for each in found if "_Actor" in each["class_name"] and each["state"] in states
        ]


@contextmanager
def cluster(env, **head):
    """The nodes have `env`. Nothing that they run reports usage or asks a cloud who it is."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        # With this file, Ray asks no metadata address.
        write(Path(home, "ray_bootstrap_config.yaml"), "{}")
        own = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | env
        own |= {
            "HOME": home,
            "HF_HUB_CACHE": constants.HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "PATH": f"{Path(HARKEN).parent}:{os.environ['PATH']}",
            "no_proxy": "127.0.0.1,localhost",
            "GLOO_SOCKET_IFNAME": "lo",
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_enable_metrics_collection": "0",
        }
        command, pipe = [sys.executable, "-m", "tests.cluster.nodes"], subprocess.PIPE
        with subprocess.Popen(
            command, cwd=ROOT, env=own, stdin=pipe, stdout=pipe, text=True
        ) as owner:
            nodes = Nodes(owner, own)
            nodes.head = nodes.add(include_dashboard=True, dashboard_port=nodes.port, **head)
            yield nodes
            owner.communicate()


def serve():
    from ray.cluster_utils import Cluster

    os.chdir(os.environ["HOME"])
    own, nodes = Cluster(), {}
    try:
        for order in map(json.loads, sys.stdin):
            if "add" in order:
                sizes = {"object_store_memory": 500 << 20, "memory": 8 << 30}
                ports = {"dashboard_agent_listen_port": free_ports(1)[0]}
                node = own.add_node(**sizes, **ports, **order["add"])
                nodes[node.node_id] = node
            else:
                own.remove_node(node := nodes.pop(order["lose"]), allow_graceful=False)
            print("node", node.node_id, flush=True)
    finally:
        for node in reversed(nodes.values()):
            own.remove_node(node)


if __name__ == "__main__":
    serve()

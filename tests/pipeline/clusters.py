"""Ray clusters of several nodes on loopback, each kept by a process of its own."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from gopray.pipeline.cluster import LOCAL_SETTINGS, _mirror_home

KEEPER = """
import json, sys
from ray.cluster_utils import Cluster
cluster, nodes = Cluster(initialize_head=True, head_node_args=json.loads(sys.argv[1])), []
print(cluster.address, flush=True)
for line in sys.stdin:
    if (options := json.loads(line)) is None:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
    else:
        nodes.append(cluster.add_node(**options))
    print(flush=True)
"""
# A lost node is noticed in seconds.
WATCHFUL = {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0"}
FAKE_PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
COMMANDS = (
    "initialization",
    "setup",
    "head_setup",
    "worker_setup",
    "head_start_ray",
    "worker_start_ray",
)
SMALL = {"object_store_memory": 300_000_000}


class Cluster:
    def __init__(self, keeper, environment):
        self.keeper, self.environment = keeper, environment
        self.address = keeper.stdout.readline().strip()

    def add_node(self, **options):
        self._order(SMALL | options)

    def kill_last_node(self):
        self._order(None)

    def processes(self, title):
        found = []
        for process in self.keeper.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (title in " ".join(process.cmdline()[:1]))
        return found

    def _order(self, options):
        print(json.dumps(options), file=self.keeper.stdin, flush=True)
        assert self.keeper.stdout.readline()


@contextmanager
def loopback_cluster(home, environment=None, **head):
    """Kept to this machine in the same way as gopray's own Ray."""
    home.mkdir(exist_ok=True)
    private = {"HOME": _mirror_home(home), "RAY_AUTH_MODE": "token"}
    environment = LOCAL_SETTINGS | WATCHFUL | private | (environment or {})
    command = [sys.executable, "-c", KEEPER, json.dumps({"num_cpus": 0} | SMALL | head)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen(command, env=os.environ | environment, **pipes) as keeper:
        try:
            yield Cluster(keeper, environment)
        finally:
            for process in [*keeper.children(recursive=True), keeper]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def autoscaling_cluster(home, **node_types):
    """Ray's real autoscaler, over its provider that starts "machines" as local processes."""
    port, head = free_port(), "f" * 51 + "00000"
    types = {"ray.head.default": {"resources": {}, "max_workers": 0}, **node_types}
    provider = {
        "type": "external",
        "module": FAKE_PROVIDER,
        "gcs_address": f"127.0.0.1:{port}",
        "head_node_id": head,
    }
    provider |= dict.fromkeys(
        ["launch_multiple", "use_node_id_as_ip", "disable_node_updaters"], True
    )
    config = {
        "cluster_name": "test",
        "max_workers": 4,
        "upscaling_speed": 4,
        "provider": provider | {"disable_launch_config_check": True},
        "head_node_type": "ray.head.default",
        "available_node_types": {name: own | {"node_config": {}} for name, own in types.items()},
        "idle_timeout_minutes": 5,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{kind}_commands": [] for kind in COMMANDS},
    }
    home.mkdir()
    (home / "cluster.yaml").write_text(json.dumps(config))
    environment = dict.fromkeys(["RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2"], "1")
    environment["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"
    ids = dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], head)
    options = {"autoscaling_config": str(home / "cluster.yaml"), "gcs_server_port": port}
    with loopback_cluster(
        home, environment, include_dashboard=False, env_vars=ids, **options
    ) as own:
        yield own


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found

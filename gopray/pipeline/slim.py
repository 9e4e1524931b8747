"""Leave out of a private Ray the processes that serve a dashboard, an autoscaler or other nodes.

Each costs about a second of a core to start. Ray has no settings for them, so this reaches into
the one minor release that the project allows.
"""

import importlib
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

DAEMONS = ("start_monitor", "start_api_server", "start_log_monitor")
# A node must have its agents, and ends with them. This one only waits for its input to close.
IDLE_AGENT = subprocess.list2cmdline([sys.executable, "-S", "-c", "import os; os.read(0, 1)"])
NO_DASHBOARD_AGENT = (
    f"--dashboard_agent_command={IDLE_AGENT}",
    "--dashboard_agent_listen_port=-1",
    "--metrics_agent_port=-1",
    "--metrics_export_port=-1",
)
NO_ENVIRONMENT_AGENT = (f"--runtime_env_agent_command={IDLE_AGENT}", "--runtime_env_agent_port=-1")
# Through these, a program that started this one would give its workers a runtime environment.
INHERITED = ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK")
EXECUTOR = "ray.data._internal.execution.streaming_executor"
ACTOR_POOL = "ray.data._internal.execution.operators.actor_pool_map_operator"
STATS = "ray.data._internal.stats"


class Nobody:
    """In place of an actor whose answers nobody reads."""

    def __getattr__(self, name: str) -> "Nobody":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: Any, **__: Any) -> None:
        return None


class FixedCluster:
    """In place of Ray Data's autoscaler."""

    def __init__(self, *_: Any, **__: Any) -> None:
        import ray.data

        self.resources = ray.data.ExecutionResources.from_resource_dict(ray.cluster_resources())

    def get_total_resources(self) -> Any:
        return self.resources

    try_trigger_scaling = on_executor_shutdown = Nobody()


@contextmanager
def without_daemons(has_environments: bool) -> Iterator[None]:
    """Around `ray.init`."""
    from ray._private.services import start_ray_process

    flags = NO_DASHBOARD_AGENT + (() if has_environments else NO_ENVIRONMENT_AGENT)

    def start(command: list[str], kind: str, **how: Any) -> Any:
        if kind != "raylet":
            return start_ray_process(command, kind, **how)
        process = start_ray_process([*command, *flags], kind, **how)
        # Meanwhile the driver would only wait.
        importlib.import_module("ray.data")
        return process

    daemons: dict[str, Any] = dict.fromkeys(DAEMONS, Nobody())
    with (
        patch.multiple("ray._private.node.Node", **daemons),
        patch("ray._private.services.start_ray_process", start),
        # Finding out would import the dashboard's libraries.
        patch("ray._private.utils.get_dashboard_dependency_error", ImportError),
        patch.dict(os.environ),
    ):
        for name in INHERITED:
            os.environ.pop(name, None)
        yield


@contextmanager
def without_helper_actors() -> Iterator[None]:
    """Around a use of Ray Data."""
    replacements = {
        f"{EXECUTOR}.create_cluster_autoscaler": FixedCluster,
        f"{ACTOR_POOL}.get_or_create_actor_location_tracker": Nobody,
        f"{ACTOR_POOL}.get_actor_locations": lambda _: {},
        f"{STATS}.get_or_create_stats_actor": Nobody,
        f"{STATS}._StatsManager.gen_dataset_id_from_stats_actor": lambda: secrets.token_hex(8),
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        yield

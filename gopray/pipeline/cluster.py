"""Connect to a Ray cluster, or start a private one on loopback."""

import logging
import os
import secrets
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib

from gopray.errors import GoprayError, first_line
from gopray.pipeline.slim import without_daemons, without_helper_actors

# Ray reads these as it is imported, and its own processes inherit them.
LOCAL_SETTINGS = {
    # Despite its name, on every system this keeps Ray's servers on 127.0.0.1.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # At Ray's default of 15, any other busy program leaves the workers 3% of a core.
    "RAY_worker_niceness": "0",
}
PRIVATE: dict[str, Any] = {
    "include_dashboard": False,
    "_system_config": {
        "preload_python_modules": ["gopray.own_process"],
        # After its default second, each task would pay for a new process and its imports.
        "idle_worker_killing_time_threshold_ms": 600_000,
        # Only the dashboard would show these.
        "enable_metrics_collection": False,
        "task_events_report_interval_ms": 0,
        "event_stats": False,
        "debug_dump_period_milliseconds": 0,
        "ray_events_report_interval_ms": 60_000,
        "io_context_event_loop_lag_collection_interval_ms": -1,
        # Only other nodes and an autoscaler would hear these.
        "raylet_report_resources_period_milliseconds": 1000,
        "gcs_pull_resource_loads_period_milliseconds": 60_000,
        "report_worker_backlog_interval_ms": 60_000,
        # A process that comes just before its node would wait a whole second.
        "raylet_client_connect_timeout_milliseconds": 100,
        "raylet_client_num_connect_attempts": 100,
    },
}
# Ray keeps the first token that a process reads, so all its sessions share one.
LOCAL_TOKEN = secrets.token_hex(32)


class RayFault(GoprayError):
    """Ray itself lost something, such as data that only a preempted node had."""


@contextmanager
def ray_session(
    address: str | None, cpus: int | None = None, has_environments: bool = False
) -> Iterator[None]:
    """Ray must be imported only inside this block. A program's own connection is left open.

    Only with `has_environments` may workers ask for a runtime environment, as Ray Train's do.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        if address or cpus:
            raise GoprayError("Ray is already connected; leave address and cpus out")
        yield
        return
    if address is None:
        if "ray" in sys.modules and any(os.environ.get(k) != v for k, v in LOCAL_SETTINGS.items()):
            raise GoprayError(
                "Ray is already imported, so it cannot be kept to this machine; "
                "call ray.init() first, or import it later"
            )
        os.environ.update(LOCAL_SETTINGS)
    import ray

    quiet: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module="ray")
        try:
            if address is None:
                cpus = cpus or joblib.cpu_count(only_physical_cores=True)
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="gopray-"))
                # Triton's compiled kernels must outlast the mirrored home.
                kept = os.environ.get("TRITON_HOME", str(Path.home()))
                with (
                    patch.dict(os.environ, HOME=_mirror_home(Path(scratch)), TRITON_HOME=kept),
                    without_daemons(has_environments),
                ):
                    ray.init("local", num_cpus=cpus, **PRIVATE, **quiet)
                stack.enter_context(without_helper_actors())
            else:
                try:
                    ray.init(address, **quiet)
                except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                    cause = first_line(error)
                    raise GoprayError(f"cannot reach Ray at {address}: {cause}") from error
            yield
        finally:
            ray.shutdown()


def _mirror_home(folder: Path) -> str:
    """The user's home with one more file, which stops Ray asking cloud metadata addresses.

    Ray asks them which cloud it is on unless its home describes the cluster, and has no other
    switch. The links let workers find the user's packages, caches and credentials.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    (folder / ".ray").mkdir(mode=0o700)
    (folder / ".ray" / "auth_token").touch(mode=0o600)
    (folder / ".ray" / "auth_token").write_text(LOCAL_TOKEN)
    for entry in Path.home().glob("*"):
        if not (folder / entry.name).exists():
            (folder / entry.name).symlink_to(entry)
    return str(folder)


def alive_nodes() -> dict[str, dict[str, float]]:
    """Each node's resources, by its id."""
    import ray

    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def stage_error(error: BaseException) -> GoprayError:
    """The error that a worker raised, out of Ray's wrappers."""
    while isinstance(cause := getattr(error, "cause", None), BaseException):
        error = cause
    error = next(iter(getattr(error, "worker_failures", {}).values()), error)
    if isinstance(error, GoprayError):
        # Ray's notes are advice on its own settings.
        error.__notes__ = []
        return error
    kind = RayFault if type(error).__module__ == "ray.exceptions" else GoprayError
    return kind(f"the job failed with {type(error).__name__}: {first_line(error)}")

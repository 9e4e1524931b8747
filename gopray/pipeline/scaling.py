"""Ask the autoscaler for nodes, and tell when the pools no longer fit the cluster.

A lost actor's work may wait until a node comes that can restart it. So a job runs
in rounds, each with pools that fit the nodes of the moment.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated import autoscaler_pb2
from ray.experimental.internal_kv import internal_kv_get_gcs_client

from gopray.errors import GoprayError
from gopray.pipeline.cluster import alive_nodes
from gopray.pipeline.pools import CORES_PER_GPU, Pools, Work, size_pools
from gopray.sources.shard import SHARD_ROWS

# Less work than this is over before a new node has started.
ROWS_PER_NEW_GPU, ROWS_PER_NEW_CORE = 100_000, 2000
# The autoscaler is asked for at most this much at a time.
MOST_GPUS, MOST_CORES = 64, 512
# It looks at the demand every five seconds.
VERDICT_S = 12
LOOK_S, ASK_S = 1.0, 20.0
# Starting a round costs every actor its loading time.
GROWTH = 1.25
# Ray restarts lost actors where there is room. When parts stop coming, there was none.
LEAST_PATIENCE_S = 20.0


class Outgrown(Exception):
    """The round should end, and another start."""


class Scaling:
    def __init__(self, work: Callable[[], Work], tell: Callable[[str], None]) -> None:
        self.work, self.tell = work, tell
        self.requests: list[Any] = []
        self.nodes: dict[str, dict[str, float]] = {}
        self.asked = self.looked = -math.inf
        self.has_autoscaler = bool(is_autoscaler_v2())
        self.is_first_round = True

    def start_round(self) -> Pools:
        """Wait until the cluster can do the work."""
        needed = self.work().gpus or 0
        started, told = time.monotonic(), False
        while True:
            self.nodes = alive_nodes()
            self._ask()
            cpus, gpus = (self._total(name) for name in ("CPU", "GPU"))
            can_start = cpus >= 1 and gpus >= min(needed, 1)
            has_verdict = not self.has_autoscaler or time.monotonic() - started > VERDICT_S
            is_checked = gpus >= needed or has_verdict or not self.is_first_round
            if has_verdict and (self.is_first_round or not can_start):
                self._refuse_the_impossible(needed, cpus, gpus)
            if can_start and is_checked:
                break
            if not can_start and not told:
                told = True
                self.tell(f"Waiting for the cluster to start a {'GPU ' * bool(needed)}worker")
            time.sleep(LOOK_S)
        self.is_first_round = False
        self.pools = size_pools(list(self.nodes.values()), self.work())
        self.members, self.lost_at = set(self.nodes), math.inf
        self.progressed, self.patience = time.monotonic(), LEAST_PATIENCE_S
        return self.pools

    def note_progress(self) -> None:
        now = time.monotonic()
        self.progressed, self.patience = now, max(self.patience, 2 * (now - self.progressed))

    def look(self) -> None:
        """Called often during a round. Raises `Outgrown`."""
        now = time.monotonic()
        if now - self.looked < LOOK_S:
            return
        self.looked, self.nodes = now, alive_nodes()
        self._ask()
        if not self.members <= self.nodes.keys():
            self.members, self.lost_at = self.members & self.nodes.keys(), now
        if now - max(self.lost_at, self.progressed) > self.patience:
            raise Outgrown
        if self.nodes.keys() - self.members and self._total("CPU") >= 1:
            now_fits = size_pools(list(self.nodes.values()), self.work())
            has_first_gpu = now_fits.gpus > 0 and self.pools.gpus == 0
            if has_first_gpu or _size(now_fits) >= GROWTH * _size(self.pools):
                raise Outgrown

    def withdraw(self) -> None:
        for request in self.requests:
            with suppress(ray.exceptions.RayError):
                ray.cancel(request)
        self.requests = []

    def _total(self, resource: str) -> int:
        return int(sum(node.get(resource, 0) for node in self.nodes.values()))

    def _ask(self) -> None:
        """Through tasks that no present node may run. Unlike a standing request, they end with the
        driver, so that a killed job cannot keep machines running."""
        if not self.has_autoscaler or time.monotonic() - self.asked < ASK_S:
            return
        self.asked, work = time.monotonic(), self.work()
        gpus = min(work.rows // ROWS_PER_NEW_GPU, MOST_GPUS) if work.gpus is None else work.gpus
        if gpus and (work.gpus or not self._is_refused("GPU") or self._total("GPU")):
            cores = CORES_PER_GPU * self._total("GPU")
        else:
            cores = max(min(work.rows // ROWS_PER_NEW_CORE, MOST_CORES), 1)
        shapes = [{"num_cpus": 0, "num_gpus": 1}] * (gpus - self._total("GPU"))
        missing_cores = min(cores, work.rows // SHARD_ROWS + 1) - self._total("CPU")
        shapes += [{"num_cpus": 1}] * min(missing_cores, MOST_CORES)
        self.withdraw()
        elsewhere = {"ray.io/node-id": f"!in({','.join(self.nodes)})"}
        task = ray.remote(_arrive)
        self.requests = [task.options(label_selector=elsewhere, **own).remote() for own in shapes]

    def _is_refused(self, resource: str) -> bool:
        """Whether the autoscaler has found no node that it may start for a request."""
        return not self.has_autoscaler or any(
            resource in request.resources_bundle
            for request in _autoscaler().infeasible_resource_requests
        )

    def _refuse_the_impossible(self, needed: int, cpus: int, gpus: int) -> None:
        if gpus < needed and self._is_refused("GPU"):
            raise GoprayError(
                f"--gpus asks for {needed}, and the cluster has {gpus} and can start too few more"
            )
        is_starting = self.has_autoscaler and (
            _autoscaler().pending_instances or _autoscaler().pending_instance_requests
        )
        if not cpus and not needed and self._is_refused("CPU") and not is_starting:
            raise GoprayError("the Ray cluster has no node with a CPU, and cannot start one")


def _autoscaler() -> Any:
    status = internal_kv_get_gcs_client().get_cluster_status()
    reply = autoscaler_pb2.GetClusterStatusReply.FromString(status)  # type: ignore[attr-defined]
    return reply.autoscaling_state


def _size(pools: Pools) -> int:
    return pools.acoustic_actors * pools.threads_each + pools.scorers


def _arrive() -> None:
    pass

"""Ray's hook into a running pipeline. Import this only inside `ray_session`."""

import time
from collections.abc import Callable
from typing import Any, ClassVar

from ray.data._internal.execution.execution_callback import ExecutionCallback

# Ray goes over its whole pipeline at the first interval, however slowly the parcels come.
STEP_S, LONGEST_STEP_S = 0.1, 0.5


class Watch(ExecutionCallback):
    """Ray makes the instances, and sends workers the class."""

    looks: ClassVar[dict[str, Callable[[], None]]] = {}
    executors: ClassVar[dict[str, Any]] = {}

    def before_execution_starts(self, executor: Any) -> None:
        self.round = executor._data_context.get_config("round")
        self.executors[self.round] = executor
        self.first: tuple[float, int] | None = None

    def on_execution_step(self, executor: Any) -> None:
        self.looks.get(self.round, lambda: None)()
        pools = [own for own in executor._topology.values() if own.op.get_autoscaling_actor_pools()]
        finished = pools[0].op.metrics.num_tasks_finished
        if finished and pools[0].total_enqueued_input_blocks():
            self._rest(finished)

    def _rest(self, finished: int) -> None:
        """While parcels wait for the model, two steps for each keep its actors busy."""
        since, before = self.first = self.first or (time.monotonic(), finished)
        interval = (time.monotonic() - since) / (finished - before + 1)
        time.sleep(max(min(interval / 2, LONGEST_STEP_S) - STEP_S, 0))

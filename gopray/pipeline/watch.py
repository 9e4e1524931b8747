"""Ray's hook into a running pipeline. Import this only inside `ray_session`."""

import time
from collections.abc import Callable
from typing import Any, ClassVar

import ray
from ray.data._internal.execution.execution_callback import ExecutionCallback

# Ray goes over its whole pipeline at the first interval, however slowly the parcels come.
STEP_S, LONGEST_STEP_S = 0.1, 0.5


class Watch(ExecutionCallback):
    """Ray makes the instances, and sends workers the class."""

    looks: ClassVar[dict[str, Callable[[], None]]] = {}
    running: ClassVar[dict[str, "Watch"]] = {}

    @classmethod
    def end(cls, name: str) -> None:
        """After a fault, Ray only drops its handles. A traceback's would keep the GPUs taken."""
        del cls.looks[name]
        if watch := cls.running.pop(name, None):
            watch.executor.shutdown(force=True)
            for actor in watch.actors:
                ray.kill(actor)

    def before_execution_starts(self, executor: Any) -> None:
        self.round = executor._data_context.get_config("round")
        self.running[self.round], self.executor = self, executor
        self.actors: set[Any] = set()
        self._note_actors()
        self.first: tuple[float, int] | None = None

    def on_execution_step(self, executor: Any) -> None:
        self._note_actors()
        self.looks.get(self.round, lambda: None)()
        pools = [own for own in executor._topology.values() if own.op.get_autoscaling_actor_pools()]
        finished = pools[0].op.metrics.num_tasks_finished
        if finished and pools[0].total_enqueued_input_blocks():
            self._rest(finished)

    def _note_actors(self) -> None:
        for operator in self.executor._topology:
            for pool in operator.get_autoscaling_actor_pools():
                self.actors.update(pool._running_actors, pool._pending_actors.values())

    def _rest(self, finished: int) -> None:
        """While parcels wait for the model, two steps for each keep its actors busy."""
        since, before = self.first = self.first or (time.monotonic(), finished)
        interval = (time.monotonic() - since) / (finished - before + 1)
        time.sleep(max(min(interval / 2, LONGEST_STEP_S) - STEP_S, 0))

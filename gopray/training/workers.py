"""Run phases of tasks on Ray Train, with a worker for each GPU or core.

Each task trains a whole network, and none exchanges gradients. So a model does not depend on the
number of workers, and no port is opened beyond Ray's own.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gopray.errors import GoprayError
from gopray.pipeline.cluster import alive_nodes, ray_session, stage_error

Say = Callable[[str], None]
# It leaves its result in a file, and does nothing if that is already there.
Task = Callable[[torch.device, Say], None]
Phases = Sequence[Sequence[Task]]
# The path is the job's folder, which every node sees.
Runner = Callable[[Phases, Path, Say], None]

# A lost worker restarts them all, each from its last checkpoint.
MOST_FAILURES = 3
WORKER_BYTES = 3 << 30


class Board:
    """Hands each task to whichever worker is free, and keeps their messages for the driver."""

    def __init__(self) -> None:
        self.claimed: dict[int, int] = {}
        self.lines: list[str] = []
        self.error: str | None = None

    def reset(self) -> None:
        self.claimed = {}

    def claim(self, phase: int) -> int | None:
        self.claimed[phase] = self.claimed.get(phase, -1) + 1
        return None if self.error else self.claimed[phase]

    def fail(self, error: str) -> None:
        self.error = self.error or error

    def say(self, line: str) -> None:
        self.lines.append(line)

    def take(self) -> tuple[list[str], str | None]:
        lines, self.lines = self.lines, []
        return lines, self.error


def run_on_ray(address: str | None, cpus: int | None, phases: Phases, work: Path, say: Say) -> None:
    with ray_session(address, cpus, has_environments=True):
        import ray
        from ray import train
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        workers, resources = _workers(list(alive_nodes().values()), max(map(len, phases)))
        board: Any = ray.remote(num_cpus=0)(Board).remote()
        trainer = DataParallelTrainer(
            _work,
            train_loop_config={"phases": phases, "board": board, "resources": resources},
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu="GPU" in resources, resources_per_worker=resources
            ),
            run_config=train.RunConfig(
                storage_path=str(work), failure_config=train.FailureConfig(MOST_FAILURES)
            ),
        )
        is_done = threading.Event()

        def relay() -> str | None:
            lines, error = ray.get(board.take.remote())
            for line in lines:
                say(line)
            return error

        def keep_relaying() -> None:
            while not is_done.wait(1):
                relay()

        (thread := threading.Thread(target=keep_relaying, daemon=True)).start()
        try:
            trainer.fit()
        except train.TrainingFailedError as failure:
            raise stage_error(failure) from failure
        finally:
            is_done.set()
            thread.join()
        if error := relay():
            raise GoprayError(error)


def _workers(nodes: list[dict[str, float]], tasks: int) -> tuple[int, dict[str, float]]:
    if gpus := int(sum(min(node.get("GPU", 0), node.get("CPU", 0)) for node in nodes)):
        return min(gpus, tasks), {"CPU": 1, "GPU": 1}
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cores:
        raise GoprayError("the Ray cluster has no node with a CPU; start a worker first")
    room = max(int(sum(node.get("memory", 0) for node in nodes) // WORKER_BYTES), 1)
    threads = min(max(sum(cores) // min(tasks, room), 1), min(cores))
    return min(sum(own // threads for own in cores), tasks, room), {"CPU": threads}


def _work(config: dict[str, Any]) -> None:
    import ray
    from ray.train import get_context
    from ray.train.collective import barrier

    board, resources = config["board"], config["resources"]
    torch.set_num_threads(resources["CPU"])
    device = torch.device("cuda" if "GPU" in resources and torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        # Ray Train may show a worker all its node's GPUs.
        from ray.train.torch import get_device

        device = get_device()
    if get_context().get_world_rank() == 0:
        ray.get(board.reset.remote())
    for phase, tasks in enumerate(config["phases"]):
        barrier()
        while (index := ray.get(board.claim.remote(phase))) is not None and index < len(tasks):
            try:
                tasks[index](device, partial(_say, board))
            except (GoprayError, OSError) as error:
                # Starting again would not mend a bad source or a full disk.
                ray.get(board.fail.remote(str(error)))


def _say(board: Any, line: str) -> None:
    import ray

    ray.get(board.say.remote(line))

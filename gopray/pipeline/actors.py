"""The two pools of actors. Import this only once Ray is connected."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from ray.data import ActorPoolStrategy, Dataset

from gopray.pipeline.pools import Pools
from gopray.stages import Stages

Stage = Callable[[pa.Table], Any]


class StageActor:
    def __init__(self, build: Callable[[], Stage], threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self.stage: Stage | Exception
        try:
            self.stage = build()
        except Exception as error:
            # Raised from here, Ray would answer it by restarting the actor.
            self.stage = error

    def __call__(self, batch: pa.Table) -> pa.Table:
        if isinstance(self.stage, Exception):
            raise self.stage
        return self.stage(batch)


# Ray names each pool after its class, and would fuse two of one class.
class AcousticActor(StageActor):
    pass


class ScoreActor(StageActor):
    pass


def through_actors(
    prepared: Dataset,
    stages: Stages,
    pools: Pools,
    finish: Callable[[pa.Table, dict[str, pa.Table]], pa.Table],
) -> Dataset:
    """`finish` turns a batch and its tables into the dataset's rows."""

    def acoustic() -> Stage:
        import torch

        from gopray.models.encoders import best_device

        return stages.acoustic(best_device() if pools.gpus_each else torch.device("cpu"))

    def score() -> Stage:
        stage = stages.score()
        return lambda batch: finish(batch, stage(batch))

    return prepared.map_batches(
        AcousticActor,
        fn_constructor_args=(acoustic, pools.threads_each),
        batch_size=pools.batch_rows,
        batch_format="pyarrow",
        compute=ActorPoolStrategy(size=pools.acoustic_actors),
        num_cpus=pools.acoustic_cpus,
        num_gpus=pools.gpus_each,
    ).map_batches(
        ScoreActor,
        fn_constructor_args=(score, 1),
        batch_format="pyarrow",
        compute=ActorPoolStrategy(size=pools.scorers),
        num_cpus=pools.light_cpus,
    )

"""The pools of actors. Import this only once Ray is connected."""

import gc
import importlib
import time
from collections.abc import Callable, Mapping
from functools import partial

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, Dataset

from gopray.pipeline.crashes import Crashes, Step
from gopray.pipeline.parcels import ROWS, Parcel, join, unpack
from gopray.pipeline.pools import Pools
from gopray.stages import Stages

# From a batch and its scored tables, to what the last pool hands on.
Finish = Callable[[pa.Table, dict[str, pa.Table]], Mapping[str, pa.Table]]


class StageActor:
    def __init__(
        self, builds: dict[str, Callable[[], Step]], threads: int, crashes: Crashes
    ) -> None:
        self.crashes, self.error = crashes, None
        try:
            with crashes.bounded(f"load {ray.get_runtime_context().get_actor_id()}", "the model"):
                importlib.import_module("gopray.own_process")
                import torch

                torch.set_num_threads(threads)
                self.steps = {stage: build() for stage, build in builds.items()}
                # Ray asks for collections, which need not walk the model and its libraries.
                gc.freeze()
        except Exception as error:
            # Raised from here, Ray would answer it by restarting the actor.
            self.error = error

    def __call__(self, packed: pa.Table) -> pa.Table:
        if self.error:
            raise self.error
        (parcel,) = unpack(packed)
        for stage, step in self.steps.items():
            start = time.perf_counter()
            tables = join(self.crashes.isolating(stage, step, parcel.tables[ROWS]))
            parcel = Parcel(tables, {**parcel.seconds, stage: time.perf_counter() - start})
        return parcel.pack()


# Ray names each pool after its class, and would fuse two of one class.
class AcousticActor(StageActor):
    pass


class ScoreActor(StageActor):
    pass


def _acoustic(stages: Stages, has_gpu: bool) -> Step:
    import torch

    from gopray.models.encoders import best_device

    stage = stages.acoustic(best_device() if has_gpu else torch.device("cpu"))
    return lambda rows: [{ROWS: stage(rows)}]


def _score(stages: Stages, finish: Finish) -> Step:
    stage = stages.score()
    return lambda rows: [finish(rows, stage(rows))]


def through_actors(
    parcels: Dataset, stages: Stages, pools: Pools, crashes: Crashes, finish: Finish
) -> Dataset:
    acoustic = {"acoustic": partial(_acoustic, stages, pools.gpus > 0)}
    score = {"score": partial(_score, stages, finish)}
    parcels = parcels.map_batches(
        AcousticActor,
        fn_constructor_args=(
            acoustic if pools.scorers else acoustic | score,
            pools.threads_each,
            crashes,
        ),
        batch_size=1,
        batch_format="pyarrow",
        compute=ActorPoolStrategy(size=pools.acoustic_actors),
        num_cpus=pools.acoustic_cpus,
        num_gpus=pools.gpu_share,
    )
    if not pools.scorers:
        return parcels
    return parcels.map_batches(
        ScoreActor,
        fn_constructor_args=(score, 1, crashes),
        batch_size=1,
        batch_format="pyarrow",
        compute=ActorPoolStrategy(size=pools.scorers),
        num_cpus=pools.light_cpus,
    )

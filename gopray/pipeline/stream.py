"""One round of a job, as a Ray Data pipeline. Import this only inside `ray_session`."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import ray
from ray.data import (
    DataContext,
    Dataset,
    Datasource,
    ExecutionResources,
    ReadTask,
    TaskPoolStrategy,
)
from ray.data.block import BlockMetadata

from gopray.pipeline.actors import through_actors
from gopray.pipeline.cluster import stage_error
from gopray.pipeline.crashes import Crashes
from gopray.pipeline.pools import Pools
from gopray.pipeline.watch import Watch
from gopray.pipeline.workers import for_writing, read_parcels, write_part
from gopray.run import Run
from gopray.sources.corpus import Read
from gopray.stages import Stages

# For a second of audio: its samples, and its rows of the tables.
SAMPLE_BYTES, TABLE_BYTES = 64_000, 3000
PARCELS_IN_FLIGHT_EACH = 8


class Parcels(Datasource):
    """Ray's own Parquet reader would make one block of a small corpus, and needs a whole CPU."""

    def __init__(self, tasks: list[Callable[[], Iterator[pa.Table]]]) -> None:
        super().__init__()
        self.tasks = tasks

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [ReadTask(task, BlockMetadata(None, None, None, None)) for task in self.tasks]


def stream_parts(
    reads: list[Read],
    stages: Stages,
    pools: Pools,
    run: Run,
    lock_place: str,
    look: Callable[[], None],
) -> Generator[dict[str, Any]]:
    """The row of `write_part` for each part that is staged. `look` may raise, to end the round."""
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    # By reference, since a lexicon may be large and there is a task for each read.
    crashes, pronouncer = Crashes(), ray.put(stages.pronouncer)
    tasks = [partial(read_parcels, own, pronouncer, crashes, pools.parcel_seconds) for own in reads]
    Watch.looks[crashes.prefix] = look
    # A program that calls us keeps its own settings.
    with DataContext.current(_context(pools, crashes.prefix)):
        parcels = ray.data.read_datasource(
            Parcels(list(tasks)),
            override_num_blocks=len(reads),
            compute=TaskPoolStrategy(size=pools.readers),
            num_cpus=pools.light_cpus,
        )
        scored = through_actors(parcels, stages, pools, crashes, for_writing)
        try:
            for batch in _written(scored, partial(write_part, run, lock_place), pools):
                yield from batch.to_pylist()
        except ray.exceptions.RayError as error:
            raise stage_error(error) from error
        finally:
            Watch.end(crashes.prefix)
            crashes.clear()


def _written(
    scored: Dataset, write: Callable[[pa.Table], pa.Table], pools: Pools
) -> Iterable[pa.Table]:
    how: dict[str, Any] = {"batch_size": pools.parcels_per_part, "batch_format": "pyarrow"}
    if not pools.writers:
        return map(write, scored.iter_batches(prefetch_batches=0, **how))
    writers = TaskPoolStrategy(size=pools.writers)
    parts = scored.map_batches(write, compute=writers, num_cpus=pools.light_cpus, **how)
    return parts.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)


def _context(pools: Pools, name: str) -> DataContext:
    context = DataContext.get_current().copy()
    context.set_config("round", name)
    context.custom_execution_callback_classes = [*context.custom_execution_callback_classes, Watch]
    # Each parcel is handed on as soon as it is made.
    context.target_max_block_size = 1
    # Left alone, the readers would run ahead until they had filled a third of the memory.
    workers = pools.readers + pools.acoustic_actors + pools.scorers
    waiting = pools.parcels_per_part * pools.workers["write"]
    parcel_bytes = SAMPLE_BYTES * workers + TABLE_BYTES * waiting
    most_bytes = PARCELS_IN_FLIGHT_EACH * pools.parcel_seconds * parcel_bytes
    if most_bytes < ray.cluster_resources()["object_store_memory"] / 2:
        limits = ExecutionResources.for_limits(object_store_memory=most_bytes)
        context.execution_options.resource_limits = limits
    context.raise_original_map_exception = True
    # These two feed only Ray's logs, and every worker would pay for them.
    context.memory_usage_poll_interval_s = None
    context.issue_detectors_config = SimpleNamespace(detectors=[])  # type: ignore[assignment]
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    return context

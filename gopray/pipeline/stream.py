"""The stages as a Ray Data pipeline. Import this only inside `ray_session`."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import ray
from ray.data import DataContext, Datasource, ReadTask, TaskPoolStrategy
from ray.data.block import BlockMetadata

from gopray.pipeline.actors import through_actors
from gopray.pipeline.cluster import stage_error
from gopray.pipeline.pools import Pools
from gopray.prepare import prepare_all
from gopray.run import Run
from gopray.sources.corpus import Read
from gopray.stages import Stages
from gopray.text.reference import Pronouncer


class PreparedRows(Datasource):
    """Ray's own Parquet reader would make one block of a small corpus, and needs a whole CPU."""

    def __init__(self, reads: list[Read], pronouncer: Pronouncer) -> None:
        super().__init__()
        # By reference, since a lexicon may be large and there is a task for each read.
        self.reads, self.pronouncer = reads, ray.put(pronouncer)

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [
            ReadTask(
                partial(_prepared, read, self.pronouncer),
                BlockMetadata(read.count, None, None, None),
            )
            for read in self.reads
        ]


def _prepared(read: Read, pronouncer: Any) -> Iterator[pa.Table]:
    yield from prepare_all(read, ray.get(pronouncer))


def _write(run: Run, batch: pa.Table, tables: dict[str, pa.Table]) -> pa.Table:
    run.write_part(tables, pc.min(batch["input_row"]).as_py())
    return pa.table({"rows": [len(batch)]})


def stream_parts(reads: list[Read], stages: Stages, pools: Pools, run: Run) -> Iterator[int]:
    """Run the job, yielding each part's row count once written."""
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = DataContext.get_current().copy()
    context.target_max_block_size = pools.block_bytes
    context.raise_original_map_exception = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    # A program that calls us keeps its own settings.
    with DataContext.current(context):
        prepared = ray.data.read_datasource(
            PreparedRows(reads, stages.pronouncer),
            override_num_blocks=len(reads),
            compute=TaskPoolStrategy(size=pools.readers),
            num_cpus=pools.light_cpus,
        )
        parts = through_actors(prepared, stages, pools, partial(_write, run))
        try:
            for batch in parts.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                yield from pa.table(batch)["rows"].to_pylist()
        except ray.exceptions.RayError as error:
            raise stage_error(error) from error

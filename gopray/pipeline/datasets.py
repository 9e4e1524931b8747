"""The stages, added to someone else's Ray dataset."""

import os
import random
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import Dataset

from gopray.columns import build, carry_extras, replace_columns
from gopray.errors import GoprayError
from gopray.pipeline.actors import through_actors
from gopray.pipeline.cluster import alive_nodes
from gopray.pipeline.crashes import Crashes
from gopray.pipeline.parcels import ROWS, Parcel, join, regroup, unpack
from gopray.pipeline.pools import Pools, Work, size_pools
from gopray.pipeline.workers import prepared_rows
from gopray.results import nested_words
from gopray.sources.corpus import common_extras, source_table
from gopray.sources.layout import find_layout
from gopray.stages import Stages
from gopray.text.reference import Pronouncer

# Counting a dataset's rows would run it, so the pools are sized for a large one.
ASSUMED_ROWS = 100_000
# Without and with a GPU.
PARCEL_ROWS = (32, 256)
# They number rows within a job's own sources.
UNKNOWN_HERE = ("input_row", "audio_row")


def add_stages(dataset: Dataset, stages: Stages, columns: Mapping[str, str]) -> Dataset:
    if not ray.is_initialized():
        raise GoprayError("connect to Ray with ray.init() first")
    # Ray's own readers and writers each wait for a whole CPU, which the actors must leave free.
    work, crashes = Work(ASSUMED_ROWS, stages.weight_bytes), Crashes()
    pools = size_pools(list(alive_nodes().values()), work, free_cpus=1)
    light: dict[str, Any] = {"batch_format": "pyarrow", "num_cpus": pools.light_cpus}
    prepare = partial(_parcels, stages.pronouncer, columns, os.getcwd(), crashes, pools)
    parcels = dataset.map_batches(prepare, batch_size=PARCEL_ROWS[pools.gpus > 0], **light)
    scored = through_actors(parcels, stages, pools, crashes, _nested)
    return scored.map_batches(_unpacked, batch_size=None, **light)


def _parcels(
    pronouncer: Pronouncer,
    columns: Mapping[str, str],
    folder: str,
    crashes: Crashes,
    pools: Pools,
    batch: pa.Table,
) -> Iterator[pa.Table]:
    layout = find_layout(batch.schema, columns, "the dataset")
    rows = source_table(layout, batch, "", folder, range(len(batch)), common_extras([layout]))
    # Crashes are counted by row number, so a retried task must give the same numbers.
    task = ray.get_runtime_context().get_task_id()
    rows = _numbered(rows, f"{task} {rows.select(['utt_id', 'text']).to_pydict()}")
    for own in regroup(prepared_rows([rows], pronouncer, crashes), pools.parcel_seconds):
        yield Parcel({ROWS: _numbered(own, seed=None)}).pack()


def _numbered(rows: pa.Table, seed: str | None) -> pa.Table:
    first = random.Random(seed).getrandbits(62)
    return replace_columns(rows, input_row=first + np.arange(len(rows)))


def _unpacked(packed: pa.Table) -> pa.Table:
    return join(parcel.tables for parcel in unpack(packed))[ROWS]


def _nested(batch: pa.Table, tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
    scored = tables["utterances"].append_column("words", nested_words(tables))
    places = pa.compute.index_in(batch["input_row"], scored["input_row"].combine_chunks())
    # A rejected row has null scores, and keeps what its source gave.
    given = carry_extras(batch.drop_columns("words"), batch, prefix="")
    rows = build(scored.schema, {}, scored.take(places))
    rows = replace_columns(
        rows, **{n: given[n] for n in rows.column_names if n in given.column_names}
    )
    for name in ("reason", "detail"):
        rows = rows.append_column(name, batch[name])
    return {ROWS: rows.drop_columns(UNKNOWN_HERE)}

"""The stages, added to someone else's Ray dataset."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import ray
from ray.data import Dataset

from gopray.columns import build, carry_extras, replace_columns
from gopray.errors import GoprayError
from gopray.pipeline.actors import through_actors
from gopray.pipeline.cluster import node_resources
from gopray.pipeline.pools import size_pools
from gopray.prepare import prepare
from gopray.results import nested_words
from gopray.sources.corpus import common_extras, source_table
from gopray.sources.layout import find_layout
from gopray.sources.shard import BATCH_ROWS
from gopray.stages import Stages
from gopray.text.reference import Pronouncer

# Counting a dataset's rows would run it, so the pools are sized for a large one.
ASSUMED_ROWS = 100_000
# They number rows within a job's own sources.
UNKNOWN_HERE = ("input_row", "audio_row")


def add_stages(dataset: Dataset, stages: Stages, columns: Mapping[str, str]) -> Dataset:
    if not ray.is_initialized():
        raise GoprayError("connect to Ray with ray.init() first")
    pools = size_pools(nodes := node_resources(), ASSUMED_ROWS, stages.weight_bytes)
    # Ray's own readers and writers each wait for a whole CPU, which the actors must leave free.
    cpus = sum(node.get("CPU", 0) for node in nodes)
    pools = replace(pools, share=max(cpus - 1, 0) / cpus)
    prepared = dataset.map_batches(
        partial(_prepared, stages.pronouncer, columns, os.getcwd()),
        batch_size=BATCH_ROWS,
        batch_format="pyarrow",
        num_cpus=pools.light_cpus,
    )
    return through_actors(prepared, stages, pools, _nested)


def _prepared(
    pronouncer: Pronouncer, columns: Mapping[str, str], folder: str, batch: pa.Table
) -> Iterator[pa.Table]:
    layout = find_layout(batch.schema, columns, "the dataset")
    rows = source_table(layout, batch, "", folder, 0, common_extras([layout]))
    # Unique wherever batches are later joined, and rising within this one.
    numbers = np.random.default_rng().integers(2**62) + np.arange(len(rows))
    ids = [None if (own or "").startswith("-") else own for own in rows["utt_id"].to_pylist()]
    ids = rows["utt_id"] if "id" in layout.roles else ids
    yield from prepare(replace_columns(rows, input_row=numbers, utt_id=ids), pronouncer)


def _nested(batch: pa.Table, tables: dict[str, pa.Table]) -> pa.Table:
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
    return rows.drop_columns(UNKNOWN_HERE)

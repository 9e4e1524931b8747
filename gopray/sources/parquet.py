"""Parquet files, local or remote, streamed by row group."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from gopray.errors import GoprayError, first_line
from gopray.files import open_file, retrying
from gopray.sources.layout import find_layout, is_path
from gopray.sources.shard import SHARD_ROWS, Selection, Shard, batch_rows, split_sizes

FOOTER_THREADS = 16
READ_BUFFER_BYTES = 8 << 20


def parquet_shards(
    files: Sequence[tuple[str, str | None]], selection: Selection
) -> Iterator[Shard]:
    attempts = [partial(_file_shards, file, split, selection) for file, split in files]
    with ThreadPoolExecutor(FOOTER_THREADS) as threads:
        for shards in threads.map(retrying, attempts):
            yield from shards


def _file_shards(file: str, split: str | None, selection: Selection) -> list[Shard]:
    with _open(file) as parquet:
        layout = find_layout(parquet.schema_arrow, selection.columns, file)
        split, folder = None if "split" in layout.roles else split, os.path.dirname(file)
        has_paths = is_path(parquet.schema_arrow.field(layout.roles["audio"]).type)
        shards, groups, first_row, size, stored = [], [], 0, 0, 0
        for group in range(parquet.num_row_groups):
            groups.append(group)
            size += parquet.metadata.row_group(group).num_rows
            stored += parquet.metadata.row_group(group).total_byte_size
            if size >= SHARD_ROWS or group == parquet.num_row_groups - 1:
                sizes = {split: size}
                if "split" in layout.roles:
                    named = parquet.read_row_groups(groups, [layout.roles["split"]])
                    sizes = split_sizes(layout, named, None)
                batches = partial(_batches, file, groups, layout.columns, batch_rows(size, stored))
                listed = parquet.read_row_groups(groups, layout.columns) if has_paths else None
                shards.append(Shard(file, folder, first_row, layout, split, sizes, batches, listed))
                groups, first_row, size, stored = [], first_row + size, 0, 0
    return shards


def _batches(
    file: str, groups: list[int], columns: list[str], rows: int
) -> Iterator[pa.RecordBatch]:
    with _open(file) as parquet:
        yield from parquet.iter_batches(rows, groups, columns, use_threads=False)


@contextmanager
def _open(file: str) -> Iterator[pq.ParquetFile]:
    with open_file(file) as stream:
        try:
            # Buffered, so that a huge row group is not held whole either.
            yield pq.ParquetFile(stream, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
        except pa.ArrowException as error:
            raise GoprayError(f"cannot read {file} as Parquet: {first_line(error)}") from error

"""A run of a source's rows that one task reads."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from gopray.errors import GoprayError, first_line
from gopray.sources.layout import Layout, find_layout

SHARD_ROWS = 512
# Rows read at a time: fewer if their audio is stored with them and takes more than these bytes.
BATCH_ROWS, BATCH_BYTES = 32, 64 << 20


@dataclass(frozen=True)
class Selection:
    """What the user asked for from the sources."""

    splits: tuple[str | None, ...] = ()
    limit: int | None = None
    config: str | None = None
    revision: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Shard:
    # The file that lists the rows, and the folder that its relative paths start from.
    file: str
    folder: str
    first_row: int
    layout: Layout
    # The split of all the rows, unless each row names its own.
    split: str | None
    split_sizes: Mapping[str | None, int]
    batches: Callable[[], Iterator[pa.RecordBatch]]
    # The rows of a list, whose audio is in other files.
    listed: pa.Table | None = None


def table_shards(
    table: pa.Table, file: str, folder: str, columns: Mapping[str, str], split: str | None = None
) -> Iterator[Shard]:
    """Shards of a list of rows that is small enough to hold, its audio being in files."""
    layout = find_layout(table.schema, columns, file)
    split = None if "split" in layout.roles else split
    for start in range(0, len(table), SHARD_ROWS):
        # A slice would be pickled with the whole table behind it.
        rows = table.take(list(range(start, min(start + SHARD_ROWS, len(table)))))
        sizes = split_sizes(layout, rows, split)
        yield Shard(file, folder, start, layout, split, sizes, partial(_batches, rows), rows)


def rows_table(rows: Sequence[Mapping[str, Any]], file: str) -> pa.Table:
    """A column for each key that any row has. One of mixed scalars is text."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            if any(isinstance(value, list | dict) for value in values):
                raise GoprayError(f"{name} in {file} is damaged: {first_line(error)}") from error
            texts = (
                value if value is None else str(value).encode(errors="replace") for value in values
            )
            columns[name] = pa.array(texts, pa.string())
    return pa.table(columns)


def split_sizes(layout: Layout, rows: pa.Table, split: str | None) -> dict[str | None, int]:
    return Counter(layout.strings(rows, "split")) if "split" in layout.roles else {split: len(rows)}


def batch_rows(rows: int, size_bytes: int) -> int:
    return max(min(BATCH_ROWS, BATCH_BYTES * rows // max(size_bytes, 1)), 1)


def _batches(rows: pa.Table) -> Iterator[pa.RecordBatch]:
    yield from rows.to_batches(BATCH_ROWS)

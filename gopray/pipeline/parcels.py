"""A parcel is some utterances' tables, packed as one row so that Ray never divides them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

ROWS = "rows"
SECONDS_PREFIX = "seconds."
# A rejected row has no audio, and still must not make a parcel endless.
LEAST_ROW_SECONDS = 0.5


@dataclass(frozen=True)
class Parcel:
    # `ROWS` has a row for each utterance.
    tables: Mapping[str, pa.Table]
    # What each stage has spent on them.
    seconds: Mapping[str, float] = field(default_factory=dict)

    def pack(self) -> pa.Table:
        seconds = {SECONDS_PREFIX + stage: [float(own)] for stage, own in self.seconds.items()}
        return pa.table({name: _cell(table) for name, table in self.tables.items()} | seconds)


def _cell(table: pa.Table) -> pa.Array:
    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return sink.tell()

    # Measured first, since a buffer that grows would copy the audio again and again.
    content = pa.allocate_buffer(write(pa.MockOutputStream()))
    write(pa.FixedSizeBufferWriter(content))
    bounds = pa.py_buffer(np.array([0, content.size], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, content])


def unpack(packed: pa.Table) -> Iterator[Parcel]:
    timed = [name for name in packed.column_names if name.startswith(SECONDS_PREFIX)]
    for row in range(len(packed)):
        cells = {name: packed[name][row] for name in packed.column_names}
        seconds = {name.removeprefix(SECONDS_PREFIX): cells.pop(name).as_py() for name in timed}
        tables = {
            name: pa.ipc.open_stream(own.as_buffer()).read_all() for name, own in cells.items()
        }
        yield Parcel(tables, seconds)


def join(outputs: Iterable[Mapping[str, pa.Table]]) -> dict[str, pa.Table]:
    found = list(outputs)
    return {name: pa.concat_tables(own[name] for own in found) for name in found[0]}


def regroup(prepared: Iterable[pa.Table], seconds: float) -> Iterator[pa.Table]:
    """The rows in groups of about so much audio, which do not depend on how they came."""
    held: list[pa.Table] = []
    total = 0.0
    for table in prepared:
        start = 0
        for end, duration in enumerate(table["duration_s"].to_pylist(), start=1):
            total += max(duration or 0, LEAST_ROW_SECONDS)
            if total >= seconds:
                yield pa.concat_tables([*held, table.slice(start, end - start)])
                held, total, start = [], 0.0, end
        if start < len(table):
            held.append(table.slice(start))
    if held:
        yield pa.concat_tables(held)

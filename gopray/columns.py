"""Between Arrow's list columns and NumPy, and from one stage's table to the next."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gopray.schemas import EXTRA_PREFIX


def flat(column: pa.ChunkedArray) -> np.ndarray:
    """All the lists' values, end to end. A null number becomes NaN."""
    return np.asarray(pc.list_flatten(column).to_numpy())


def offsets(column: pa.ChunkedArray) -> np.ndarray:
    """Where each list starts in `flat(column)`, and where the last one ends."""
    return _offsets(pc.list_value_length(column).fill_null(0).to_numpy())


def _offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def to_arrays(column: pa.ChunkedArray) -> list[np.ndarray]:
    """Chunk by chunk, since joining them would copy every value."""
    chunks = (pa.chunked_array([chunk]) for chunk in column.chunks)
    return [own for chunk in chunks for own in _split(flat(chunk), offsets(chunk))]


def _split(values: np.ndarray, bounds: np.ndarray) -> list[np.ndarray]:
    return [values[start:end] for start, end in pairwise(bounds.tolist())]


def to_lists(arrays: Sequence[np.ndarray]) -> pa.Array:
    values = np.concatenate(arrays) if arrays else np.empty(0)
    bounds = _offsets([len(array) for array in arrays])
    return pa.LargeListArray.from_arrays(bounds, values)


def build(schema: pa.Schema, columns: Mapping[str, Any], rest: pa.Table) -> pa.Table:
    """A table of the schema, from the given columns and otherwise from those of `rest`."""
    arrays = []
    for field in schema:
        values = columns[field.name] if field.name in columns else rest[field.name]
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, field.type, from_pandas=True)
        arrays.append(values.cast(field.type))
    return pa.Table.from_arrays(arrays, schema=schema)


def replace_columns(table: pa.Table, **columns: Any) -> pa.Table:
    return build(table.schema, columns, table)


def carry_extras(table: pa.Table, previous: pa.Table, prefix: str = EXTRA_PREFIX) -> pa.Table:
    """Append the source's own columns, under `prefix`."""
    for name in previous.column_names:
        if name.startswith(EXTRA_PREFIX):
            table = table.append_column(prefix + name.removeprefix(EXTRA_PREFIX), previous[name])
    return table


def unnest(column: pa.ChunkedArray) -> pa.Table:
    """Lists of structs as a table, with a row for each struct."""
    structs = pc.list_flatten(column).combine_chunks()
    return pa.Table.from_arrays(structs.flatten(), schema=pa.schema(structs.type))


def nest(table: pa.Table, lengths: Sequence[int] | np.ndarray) -> pa.Array:
    """The inverse of `unnest`."""
    return pa.LargeListArray.from_arrays(
        _offsets(lengths), table.to_struct_array().combine_chunks()
    )


def fields(column: pa.ChunkedArray, *names: str) -> list[tuple[np.ndarray, ...]]:
    """For each list of structs, an array of each named field. They are copies, free to change."""
    table, bounds = unnest(column), offsets(column)
    arrays = (_split(np.array(table[name]), bounds) for name in names)
    return list(zip(*arrays, strict=True))

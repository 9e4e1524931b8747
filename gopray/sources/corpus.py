"""All the sources of a job, planned into reads without touching their audio."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from gopray.columns import build
from gopray.csv_files import plain_name
from gopray.errors import GoprayError
from gopray.files import retrying
from gopray.schemas import EXTRA_PREFIX, SOURCE, TABLES
from gopray.sources.kinds import file_shards, find_shards
from gopray.sources.layout import Layout
from gopray.sources.records import audio_of, source_records
from gopray.sources.shard import Selection, Shard

TAKEN_NAMES = {*TABLES["utterances"].names, "words", "phones", "reason", "detail"}


@dataclass(frozen=True)
class Read:
    """The first `count` rows of a shard that are in `splits`, numbered from `input_row`."""

    shard: Shard
    splits: tuple[str | None, ...]
    input_row: int
    count: int
    # The extra columns of the whole corpus, so that all its tables have one schema.
    extras: pa.Schema
    # The input rows that an earlier job has done.
    done: tuple[range, ...] = ()
    # A file of the rows' that was there when they were planned.
    landmark: str | None = None

    @property
    def left(self) -> int:
        return self.count - sum(map(len, self.done))

    def __iter__(self) -> Iterator[pa.Table]:
        shard, position, selected = self.shard, self.shard.first_row, 0
        is_wanted = np.ones(self.count, bool)
        for span in self.done:
            is_wanted[span.start - self.input_row : span.stop - self.input_row] = False
        for batch in map(pa.table, self._batches()):
            splits = (
                [shard.split] * len(batch) if shard.split else shard.layout.strings(batch, "split")
            )
            places = np.flatnonzero([not self.splits or split in self.splits for split in splits])
            numbers = np.arange(selected, min(selected + len(places), self.count))
            places, wanted = places[: len(numbers)][is_wanted[numbers]], numbers[is_wanted[numbers]]
            if len(places):
                rows = batch if len(places) == len(batch) else batch.take(places)
                where = shard.file, shard.folder, (position + places).tolist()
                table = source_table(shard.layout, rows, *where, self.extras)
                table = table.set_column(*_column("split", [splits[place] for place in places]))
                yield table.set_column(*_column("input_row", self.input_row + wanted))
            position, selected = position + len(batch), selected + len(numbers)
            if not is_wanted[selected:].any():
                return
        raise GoprayError(f"{shard.file} changed while it was being read")

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """After a passing fault, the shard is opened again at the first batch not yet given."""
        given = 0
        opened: list[Iterator[pa.RecordBatch]] = []

        def attempt() -> pa.RecordBatch | None:
            batches = opened.pop() if opened else islice(self.shard.batches(), given, None)
            batch = next(batches, None)
            opened.append(batches)
            return batch

        while (batch := retrying(attempt)) is not None:
            given += 1
            yield batch


def _column(name: str, values: Sequence[str | None] | np.ndarray) -> tuple[int, str, pa.Array]:
    return SOURCE.get_field_index(name), name, pa.array(values, SOURCE.field(name).type)


def source_table(
    layout: Layout,
    rows: pa.Table,
    file: str,
    folder: str,
    numbers: Sequence[int],
    extras: pa.Schema,
) -> pa.Table:
    """`SOURCE` rows with the extra columns, not yet numbered."""
    table = pa.Table.from_pylist(source_records(layout, rows, file, folder, numbers), SOURCE)
    columns = dict.fromkeys(extras.names, pa.nulls(len(rows)))
    columns |= {_extra_name(name): layout.column(rows, name) for name in layout.extras}
    return build(pa.schema([*SOURCE, *extras]), columns, table)


def stored_audio(file: str, row: int, columns: Mapping[str, str]) -> bytes | None:
    """The audio that one row of a table holds."""
    for shard in file_shards(file, None, Selection(columns=columns)):
        place = row - shard.first_row
        for batch in shard.batches() if place < sum(shard.split_sizes.values()) else ():
            if place < len(batch):
                return audio_of(batch[shard.layout.roles["audio"]][place].as_py())[0]
            place -= len(batch)
    return None


def plan_reads(sources: Sequence[str], selection: Selection) -> list[Read]:
    """Check the sources, and divide the selected rows among reads."""
    places = [str(Path(source).resolve()) for source in sources]
    if len(set(places)) < len(places):
        raise GoprayError("a source is given twice; give each once")
    counted: list[tuple[Shard, int, int]] = []
    total = 0
    found: set[str | None] = set()
    # Every source is recognised first, so that a limit cannot hide a mistyped one.
    for shards in [find_shards(source, selection, found) for source in sources]:
        for shard in shards if total != selection.limit else ():
            found.update(shard.split_sizes)
            sizes = shard.split_sizes.items()
            count = sum(size for split, size in sizes if _is_selected(split, selection))
            count = min(count, selection.limit - total) if selection.limit else count
            if count:
                counted.append((shard, total, count))
            total += count
            if total == selection.limit:
                break
    absent = [split for split in selection.splits if split not in found]
    if absent and total != selection.limit:
        names = ", ".join(sorted(filter(None, found))) or "none"
        raise GoprayError(f"there is no split named {absent[0]}; the splits found are: {names}")
    if not total:
        raise GoprayError(f"there are no rows in {', '.join(sources)}")
    extras = common_extras([shard.layout for shard, _, _ in counted])
    return [Read(shard, selection.splits, first, count, extras) for shard, first, count in counted]


def _is_selected(split: str | None, selection: Selection) -> bool:
    return not selection.splits or split in selection.splits


def _extra_name(name: str) -> str:
    name = plain_name(name)
    return EXTRA_PREFIX + (f"source_{name}" if name in TAKEN_NAMES else name)


def common_extras(layouts: list[Layout]) -> pa.Schema:
    types = defaultdict(set)
    for layout in layouts:
        for name, kind in layout.extras.items():
            types[_extra_name(name)].add(kind)
    return pa.schema([(name, _common_type(kinds)) for name, kinds in types.items()])


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema([("value", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()

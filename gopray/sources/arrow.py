"""The folders that the `datasets` library's `save_to_disk` writes, of Arrow streams."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice

import pyarrow as pa

from gopray.documents import read_json
from gopray.errors import GoprayError, first_line
from gopray.files import is_url, open_file
from gopray.sources.layout import find_layout
from gopray.sources.shard import SHARD_ROWS, Selection, Shard, batch_rows, split_sizes

STATE = "state.json"


def saved_dataset_shards(folder: str, names: list[str], selection: Selection) -> Iterator[Shard]:
    for name in (name for name in names if os.path.basename(name) == STATE):
        state, place = read_json(f"{folder}/{name}"), os.path.dirname(f"{folder}/{name}")
        split = os.path.basename(os.path.dirname(name)) or state.get("_split")
        # The folder may also hold the caches of transforms, which are no part of the dataset.
        for file in state.get("_data_files", ()):
            yield from arrow_shards(f"{place}/{file['filename']}", split, selection)


def arrow_shards(file: str, split: str | None, selection: Selection) -> Iterator[Shard]:
    """A stream has no index. A local one is mapped, so that skipping is free; a remote one is
    a single shard."""
    with _open(file) as stream:
        layout = find_layout(stream.schema, selection.columns, file)
        split = None if "split" in layout.roles else split
        spans: list[tuple[int, Counter[str | None]]] = []
        for number, batch in enumerate(stream):
            if not spans or (spans[-1][1].total() >= SHARD_ROWS and not is_url(file)):
                spans.append((number, Counter()))
            spans[-1][1].update(split_sizes(layout, pa.table(batch), split))
    first_row = 0
    for (start, sizes), (end, _) in zip(spans, [*spans[1:], (None, None)], strict=False):
        batches = partial(_batches, file, start, end)
        yield Shard(file, os.path.dirname(file), first_row, layout, split, sizes, batches)
        first_row += sizes.total()


def _batches(file: str, start: int, end: int | None) -> Iterator[pa.RecordBatch]:
    with _open(file) as stream:
        for batch in islice(stream, start, end):
            yield from pa.table(batch).to_batches(batch_rows(len(batch), batch.nbytes))


@contextmanager
def _open(file: str) -> Iterator[pa.RecordBatchStreamReader]:
    with (
        open_file(file) as opened,
        nullcontext(opened) if is_url(file) else pa.memory_map(file) as source,
    ):
        try:
            yield pa.ipc.open_stream(source)
        except pa.ArrowException as error:
            raise GoprayError(f"cannot read {file} as Arrow: {first_line(error)}") from error

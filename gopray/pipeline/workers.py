"""What the tasks at the pipeline's two ends do: read and prepare, and write."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import ray

from gopray.errors import Reason
from gopray.pipeline.crashes import Crashes
from gopray.pipeline.parcels import ROWS, Parcel, join, regroup, unpack
from gopray.pipeline.visibility import check_visible
from gopray.prepare import prepare
from gopray.run import Run
from gopray.schemas import TABLES
from gopray.sources.corpus import Read
from gopray.text.reference import Pronouncer

UNREAD = pa.array([Reason.MISSING_AUDIO, Reason.BAD_TEXT, Reason.BAD_LABELS])
# So little at a time that the same memory serves again, and the model can start at once.
PREPARED_SECONDS = 60


def prepared_rows(
    batches: Iterable[pa.Table], pronouncer: Pronouncer, crashes: Crashes
) -> Iterator[pa.Table]:
    def step(rows: pa.Table) -> Iterator[dict[str, pa.Table]]:
        return ({ROWS: part} for part in prepare(rows, pronouncer, PREPARED_SECONDS))

    return (own[ROWS] for batch in batches for own in crashes.isolating("prepare", step, batch))


def read_parcels(read: Read, pronouncer: Any, crashes: Crashes, seconds: int) -> Iterator[pa.Table]:
    reading_s = 0.0

    def batches() -> Iterator[pa.Table]:
        nonlocal reading_s
        source = iter(read)
        for number in count():
            start = time.perf_counter()
            with crashes.bounded(f"read {read.input_row} {number}", f"reading {read.shard.file}"):
                batch = next(source, None)
            reading_s += time.perf_counter() - start
            if batch is None:
                return
            yield batch

    start = time.perf_counter()
    for rows in regroup(prepared_rows(batches(), ray.get(pronouncer), crashes), seconds):
        if pc.any(pc.is_in(rows["reason"], UNREAD)).as_py():
            check_visible([read.landmark])
        spent = {"read": reading_s, "prepare": time.perf_counter() - start - reading_s}
        yield Parcel({ROWS: rows}, spent).pack()
        start, reading_s = time.perf_counter(), 0.0


def for_writing(rows: pa.Table, tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return tables | {ROWS: rows.select(["input_row"])}


def write_part(run: Run, lock_place: str, packed: pa.Table) -> pa.Table:
    """Stage the parcels as one part, and give a row that describes it.

    Only the driver publishes parts, so a worker that outlives its driver can add nothing.
    """
    start = time.perf_counter()
    check_visible([lock_place])
    parcels = sorted(unpack(packed), key=lambda own: own.tables[ROWS]["input_row"][0].as_py())
    tables = join(parcel.tables for parcel in parcels)
    part = f"part-{tables[ROWS]['input_row'][0].as_py():012d}-{secrets.token_hex(4)}"
    run.stage_part(tables, part)
    seconds: Counter[str] = Counter()
    for spent in (*(parcel.seconds for parcel in parcels), {"write": time.perf_counter() - start}):
        seconds.update(spent)
    rows = {name: len(tables[name]) for name in TABLES}
    return pa.Table.from_pylist([{"part": part, "rows": rows, "seconds": seconds}])

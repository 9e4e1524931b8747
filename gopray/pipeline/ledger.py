"""The driver's side of a run: it publishes the workers' parts, and keeps run.json up to date."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from gopray.locking import Lock
from gopray.pipeline.pools import Pools
from gopray.run import Run
from gopray.schemas import TABLES
from gopray.sources.corpus import Read

SAVE_INTERVAL_S = 10


class Ledger:
    def __init__(
        self,
        run: Run,
        lock: Lock,
        record: dict[str, Any],
        started: float,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self.run, self.lock, self.record, self.on_progress = run, lock, record, on_progress
        self.started = self.saved = started - record.get("seconds", 0)
        self.done, self.total = 0, record["input_rows"]
        self.seconds: Counter[str] = Counter(record.get("stage_seconds"))
        self.seconds_each: Counter[str] = Counter(record.get("stage_seconds_per_worker"))

    def start_from(self, left: list[Read]) -> None:
        self.done = self.total - sum(read.left for read in left)
        self.without_files = {name for name in TABLES if not self.run.parts([name])}
        self.on_progress(self.done, self.total)

    def publish(self, staged: dict[str, Any], pools: Pools) -> None:
        rows = staged["rows"]
        self.lock.check()
        # An empty file is kept only so that its table can be opened.
        self.run.publish_part(staged["part"], {n for n in TABLES if rows[n]} | self.without_files)
        self.without_files = set()
        self.done += rows["utterances"] + rows["rejects"]
        self.seconds.update(staged["seconds"])
        self.seconds_each.update({k: v / pools.workers[k] for k, v in staged["seconds"].items()})
        self.record["pools"] = asdict(pools)
        if time.monotonic() - self.saved > SAVE_INTERVAL_S:
            self.save()
        self.on_progress(self.done, self.total)

    def save(self, **outcome: Any) -> None:
        self.lock.check()
        self.saved = time.monotonic()
        self.record |= {
            "seconds": round(self.saved - self.started, 1),
            "stage_seconds": _rounded(self.seconds),
            "stage_seconds_per_worker": _rounded(self.seconds_each),
            "bottleneck": next((stage for stage, _ in self.seconds_each.most_common()), None),
        }
        self.run.write_record(self.record | outcome)


def _rounded(seconds: Counter[str]) -> dict[str, float]:
    return {stage: round(own, 3) for stage, own in seconds.items()}

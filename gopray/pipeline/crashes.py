"""Find the row that kills its worker, which Ray would otherwise retry for ever.

Work is marked in the cluster's key-value store while it runs. A mark that is already there was
left by a worker that died.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa
from ray.experimental import internal_kv

from gopray.columns import replace_columns
from gopray.errors import GoprayError, Reason, first_line
from gopray.pipeline.parcels import ROWS

# From rows to tables, among which `ROWS` has the rows that they cover, in order.
Step = Callable[[pa.Table], Iterable[Mapping[str, pa.Table]]]

# A preempted machine can take one of a row's tries by chance, but hardly all.
ROW_TRIES, OTHER_TRIES = 2, 3
# When this many rows crash with no success between, the fault is not theirs.
LONGEST_STREAK = 10
NAMESPACE = "gopray"


@dataclass(frozen=True)
class Crashes:
    prefix: str = field(default_factory=lambda: secrets.token_hex(8))

    @contextmanager
    def bounded(self, key: str, work: str) -> Iterator[None]:
        """For work that has no row to blame."""
        with self._marked(key) as deaths:
            if deaths >= OTHER_TRIES:
                raise GoprayError(f"{work} killed its worker {deaths} times; is memory short?")
            yield

    def isolating(self, stage: str, step: Step, rows: pa.Table) -> Iterator[Mapping[str, pa.Table]]:
        """The step's outputs. If it has crashed on these rows, they go through one at a time."""
        done = 0
        with self._marked(f"{stage} from {rows['input_row'][0]}") as deaths:
            try:
                for output in () if deaths else step(rows):
                    done += len(output[ROWS])
                    yield output
            except Exception as error:
                _raise_unless_a_rows_fault(error)
            if done == len(rows):
                self._forget(f"{stage} streak")
            for place in range(done, len(rows)):
                yield from self._alone(stage, step, rows.slice(place, 1))

    def _alone(self, stage: str, step: Step, row: pa.Table) -> list[Mapping[str, pa.Table]]:
        key = f"{stage} row {row['input_row'][0]}"
        cause = "it killed its worker each time"
        # The mark of a row that is given up stays, since another row may yet kill this worker.
        if self._count(key) < ROW_TRIES:
            with self._marked(key):
                try:
                    outputs = list(step(row))
                except Exception as error:
                    _raise_unless_a_rows_fault(error)
                    cause = f"{type(error).__name__}: {first_line(error)[:200]}"
                else:
                    self._forget(f"{stage} streak")
                    return outputs
        is_new = not self._add(f"{key} given up")
        if is_new and self._add(f"{stage} streak") + 1 >= LONGEST_STREAK:
            raise GoprayError(f"the {stage} stage failed on row after row; on the last, {cause}")
        detail = f"the {stage} stage failed on this row ({cause}); check the file, and free memory"
        emptied = {name: [None] for name in ("samples", "words", "phones")}
        return list(step(replace_columns(row, reason=[Reason.CRASHED], detail=[detail], **emptied)))

    def clear(self) -> None:
        internal_kv._internal_kv_del(self.prefix, del_by_prefix=True, namespace=NAMESPACE)

    @contextmanager
    def _marked(self, key: str) -> Iterator[int]:
        deaths = self._add(key)
        try:
            yield deaths
        finally:
            self._forget(key)

    def _count(self, key: str) -> int:
        return int(internal_kv._internal_kv_get(self.prefix + key, namespace=NAMESPACE) or 0)

    def _add(self, key: str) -> int:
        before = self._count(key)
        internal_kv._internal_kv_put(self.prefix + key, str(before + 1), namespace=NAMESPACE)
        return before

    def _forget(self, key: str) -> None:
        internal_kv._internal_kv_del(self.prefix + key, namespace=NAMESPACE)


def _raise_unless_a_rows_fault(error: Exception) -> None:
    # A GPU's fault spoils every later call, whatever the row.
    is_machines = isinstance(error, OSError | MemoryError | ImportError) or "CUDA" in str(error)
    if is_machines or isinstance(error, GoprayError):
        raise error

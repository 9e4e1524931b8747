"""Whether a job may go on with a run, and which of its rows are left."""

import json
from bisect import bisect_right
from dataclasses import replace
from itertools import takewhile
from typing import Any

from gopray.database import ask_of_rows
from gopray.errors import GoprayError
from gopray.run import Run, check_is_new
from gopray.sources.corpus import Read

SPANS = """
    SELECT part, min(input_row) AS start, max(input_row) + 1 AS stop
    FROM (
        SELECT *, input_row - row_number() OVER (PARTITION BY part ORDER BY input_row) AS span
        FROM (SELECT part, input_row FROM done)
    )
    GROUP BY part, span
    ORDER BY start, part
"""


def earlier_record(run: Run, record: dict[str, Any]) -> dict[str, Any] | None:
    """The record of the run that this job began, or None if the folder is new."""
    if not run.has_record():
        check_is_new(run.name)
        return None
    earlier = run.read_record()
    if cause := _difference(earlier, json.loads(json.dumps(record))):
        raise GoprayError(
            f"{run.name} already holds a run, and {cause}; choose another --out, or delete it"
        )
    return earlier


def _difference(earlier: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Whatever could change a row's result."""
    if "inputs" not in earlier:
        return "it does not record its inputs"
    before, after = _choices(earlier), _choices(now)
    if changed := [name for name in after if before.get(name) != after[name]]:
        return f"it differs in {', '.join(changed)}"
    if list(earlier["inputs"]) != list(now["inputs"]):
        return "its sources were other files"
    if changed := [file for file, own in now["inputs"].items() if earlier["inputs"][file] != own]:
        return f"{changed[0]}, or a file that it names, has changed since"
    if not earlier["finished"] and earlier["gopray_version"] != now["gopray_version"]:
        return f"only gopray {earlier['gopray_version']} can finish it"
    return None


def _choices(record: dict[str, Any]) -> dict[str, Any]:
    settings = record["settings"]
    return {
        **{name: (record[name] or {}).get("id") for name in ("model", "align_model")},
        **{name: record[name] for name in ("calibration", "simulation")},
        **record["selection"],
        **{name: settings[name] for name in ("alpha", "precision")},
        "lexicon": settings["lexicon_digest"],
    }


def reads_left(run: Run, reads: list[Read]) -> list[Read]:
    """The tables themselves say what is done, so no other record can disagree with them."""
    run.sweep()
    done = _done(run)
    stops, left = [span.stop for span in done], []
    for read in reads:
        start, stop = read.input_row, read.input_row + read.count
        later = (done[place] for place in range(bisect_right(stops, start), len(done)))
        own = takewhile(lambda span: span.start < stop, later)  # noqa: B023
        left.append(
            replace(read, done=tuple(range(max(s.start, start), min(s.stop, stop)) for s in own))
        )
    return [read for read in left if read.left]


def _done(run: Run) -> list[range]:
    """A part that repeats a row is removed, and its other rows are scored again."""
    if not run.parts():
        return []
    done: list[range] = []
    for part, start, stop in zip(*ask_of_rows(run, SPANS).to_pydict().values(), strict=True):
        if done and start < done[-1].stop:
            run.remove_part(part)
            return _done(run)
        done.append(range(done.pop().start if done and start == done[-1].stop else start, stop))
    return done

"""gopray score"""

import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from gopray.cli.shared import given, selection_fields, without_native_logs
from gopray.cli.tables import console
from gopray.cli.terminal import printable
from gopray.database import fetch, open_run
from gopray.errors import GoprayError
from gopray.pipeline.job import Job, score_corpus
from gopray.run import Run
from gopray.sources.shard import Selection
from gopray.stages import Options
from gopray.substitutions import Simulation, read_substitutions

LOG_INTERVAL_SECONDS = 30


def run(options: Namespace) -> None:
    selection = Selection(**selection_fields(options))
    how = Options(**given(options, Options)), _simulation(options)
    where = options.address, options.cpus, options.gpus
    score(Job(options.sources, options.out, selection, *how, *where))
    print(f"Next: gopray evaluate {shlex.quote(options.out)}")


def _simulation(options: Namespace) -> Simulation | None:
    chosen = given(options, Simulation)
    if not options.simulate_errors:
        if chosen:
            raise GoprayError("--substitutions, --error-rate and --seed need --simulate-errors")
        return None
    if options.substitutions:
        chosen["substitutions"] = read_substitutions(options.substitutions)
    return Simulation(**chosen)


def score(job: Job) -> Run:
    with without_native_logs(), _progress() as on_progress:
        finished = score_corpus(job, on_progress, lambda news: print(news, file=sys.stderr))
    _summarise(finished)
    return finished


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal; elsewhere an occasional line. Start-up is kept out of the ETA."""
    terminal = console(stderr=True)
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
    task = bar.add_task("", total=None)
    first: tuple[float, int] | None = None
    logged, resumed = -float("inf"), float("inf")

    def on_progress(done: int, total: int) -> None:
        nonlocal first, logged, resumed
        resumed = min(resumed, done)
        now, status = time.monotonic(), f"{done:,} of {total:,} utterances"
        if first and done > first[1]:
            left = (total - done) * (now - first[0]) / (done - first[1])
            status += f", ETA {timedelta(seconds=round(left))}"
        elif done > resumed:
            first = now, done
        bar.start()
        bar.update(task, completed=done, total=total, description=status)
        if bar.disable and now - logged > LOG_INTERVAL_SECONDS:
            logged = now
            print(status, file=sys.stderr, flush=True)

    try:
        yield on_progress
    finally:
        if not bar.disable:
            bar.stop()


def _summarise(finished: Run) -> None:
    record = finished.read_record()
    with open_run(finished) as connection:
        splits = fetch(connection, "FROM overview()")
        rejects = fetch(connection, "FROM reject_reasons()")
        marks = fetch(connection, "FROM marks()")
    scored, phones, hours = (
        sum(split[name] for split in splits) for name in ("utterances", "phones", "hours")
    )
    audio = timedelta(seconds=round(hours * 3600))
    print(
        f"Scored {scored:,} of {record['input_rows']:,} utterances ({phones:,} phones, "
        f"{audio} of audio) in {record['seconds']:.0f} s, into {finished.name}"
    )
    if stages := record["stage_seconds"]:
        times = ", ".join(f"{stage} {seconds:,.1f}" for stage, seconds in stages.items())
        print(f"Worker seconds: {times}. The bottleneck was {record['bottleneck']}")
    for reject in rejects:
        example = printable(f"{reject['first_utt_id']}: {reject['first_detail']}")
        print(f"Rejected {reject['utterances']:,} as {reject['reason']}, such as {example}")
    for row in (row for row in marks if row["count"]):
        print(f"Marked {row['count']:,} {row['of']} as {row['mark']}: {row['meaning']}")
    if record["renamed_ids"]:
        print(f"Renamed {record['renamed_ids']:,} repeated ids to ID#ROW, to keep them apart")
    if not scored:
        raise GoprayError("every row was rejected; the reasons are in the rejects table")
    if not record["calibration"]:
        print(
            "This model has no calibration, so `score` and `mispronounced` are null. To fit one, "
            "score a rated corpus, run `gopray calibrate RUN --out FILE`, "
            "and give --calibration FILE to `gopray score` or `gopray recalibrate`"
        )

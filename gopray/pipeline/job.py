"""`gopray score`: check everything, then stream what is left of a corpus through Ray into a run."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from gopray import __version__
from gopray.database import TABLES_ALONE, fetch, open_run
from gopray.duplicate_ids import rename_duplicate_ids
from gopray.errors import Advice, GoprayError
from gopray.pipeline.cluster import ray_session
from gopray.pipeline.ledger import Ledger
from gopray.pipeline.resuming import earlier_record, reads_left
from gopray.run import Run, check_is_new
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.sources.stamps import stamp_reads
from gopray.stages import Options, Stages
from gopray.substitutions import Simulation

TOTALS = """
    SELECT count(*) AS scored_rows, (SELECT count(*) FROM rejects) AS rejected_rows,
           round(coalesce(sum(duration_s), 0) / 3600, 6) AS audio_hours
    FROM utterances
"""


@dataclass(frozen=True)
class Job:
    sources: Sequence[str]
    out: str
    selection: Selection = field(default_factory=Selection)
    options: Options = field(default_factory=Options)
    simulation: Simulation | None = None
    address: str | None = None
    cpus: int | None = None
    gpus: int | None = None


def score_corpus(
    job: Job, on_progress: Callable[[int, int], None], tell: Callable[[str], None] = lambda _: None
) -> Run:
    """`on_progress` hears the number of rows done, and of rows in all. `tell` hears other news."""
    started, run = time.monotonic(), Run(job.out)
    # Before the planning, which may take minutes.
    if not run.has_record():
        check_is_new(run.name)
    reads, inputs = stamp_reads(plan_reads(job.sources, job.selection))
    stages = Stages.resolve(job.options, job.simulation)
    record = _record(job, stages, inputs, sum(read.count for read in reads))
    if (earlier_record(run, record) or record)["finished"]:
        tell(f"{run.name} is already finished")
        return run
    with run.lock() as lock:
        # Another job may have had the run meanwhile.
        record = earlier_record(run, record) or record
        ledger = Ledger(run, lock, record, started, on_progress)
        try:
            ledger.save()
            if left := reads_left(run, reads):
                ledger.start_from(left)
                with ray_session(job.address, job.cpus):
                    from gopray.pipeline.rounds import score_in_rounds

                    score_in_rounds(reads, left, stages, job.gpus, ledger, tell)
            run.complete_tables()
            renamed = rename_duplicate_ids(run)
            with open_run(run, TABLES_ALONE) as connection:
                (totals,) = fetch(connection, TOTALS)
            lock.clear()
            ledger.save(finished=True, renamed_ids=renamed, **totals)
        except BaseException as error:
            with suppress(GoprayError):
                lock.clear()
                ledger.save()
                run.discard_if_empty()
            if ledger.done:
                saved = f"{ledger.done:,} of {record['input_rows']:,} utterances are saved"
                error.add_note(Advice(f"{saved} in {run.name}; repeat the command to go on"))
            raise
    return run


def _record(job: Job, stages: Stages, inputs: dict[str, str], rows: int) -> dict[str, Any]:
    spec, options = stages.spec, job.options
    lexicon = repr(sorted(stages.pronouncer.lexicon.items())).encode()
    return {
        "gopray_version": __version__,
        "finished": False,
        "model": spec.describe(),
        "align_model": stages.align_spec.describe() if stages.align_spec else None,
        "calibration": asdict(spec.calibration) if spec.calibration else None,
        "sources": list(job.sources),
        "inputs": inputs,
        "selection": asdict(job.selection),
        "settings": {
            "alpha": options.alpha,
            "batch_seconds": options.batch_seconds,
            "precision": options.precision,
            "lexicon": str(options.lexicon) if options.lexicon else None,
            "lexicon_digest": hashlib.sha256(lexicon).hexdigest()[:16] if options.lexicon else None,
        },
        "simulation": asdict(job.simulation) if job.simulation else None,
        "input_rows": rows,
    }

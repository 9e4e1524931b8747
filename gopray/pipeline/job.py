"""`gopray score`: check everything, then stream a corpus through Ray into a run."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gopray import __version__
from gopray.duplicate_ids import rename_duplicate_ids
from gopray.errors import GoprayError
from gopray.pipeline.cluster import node_resources, ray_session
from gopray.pipeline.pools import size_pools
from gopray.run import Run, check_is_new
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages
from gopray.substitutions import Simulation


@dataclass(frozen=True)
class Job:
    sources: Sequence[str]
    out: Path
    selection: Selection = field(default_factory=Selection)
    options: Options = field(default_factory=Options)
    simulation: Simulation | None = None
    address: str | None = None
    cpus: int | None = None


def score_corpus(job: Job, on_progress: Callable[[int, int], None]) -> Run:
    """`on_progress` hears the number of rows done, and of rows in all."""
    started, out, options = time.monotonic(), job.out, job.options
    check_is_new(out)
    reads = plan_reads(job.sources, job.selection)
    stages = Stages.resolve(options, job.simulation)
    spec, total = stages.spec, sum(read.count for read in reads)
    record: dict[str, Any] = {
        "gopray_version": __version__,
        "finished": False,
        "model": spec.describe(),
        "align_model": stages.align_spec.describe() if stages.align_spec else None,
        "calibration": asdict(spec.calibration) if spec.calibration else None,
        "sources": list(job.sources),
        "files": list(dict.fromkeys(read.shard.file for read in reads)),
        "selection": asdict(job.selection),
        "settings": {
            "alpha": options.alpha,
            "batch_seconds": options.batch_seconds,
            "precision": options.precision,
            "lexicon": str(options.lexicon) if options.lexicon else None,
        },
        "simulation": asdict(job.simulation) if job.simulation else None,
        "input_rows": total,
    }
    run = Run(out.resolve())
    run.create(record)
    done = 0
    try:
        on_progress(done, total)
        with ray_session(job.address, job.cpus):
            from gopray.pipeline.stream import stream_parts

            pools = size_pools(node_resources(), total, stages.weight_bytes)
            for rows in stream_parts(reads, stages, pools, run):
                done += rows
                on_progress(done, total)
    except BaseException:
        run.discard_if_empty()
        raise
    if done != total:
        raise GoprayError(
            f"the job wrote {done:,} of {total:,} rows; the run in {out} is unfinished"
        )
    outcome = {
        "finished": True,
        "renamed_ids": rename_duplicate_ids(run),
        "pools": asdict(pools),
        "seconds": round(time.monotonic() - started, 1),
    }
    run.write_record(record | outcome)
    return run

"""gopray's stages without Ray, in a process for each core. What Ray adds is the difference."""

import json
import multiprocessing
import sys
from collections import Counter
from pathlib import Path

import joblib
from timing import timed

import gopray.own_process  # noqa: F401
from gopray.prepare import prepare_all
from gopray.run import Run
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages


def work(stages: Stages, manifest: str, out: str, worker: int, workers: int) -> Counter[str]:
    import torch

    torch.set_num_threads(1)
    acoustic, score = stages.acoustic(torch.device("cpu")), stages.score()
    seconds: Counter[str] = Counter()
    for batch in (batch for read in plan_reads([manifest], Selection()) for batch in read):
        own = batch.take(list(range(worker, len(batch), workers)))
        with timed(seconds, "prepare"):
            parts = list(prepare_all([own], stages.pronouncer))
        for part in parts:
            with timed(seconds, "acoustic"):
                aligned = acoustic(part)
            with timed(seconds, "score"):
                Run(out).write_part(score(aligned), f"part-{part['input_row'][0]}")
    return seconds


def main(model: str, manifest: str, out: str) -> None:
    stages, workers = (
        Stages.resolve(Options(model=model)),
        joblib.cpu_count(only_physical_cores=True),
    )
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        spent = pool.starmap(work, [(stages, manifest, out, n, workers) for n in range(workers)])
    Path(out, "run.json").write_text(json.dumps({"stage_seconds": sum(spent, Counter())}))


if __name__ == "__main__":
    main(*sys.argv[1:])

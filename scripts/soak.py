"""Kill a job's driver at seeded random moments, and compare its run with an undisturbed one.

Run it from the repository's root: python -m scripts.soak [--s3]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from gopray.run import Run
from tests.builders import assert_same_run, gopray, s3_server, write_corpus

# Most kills fall this soon after the attempt's first part. The others fall in its start-up.
WORKING_S, STARTING_S, STARTING_SHARE = 1.0, 8.0, 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s3", action="store_true", help="write the run to a local S3 server")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    lots = random.Random(options.seed)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gopray-soak-")))
        out = f"{stack.enter_context(s3_server()) if options.s3 else folder}/run"
        score = [
            "score",
            str(write_corpus(folder, 40 * options.kills * (os.cpu_count() or 1))),
            "--out",
        ]
        gopray(*score, folder / "undisturbed", timeout=None).check_returncode()
        for number in range(1, options.kills + 1):
            kill(score, Run(out), lots)
            print(
                f"Kill {number}: {len(Run(out).parts(['utterances']))} parts are saved", flush=True
            )
        gopray(*score, out, timeout=None).check_returncode()
        assert_same_run(out, folder / "undisturbed")
    print(f"After {options.kills} kills, every table equals the undisturbed run's.")


def kill(score: list[str], run: Run, lots: random.Random) -> None:
    before, is_early = set(run.parts()), lots.random() < STARTING_SHARE
    command = [sys.executable, "-m", "gopray", *score, run.name]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while not is_early and job.poll() is None and set(run.parts()) <= before:
            time.sleep(0.1)
        time.sleep(lots.uniform(0, STARTING_S if is_early else WORKING_S))
        if job.poll() is not None:
            sys.exit(f"the job ended with status {job.returncode} before it could be killed")
        job.kill()
    # No file is torn.
    for part in run.parts():
        run.read_part(part)


if __name__ == "__main__":
    main()

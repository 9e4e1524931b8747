"""Time what someone with one clip waits for: the command's help, `check`, and a loaded scorer."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import gopray
from gopray.cli.tables import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("text")
    options = parser.parse_args()
    clip = options.audio, options.text

    def command(*arguments: str) -> Callable[[], object]:
        line = [sys.executable, "-m", "gopray", *arguments]
        return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)

    usual, exact = gopray.Scorer(), gopray.Scorer(gopray.Options(precision="float32"))
    jobs: dict[str, Callable[[], object]] = {
        "gopray --help": command("--help"),
        "gopray check": command("check", *clip),
        "a loaded Scorer": partial(usual.check, *clip),
        "a loaded Scorer, float32": partial(exact.check, *clip),
    }
    print(f"{usual.check(*clip).duration_s:.1f} s of audio")
    print_table(
        [{"job": name, "median seconds": median_seconds(job)} for name, job in jobs.items()]
    )


def median_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


if __name__ == "__main__":
    main()

"""How time and memory grow with the corpus, with a tiny model, and how long planning takes."""

import argparse
import os
import sys
import tempfile

from benchmark_inputs import TINY, Rows, choose_clips, write_manifest, write_random_checkpoint
from timing import measure

from gopray.cli.tables import print_table

FILES_IN_FOLDER = 1000
PLAN = """
import sys
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.sources.stamps import stamp_reads
stamp_reads(plan_reads(sys.argv[1:], Selection()))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="SOURCE")
    parser.add_argument("--hours", type=float, default=3, help="of the smaller corpus (3)")
    parser.add_argument("--planned-rows", type=int, default=1_000_000)
    options, rows = parser.parse_args(), []
    clips = choose_clips(options.sources, options.hours * 3600)
    with tempfile.TemporaryDirectory(prefix="gopray-benchmark-") as scratch:
        model = write_random_checkpoint(f"{scratch}/tiny", TINY)
        for copies in (1, 10):
            repeated = [clip | {"id": number} for number, clip in enumerate(clips * copies)]
            score = ["-m", "gopray", "score", write_manifest(repeated, f"{scratch}/{copies}.csv")]
            command = [*score, "--model", model, "--out", f"{scratch}/run-{copies}"]
            rows.append(row(f"score {options.hours * copies:g} hours", len(repeated), command))
        manifest = write_manifest(
            as_own_files(clips, options.planned_rows, scratch), f"{scratch}/all.csv"
        )
        rows.append(row("plan", options.planned_rows, ["-c", PLAN, manifest]))
    print_table(rows)


def row(job: str, utterances: int, command: list[str]) -> dict[str, object]:
    seconds, peak = measure([sys.executable, *command], is_quiet=True)
    return {"job": job, "utterances": utterances, "seconds": seconds, "peak GB": peak / 1e9}


def as_own_files(clips: Rows, count: int, folder: str) -> Rows:
    """Each row gets a link of its own, since planning looks at every file."""
    rows = []
    for number in range(count):
        clip, name = clips[number % len(clips)], f"{number // FILES_IN_FOLDER}/{number}"
        if number % FILES_IN_FOLDER == 0:
            os.mkdir(f"{folder}/{os.path.dirname(name)}")
        os.symlink(clip["audio"], f"{folder}/{name}")
        rows.append({"audio": name, "text": clip["text"]})
    return rows


if __name__ == "__main__":
    main()

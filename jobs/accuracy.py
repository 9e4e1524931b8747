"""Measure a model on speech that it was not trained on: the first table of docs/results.md.

Each run is kept in --out, and one that is already there is used again.
"""

import argparse
import glob
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

import gopray
from gopray.cli.shared import without_native_logs
from gopray.cli.tables import print_table
from gopray.database import fetch
from gopray.phones import PHONES, VOWELS
from gopray.run import Run

Rows = list[dict[str, Any]]

UTTERANCES = """
    SELECT audio_path AS audio, text, list(phone ORDER BY phone_index) AS phones,
           list(word_index ORDER BY phone_index) AS words
    FROM phones JOIN utterances USING (input_row)
    GROUP BY input_row, audio_path, text
    ORDER BY input_row
"""
# A phone is compared where the dictionary gave its word the phones that the raters judged.
FROM_TEXT_ALONE = """
    WITH spelled AS (
        SELECT input_row, word_index, list(phone ORDER BY phone_index) AS phones,
               list(score ORDER BY phone_index) AS scores,
               list(mispronounced ORDER BY phone_index) AS flags
        FROM phones GROUP BY ALL
    ), rated AS (
        SELECT input_row, word_index, list(phone ORDER BY phone_index) AS phones,
               list(human_score ORDER BY phone_index) AS ratings
        FROM run_table($1, 'phones') GROUP BY ALL
    ), paired AS (
        SELECT unnest(scores) AS score, unnest(flags) AS flag, unnest(ratings) AS rating
        FROM spelled JOIN rated USING (input_row, word_index, phones)
    )
    SELECT count(*) AS phones_compared, pcc(score, rating) AS phone_pcc,
           detection_metrics(confusion(flag, is_wrong(rating))).mcc AS mcc,
           (SELECT pcc(own.score, theirs.human_score)
            FROM words AS own JOIN run_table($1, 'words') AS theirs
            USING (input_row, word_index)) AS word_pcc,
           (SELECT pcc(own.score, theirs.human_score)
            FROM utterances AS own JOIN run_table($1, 'utterances') AS theirs
            USING (input_row)) AS sentence_pcc
    FROM paired
"""
SWAPS = """
    SELECT count(*) AS swaps, share(mispronounced) AS flagged
    FROM phones JOIN utterances USING (input_row) WHERE phone_index = swapped
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("learners", help="rated speech, in audio files")
    add("native", help="native speech, in audio files")
    add("boundaries", help="speech with people's phone boundaries")
    add("--out", type=Path, required=True)
    add("--model")
    add("--native-limit", type=int, help="use only the first N rows")
    add("--swaps", type=int, default=1000, help="native utterances with a phone swapped (1000)")
    options = parser.parse_args()

    def run(name: str, source: Callable[[], str], limit: int | None = None) -> Any:
        if not (options.out / name).exists():
            with without_native_logs():
                model = gopray.Options(model=options.model)
                gopray.score(source(), options.out / name, model, limit=limit)
        return gopray.open_run(options.out / name)

    def manifest(name: str, rows: Rows) -> str:
        pyarrow.csv.write_csv(pa.Table.from_pylist(rows), options.out / f"{name}.csv")
        return str(options.out / f"{name}.csv")

    def show(title: str, connection: Any, query: str, *parameters: object) -> None:
        print(f"\n{title}", flush=True)
        print_table(fetch(connection, query, *parameters))

    learners = run("learners", lambda: options.learners)
    show("Learners", learners, "FROM calibrated_agreement()")
    show("Learners' other scores", learners, "FROM aspects()")
    show("gop_af alone", learners, "SELECT pcc(gop_af, human_score) AS pcc FROM phones")
    native = run("native", lambda: options.native, options.native_limit)
    show("Native speech", native, "FROM overview()")
    rows = with_swaps(fetch(native, UTTERANCES), options.swaps)
    show("One phone swapped", run("swaps", lambda: manifest("swaps", rows)), SWAPS)
    show("Boundaries", run("boundaries", lambda: options.boundaries), "FROM boundaries()")
    texts = [{"audio": row["audio"], "text": row["text"]} for row in fetch(learners, UTTERANCES)]
    alone, rated = run("text", lambda: manifest("text", texts)), Run(options.out / "learners")
    show("Learners, from the text alone", alone, FROM_TEXT_ALONE, glob.escape(rated.folder))


def with_swaps(utterances: Rows, count: int) -> Rows:
    """Each with its own phones, but for one that becomes a random other of its class."""
    lots, rows = random.Random(0), []
    for row in lots.sample(utterances, min(count, len(utterances))):
        phones, place = row["phones"], lots.randrange(len(row["phones"]))
        peers = [own for own in PHONES if (own in VOWELS) == (phones[place] in VOWELS)]
        phones[place] = lots.choice([own for own in peers if own != phones[place]])
        is_first = (a != b for a, b in zip(row["words"], [0, *row["words"]], strict=False))
        written = " ".join("| " * first + own for first, own in zip(is_first, phones, strict=True))
        rows.append({"audio": row["audio"], "phones": written, "swapped": place})
    return rows


if __name__ == "__main__":
    main()

"""Time `gopray score` beside a plain Transformers script, on the same audio, start-up included.

Each source gives an equal share of the audio, which must be 16 kHz mono files. The script runs
the XLSR-53 architecture with random weights, which cost the same time as trained ones.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from timing import measure

from gopray.cli.tables import print_table
from gopray.columns import replace_columns
from gopray.models.spec import resolve_model
from gopray.phones import SYMBOLS
from gopray.prepare import prepare
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer

XLSR_53: dict[str, Any] = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "conv_bias": True,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
    "vocab_size": 392,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="SOURCE")
    parser.add_argument("--minutes", type=float, default=60, help="of audio in all (60)")
    parser.add_argument("--same-model", action="store_true", help="also time gopray on XLSR-53")
    options = parser.parse_args()
    # Downloading the default model is not part of the job.
    resolve_model(None)
    with tempfile.TemporaryDirectory(prefix="gopray-benchmark-") as scratch:
        manifest, checkpoint = f"{scratch}/manifest.csv", f"{scratch}/xlsr"
        clips, seconds = write_manifest(options.sources, options.minutes * 60, manifest)
        write_random_checkpoint(checkpoint)
        score = ["-m", "gopray", "score", manifest, "--out"]
        commands = {
            "script, XLSR-53": [
                str(Path(__file__).with_name("plain_script.py")),
                checkpoint,
                manifest,
            ],
            "gopray, default": [*score, f"{scratch}/default"],
        }
        if options.same_model:
            commands["gopray, XLSR-53"] = [*score, f"{scratch}/same", "--model", checkpoint]
        results = {name: measure([sys.executable, *command]) for name, command in commands.items()}
    print(f"\n{clips:,} clips, {seconds / 60:.1f} minutes of audio, {os.cpu_count()} CPUs")
    print_table(
        [
            {
                "job": name,
                "seconds": elapsed,
                "x real time": seconds / elapsed,
                "x script": results["script, XLSR-53"][0] / elapsed,
                "peak GB": peak / 1e9,
            }
            for name, (elapsed, peak) in results.items()
        ]
    )


def write_manifest(sources: list[str], seconds: float, path: str) -> tuple[int, float]:
    clips, total = 0, 0.0
    with open(path, "w", newline="", encoding="utf-8") as file:
        manifest = csv.writer(file)
        manifest.writerow(["audio", "text"])
        for share, source in enumerate(sources, start=1):
            for row in scorable_files(source):
                if total >= seconds * share / len(sources):
                    break
                manifest.writerow([row["audio_path"], row["text"]])
                clips, total = clips + 1, total + row["duration_s"]
    if total < seconds:
        sys.exit(f"the sources have only {total / 60:.1f} minutes of scorable audio files")
    return clips, total


def scorable_files(source: str) -> Iterator[dict[str, Any]]:
    """Rows that gopray scores from their text alone, so that it skips nothing the script does."""
    for batch in (batch for read in plan_reads([source], Selection()) for batch in read):
        text_alone = replace_columns(
            batch, phones=pa.nulls(len(batch)), labelled_words=pa.nulls(len(batch))
        )
        for part in prepare(text_alone, Pronouncer()):
            rows = part.drop_columns("samples").to_pylist()
            yield from (row for row in rows if row["reason"] is None and row["audio_row"] is None)


def write_random_checkpoint(folder: str) -> None:
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

    Wav2Vec2ForCTC(Wav2Vec2Config(**XLSR_53)).save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    tokens = {token: index for index, token in enumerate(["<pad>", *SYMBOLS[1:]])}
    Path(folder, "vocab.json").write_text(json.dumps(tokens))


if __name__ == "__main__":
    main()

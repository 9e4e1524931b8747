"""The paper's way: Transformers in float32, one utterance at a time, on every core."""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

import pandas
import soundfile
import torch
from peer_stages import phone_rows
from timing import timed
from transformers import AutoFeatureExtractor, AutoModelForCTC


def main(checkpoint: str, manifest: str, out: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    extractor = AutoFeatureExtractor.from_pretrained(checkpoint)
    model = AutoModelForCTC.from_pretrained(checkpoint).to(device).eval()
    rows = []
    seconds: Counter[str] = Counter()
    with open(manifest, newline="", encoding="utf-8") as file, torch.inference_mode():
        for row in csv.DictReader(file):
            with timed(seconds, "prepare"):
                samples, rate = soundfile.read(row["audio"], dtype="float32")
            with timed(seconds, "acoustic"):
                inputs = extractor(samples, sampling_rate=rate, return_tensors="pt").to(device)
                logits = model(**inputs).logits[0].cpu().numpy()
            with timed(seconds, "score"):
                rows += phone_rows(row["audio"], logits, row["tokens"])
    Path(out).mkdir()
    pandas.DataFrame(rows).to_parquet(f"{out}/phones.parquet")
    Path(out, "run.json").write_text(json.dumps({"stage_seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])

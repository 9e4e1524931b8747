"""Check this machine's fastest path against float32 on its CPU, and time each stage.

It uses the GPU if there is one. It needs neither Ray nor a network: without the default model's
encoder in the cache, one of the same shape with random weights stands in. The exit status is 1 if
a check fails.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy as np
import pyarrow as pa
import torch
from benchmark_inputs import Rows, choose_clips, write_manifest, write_random_checkpoint
from matrix_rate import MODEL_GFLOP, best_seconds, gflop_per_second
from tuned_peer import Model, best_settings

from gopray import demo
from gopray.acoustic import align_batch
from gopray.cli.tables import print_table
from gopray.columns import to_arrays
from gopray.errors import GoprayError
from gopray.measuring import measure
from gopray.models.encoders import best_device
from gopray.models.precision import scoring_precision
from gopray.models.spec import DEFAULT_MODEL, HEAD_SETTINGS, TUNED_ENCODER, resolve_model
from gopray.prepare import prepare_all
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages

MINUTES = {"cpu": 2, "cuda": 60}
CHECKED_CLIPS = 6
LEAST_CORRELATION = 0.99
# float16's sums may be ordered otherwise in another batch.
LARGEST_BATCH_EFFECT = 0.05
WHISPER_SMALL: dict[str, Any] = {"d_model": 768, "encoder_layers": 12, "encoder_ffn_dim": 3072}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    synthetic = [str(Path(demo.__file__).with_name("manifest.csv"))]
    parser.add_argument("sources", nargs="*", default=synthetic, help="default: the demo's clips")
    parser.add_argument("--minutes", type=float, help="of audio: 2 on a CPU, 60 on a GPU")
    options, device = parser.parse_args(), best_device()
    torch.set_num_threads(1)
    dtype = scoring_precision(device, "auto")
    peak = gflop_per_second(device, dtype)
    name = torch.cuda.get_device_name() if device.type == "cuda" else "One CPU core"
    print(f"{name}, {dtype}, matrix rate {peak:,.0f} GFLOP/s")
    clips = choose_clips(options.sources, 60 * (options.minutes or MINUTES[device.type]))
    with tempfile.TemporaryDirectory(prefix="gopray-check-") as scratch:
        reads = plan_reads([write_manifest(clips, f"{scratch}/clips.csv")], Selection())
        batches = [batch for read in reads for batch in read]
        models = {
            "default": default_model(scratch),
            "XLSR-53": write_random_checkpoint(f"{scratch}/xlsr"),
        }
        checks: Rows = []
        speeds: Rows = []
        for name, model in models.items():
            stages = Stages.resolve(Options(model=model))
            rows = pa.concat_tables(prepare_all(batches, stages.pronouncer))
            checks.append({"model": name} | check(stages, device, rows))
            speeds.append({"model": name} | speed(stages, device, batches, rows))
            speeds[-1]["of matrix rate"] = speeds[-1]["logits"] * MODEL_GFLOP[name] / peak
        peer = peer_speed(models["XLSR-53"], device, rows)
    print("\nAgainst float32 on the CPU")
    print_table(checks)
    print("\nTimes real time, in one process")
    print_table(speeds)
    print(f"\nThe tuned peer's logits from XLSR-53: {peer:,.1f} times real time")
    sys.exit(not all(row["passed"] for row in checks))


def default_model(scratch: str) -> str:
    try:
        return resolve_model(None).name
    except GoprayError:
        print("The default model's encoder is not in the cache, so it has random weights.")
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    folder = shutil.copytree(DEFAULT_MODEL, Path(scratch, "default"))
    config = WhisperConfig(**WHISPER_SMALL, encoder_attention_heads=12, decoder_layers=0)
    WhisperForConditionalGeneration(config).save_pretrained(folder / TUNED_ENCODER)
    settings = json.loads((folder / HEAD_SETTINGS).read_text()) | {"is_encoder_tuned": True}
    (folder / HEAD_SETTINGS).write_text(json.dumps(settings))
    return str(folder)


def check(stages: Stages, device: torch.device, rows: pa.Table) -> dict[str, Any]:
    waveforms = to_arrays(rows["samples"])[:: max(len(rows) // CHECKED_CLIPS, 1)]
    exact = Stages.resolve(Options(model=stages.options.model, precision="float32"))
    model, reference = stages.acoustic(device).model, exact.acoustic(torch.device("cpu")).model
    together, alone, expected = (
        np.concatenate([frames.logits for frames in outputs])
        for outputs in (
            model(waveforms),
            [model([own])[0] for own in waveforms],
            reference(waveforms),
        )
    )
    # Without each class's mean, which would correlate even if the frames did not.
    centred = [(own - own.mean(axis=0)).ravel() for own in (together, expected)]
    correlation, effect = np.corrcoef(centred)[0, 1], np.abs(together - alone).max()
    is_sound = correlation >= LEAST_CORRELATION and effect <= LARGEST_BATCH_EFFECT
    return {
        "logits' correlation": float(correlation),
        "batch's effect": float(effect),
        "passed": bool(is_sound),
    }


def speed(
    stages: Stages, device: torch.device, batches: list[pa.Table], rows: pa.Table
) -> dict[str, float]:
    acoustic, score, waveforms = stages.acoustic(device), stages.score(), to_arrays(rows["samples"])
    frames = acoustic.model(waveforms)
    aligned = align_batch(rows, frames, acoustic.inventory)
    seconds = {
        "prepare": best_seconds(lambda: list(prepare_all(batches, stages.pronouncer))),
        "logits": best_seconds(partial(acoustic.model, waveforms), 1),
        "alignment": best_seconds(partial(align_batch, rows, frames, acoustic.inventory)),
        "all GOPs": best_seconds(
            partial(measure, aligned, acoustic.inventory, stages.options.alpha)
        ),
        "score": best_seconds(partial(score, aligned)),
    }
    seconds["aligned logits"] = seconds["logits"] + seconds["alignment"]
    return {stage: sum(rows["duration_s"].to_pylist()) / own for stage, own in seconds.items()}


def peer_speed(checkpoint: str, device: torch.device, rows: pa.Table) -> float:
    waveforms = sorted(to_arrays(rows["samples"]), key=len)
    settings = best_settings(checkpoint, device.type, rows["audio_path"].to_pylist())
    logits = partial(Model(checkpoint, settings).logits, waveforms, settings.batch_size)
    return sum(map(len, waveforms)) / 16_000 / best_seconds(lambda: list(logits()), 1)


if __name__ == "__main__":
    main()

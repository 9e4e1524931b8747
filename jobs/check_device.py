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
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"

import joblib
import numpy as np
import pyarrow as pa
import torch
from benchmark_inputs import Rows, choose_clips, write_manifest, write_random_checkpoint
from matrix_rate import MODEL_GFLOP, best_seconds, gflop_per_second
from sharing import Start, shared_rate
from tuned_peer import Model, Settings, best_settings

import gopray.own_process  # noqa: F401
from gopray import demo
from gopray.acoustic import align_batch
from gopray.cli.tables import print_table
from gopray.columns import to_arrays
from gopray.errors import GoprayError
from gopray.measuring import measure
from gopray.models.encoders import best_device
from gopray.models.precision import scoring_precision
from gopray.models.spec import DEFAULT_MODEL, HEAD_SETTINGS, TUNED_ENCODER, resolve_model
from gopray.pipeline.parcels import regroup
from gopray.pipeline.pools import ACTORS_PER_GPU, CORES_PER_GPU_ACTOR, PARCEL_SECONDS
from gopray.prepare import prepare_all
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.stages import Options, Stages

MINUTES, ROUNDS = {"cpu": 0.5, "cuda": 60}, {"cpu": 1, "cuda": 3}
CHECKED_CLIPS = 6
LEAST_CORRELATION = 0.99
# float16's sums may be ordered otherwise in another batch.
LARGEST_BATCH_EFFECT = 0.05
WHISPER_SMALL: dict[str, Any] = {"d_model": 768, "encoder_layers": 12, "encoder_ffn_dim": 3072}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    synthetic = [str(Path(demo.__file__).with_name("manifest.csv"))]
    parser.add_argument("sources", nargs="*", default=synthetic, help="default: the demo's clips")
    parser.add_argument("--minutes", type=float, help="of audio: 0.5 on a CPU, 60 on a GPU")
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
        contenders: dict[tuple[str, str], Start] = {}
        for name, model in models.items():
            stages = Stages.resolve(Options(model=model))
            rows = pa.concat_tables(prepare_all(batches, stages.pronouncer))
            checks.append({"model": name} | check(stages, device, rows))
            speeds.append({"model": name} | speed(stages, device, batches, rows))
            contenders["aligned logits", name] = partial(aligned_logits, stages, device)
        print("\nAgainst float32 on the CPU")
        print_table(checks)
        print("\nTimes real time, in one process")
        print_table(speeds)
        settings = best_settings(models["XLSR-53"], device.type, [own["audio"] for own in clips])
        contenders["the tuned peer's logits", "XLSR-53"] = partial(
            peer_logits, models["XLSR-53"], settings
        )
        cores = joblib.cpu_count(only_physical_cores=True)
        workers = max(min(ACTORS_PER_GPU, settings.actors_per_gpu, cores // CORES_PER_GPU_ACTOR), 1)
        shared: Rows = []
        for (stage, name), start in contenders.items():
            rate = shared_rate(start, rows, workers, ROUNDS[device.type], scratch)
            share = rate * MODEL_GFLOP[name] / peak
            shared.append({"stage": stage, "model": name, "rate": rate, "of matrix rate": share})
    print(f"\nTimes real time, with the device shared as in a job ({workers} processes)")
    print_table(shared)
    print("The tuned peer uses", settings)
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
        "logits": best_seconds(partial(acoustic.model, waveforms), ROUNDS[device.type]),
        "alignment": best_seconds(partial(align_batch, rows, frames, acoustic.inventory)),
        "all GOPs": best_seconds(
            partial(measure, aligned, acoustic.inventory, stages.options.alpha)
        ),
        "score": best_seconds(partial(score, aligned)),
    }
    return {stage: sum(rows["duration_s"].to_pylist()) / own for stage, own in seconds.items()}


def aligned_logits(stages: Stages, device: torch.device, rows: pa.Table) -> Callable[[], object]:
    acoustic, parcels = stages.acoustic(device), list(regroup([rows], PARCEL_SECONDS["gpu"][1]))
    return lambda: sum(len(acoustic(parcel)) for parcel in parcels)


def peer_logits(checkpoint: str, settings: Settings, rows: pa.Table) -> Callable[[], object]:
    model, waveforms = Model(checkpoint, settings), sorted(to_arrays(rows["samples"]), key=len)
    return lambda: sum(map(len, model.logits(waveforms, settings.batch_size)))


if __name__ == "__main__":
    main()

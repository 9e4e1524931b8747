"""Time `gopray score` beside two peers, on the same audio and machine, start-up included."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import joblib
import torch
from benchmark_inputs import Rows, choose_clips, write_manifest, write_random_checkpoint
from matrix_rate import MODEL_GFLOP, gflop_per_second
from timing import measure
from tuned_peer import Settings, best_settings

from gopray.cli.tables import print_table
from gopray.models.encoders import best_device
from gopray.models.precision import scoring_precision
from gopray.models.spec import resolve_model

STAGES = ("prepare", "acoustic", "score")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="each gives an equal share of the audio")
    add("--minutes", type=float, nargs="+", default=[60], help="of audio; one or more sizes (60)")
    add("--script-minutes", type=float, default=math.inf, help="the most that the script is given")
    options = parser.parse_args()
    device = best_device()
    # Downloading the default model is not part of the job.
    resolve_model(None)
    torch.set_num_threads(1)
    cores = joblib.cpu_count(only_physical_cores=True)
    units = torch.cuda.device_count() or cores
    peak = units * gflop_per_second(device, scoring_precision(device, "auto"))
    print(f"{cores} cores, {torch.cuda.device_count()} GPUs, matrix rate {peak:,.0f} GFLOP/s")
    with tempfile.TemporaryDirectory(prefix="gopray-benchmark-") as scratch:
        checkpoint, settings = write_random_checkpoint(f"{scratch}/xlsr"), None
        for minutes in options.minutes:
            clips = choose_clips(options.sources, minutes * 60)
            if not settings:
                settings = best_settings(checkpoint, device.type, [own["audio"] for own in clips])
                print("The tuned peer uses", settings, flush=True)
            manifest = write_manifest(clips, f"{scratch}/manifest.csv")
            audio_s = sum(clip["seconds"] for clip in clips)
            rows: Rows = []
            for (job, model), command in commands(checkpoint, manifest, settings).items():
                is_left_out = {
                    "script": minutes > options.script_minutes,
                    "bare": device.type != "cpu",
                }
                if not is_left_out.get(job):
                    workers = 1 if job == "script" else cores
                    row = {"job": job, "model": model, **run(command, scratch, workers)}
                    row["x real time"] = audio_s / row["seconds"]
                    rows.append(
                        row | {"of matrix rate": row["x real time"] * MODEL_GFLOP[model] / peak}
                    )
            peers = [row["seconds"] for row in rows if row["job"] in ("script", "tuned")]
            for row in rows:
                row["x faster peer"] = min(peers) / row["seconds"]
            print(f"\n{len(clips):,} clips, {audio_s / 60:.1f} minutes of audio")
            print_table(rows)


def commands(
    checkpoint: str, manifest: str, settings: Settings | None
) -> dict[tuple[str, str], list[str]]:
    """Each takes its output folder as one more argument."""
    here, models = Path(__file__).parent, {"XLSR-53": checkpoint, "default": "default"}
    found = {
        ("script", "XLSR-53"): [f"{here}/plain_script.py", checkpoint, manifest],
        ("tuned", "XLSR-53"): [f"{here}/tuned_peer.py", json.dumps(settings), checkpoint, manifest],
    }
    for name, model in models.items():
        found["gopray", name] = ["-m", "gopray", "score", manifest, "--model", model, "--out"]
        found["bare", name] = [f"{here}/bare_loop.py", model, manifest]
    return found


def run(command: list[str], scratch: str, cores: int) -> dict[str, Any]:
    """A stage's seconds are its workers' over the cores. The rest is start-up and overhead."""
    out = f"{tempfile.mkdtemp(dir=scratch)}/run"
    seconds, peak = measure([sys.executable, *command, out], is_quiet=True)
    spent = json.loads(Path(out, "run.json").read_text())["stage_seconds"]
    stages = {stage: spent[stage] / cores for stage in STAGES}
    return {
        "seconds": seconds,
        **stages,
        "rest": seconds - sum(stages.values()),
        "peak GB": peak / 1e9,
    }


if __name__ == "__main__":
    main()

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

JOBS = ("script", "tuned", "gopray", "bare")
STAGES = ("prepare", "acoustic", "score")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="each gives an equal share of the audio")
    add("--minutes", type=float, nargs="+", default=[60], help="of audio; one or more sizes (60)")
    add("--script-minutes", type=float, default=math.inf, help="the most that the script is given")
    add("--jobs", nargs="+", choices=JOBS, default=JOBS, help="to time (all)")
    add("--models", nargs="+", choices=MODEL_GFLOP, default=MODEL_GFLOP, help="to time (both)")
    add("--repeats", type=int, default=1, help="of each job; the median is shown (1)")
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
            if not settings and "tuned" in options.jobs:
                settings = best_settings(checkpoint, device.type, [own["audio"] for own in clips])
                print("The tuned peer uses", settings, flush=True)
            manifest = write_manifest(clips, f"{scratch}/manifest.csv")
            audio_s = sum(clip["seconds"] for clip in clips)
            is_left_out = {"script": minutes > options.script_minutes, "bare": device.type != "cpu"}
            chosen = {
                (job, model): command
                for (job, model), command in commands(checkpoint, manifest, settings).items()
                if job in options.jobs and model in options.models and not is_left_out.get(job)
            }
            rows = median_runs(chosen, options.repeats, scratch, cores)
            peers = [row["seconds"] for row in rows if row["job"] in ("script", "tuned")]
            for row in rows:
                row["x real time"] = audio_s / row["seconds"]
                row["of matrix rate"] = row["x real time"] * MODEL_GFLOP[row["model"]] / peak
                row["x faster peer"] = min(peers) / row["seconds"] if peers else None
            print(f"\n{len(clips):,} clips, {audio_s / 60:.1f} minutes of audio")
            print_table(rows)


def median_runs(
    chosen: dict[tuple[str, str], list[str]], repeats: int, scratch: str, cores: int
) -> Rows:
    """The jobs take turns, so that a machine whose speed drifts slows them alike."""
    runs: dict[tuple[str, str], Rows] = {name: [] for name in chosen}
    for (job, model), command in [*chosen.items()] * repeats:
        row = run(command, scratch, 1 if job == "script" else cores)
        print(f"{job}, {model}: {row['seconds']:.1f} s", flush=True)
        runs[job, model].append({"job": job, "model": model, **row})
    return [sorted(own, key=lambda row: row["seconds"])[repeats // 2] for own in runs.values()]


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

"""A day's good engineering: Ray Data, and Transformers in length-sorted batches.

`best_settings` tries each precision, attention kernel and batch size on the machine at hand.
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
import soundfile
from peer_stages import phone_rows
from timing import timed

from gopray.pipeline.cluster import ray_session

PRECISIONS = {"cpu": ("bfloat16", "float32"), "cuda": ("float16", "bfloat16")}
BATCH_SIZES = {"cpu": (1, 2, 4), "cuda": (16, 64, 128)}
# Long clips go in smaller batches, so that many actors fit on a GPU.
MOST_BATCH_SAMPLES, ACTOR_GPU_BYTES = 240 * 16_000, 7e9
SMALLEST_BLOCK, MOST_TRIED = 8, 2000
# On a CPU, no larger batch makes up this much.
HOPELESS = 1.3


class Settings(NamedTuple):
    device: str
    precision: str
    attention: str
    batch_size: int
    # How many fit in a GPU's memory.
    actors_per_gpu: int = 0


class Model:
    def __init__(self, checkpoint: str, settings: Settings) -> None:
        import torch
        from transformers import AutoFeatureExtractor, AutoModelForCTC, logging

        logging.disable_progress_bar()
        self.extractor = AutoFeatureExtractor.from_pretrained(
            checkpoint, return_attention_mask=True
        )
        how: dict[str, Any] = {
            "dtype": settings.precision,
            "attn_implementation": settings.attention,
        }
        self.model = AutoModelForCTC.from_pretrained(checkpoint, **how).to(settings.device).eval()
        self.forward = torch.inference_mode()(self.model)

    def logits(self, waveforms: Sequence[np.ndarray], batch_size: int) -> Iterator[np.ndarray]:
        """The waveforms are sorted by length."""
        start = 0
        while start < len(waveforms):
            batch = list(waveforms[start : start + batch_size])
            batch = batch[: max(MOST_BATCH_SAMPLES // max(map(len, batch)), 1)]
            start += len(batch)
            inputs = self.extractor(batch, sampling_rate=16_000, padding=True, return_tensors="pt")
            lengths = self.model._get_feat_extract_output_lengths(inputs.attention_mask.sum(1))
            if len(batch) == 1:
                del inputs["attention_mask"]
            logits = self.forward(**inputs.to(self.model.device, self.model.dtype)).logits
            yield from (own[:n] for own, n in zip(logits.float().cpu().numpy(), lengths))  # noqa: B905


def best_settings(checkpoint: str, device: str, paths: Sequence[str]) -> Settings:
    """Tried on neighbours by length, as a job's batches are: some short clips and some long."""
    import torch

    tried = paths[:: len(paths) // MOST_TRIED + 1]
    lengths, paths = zip(*sorted((soundfile.info(own).frames, own) for own in tried), strict=True)
    # By shares of the audio, since the few long clips hold much of it and suit other settings.
    firsts = np.cumsum(lengths).searchsorted(np.multiply(sum(lengths), [0.25, 0.75]))
    count = BATCH_SIZES[device][-1]
    groups = [
        [soundfile.read(path, dtype="float32")[0] for path in paths[first:][:count]]
        for first in firsts
    ]
    costs: dict[Settings, float] = {}
    # Where it is emulated, even trying bfloat16 takes many minutes.
    is_emulated = device == "cpu" and not torch.cpu._is_avx512_bf16_supported()
    precisions = ("float32",) if is_emulated else PRECISIONS[device]
    for precision, attention in product(precisions, ("eager", "sdpa")):
        # It ties on these clips, so could win by chance, but is far slower on the longest.
        if (precision, attention) == ("float32", "eager"):
            continue
        model = Model(checkpoint, Settings(device, precision, attention, 1))
        for size in BATCH_SIZES[device]:
            # On a GPU, the first pass over each shape also plans its convolutions.
            for group in groups if device == "cuda" else [[groups[0][0][:8000]] * size]:
                list(model.logits(group, size))
            start = time.perf_counter()
            for group in groups:
                list(model.logits(group, size))
            costs[Settings(device, precision, attention, size)] = cost = time.perf_counter() - start
            if device == "cpu" and cost > HOPELESS * min(costs.values()):
                break
    best = min(costs, key=costs.__getitem__)
    if device == "cpu":
        return best
    del model
    torch.cuda.empty_cache()
    return best._replace(actors_per_gpu=int(torch.cuda.mem_get_info()[0] / ACTOR_GPU_BYTES))


def read(batch: pandas.DataFrame) -> pandas.DataFrame:
    start = time.perf_counter()
    batch["samples"] = [soundfile.read(path, dtype="float32")[0].tobytes() for path in batch.audio]
    return batch.assign(prepare=(time.perf_counter() - start) / len(batch))


class Score:
    """The model and the GOPs share an actor, which saves moving the logits."""

    def __init__(self, checkpoint: str, settings: Settings, out: str) -> None:
        self.model, self.size, self.out = Model(checkpoint, settings), settings.batch_size, out

    def __call__(self, batch: pandas.DataFrame) -> pandas.DataFrame:
        seconds = Counter(prepare=batch.prepare.sum())
        with timed(seconds, "acoustic"):
            waveforms = [np.frombuffer(own, np.float32) for own in batch.samples]
            logits = list(self.model.logits(waveforms, self.size))
        with timed(seconds, "score"):
            clips = zip(batch.audio, logits, batch.tokens, strict=True)
            rows = pandas.DataFrame([row for clip in clips for row in phone_rows(*clip)])
            rows.to_parquet(f"{self.out}/{batch.row.iloc[0]}.parquet")
        return pandas.DataFrame([seconds])


def main(chosen: str, checkpoint: str, manifest: str, out: str) -> None:
    settings, clips = Settings(*json.loads(chosen)), pandas.read_csv(manifest, dtype=str)
    clips["row"], clips["length"] = clips.index, clips.seconds.astype(float)
    # The longest first, so that the actors end together.
    clips, rows = clips.sort_values("length")[::-1], max(settings.batch_size, SMALLEST_BLOCK)
    Path(out).mkdir()
    with ray_session(None):
        import ray

        cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
        # Several actors share a GPU, so that it works while they align.
        actors = max(min(gpus * settings.actors_per_gpu, cpus * 3 // 4), 1) if gpus else cpus
        blocks = [clips.iloc[start : start + rows] for start in range(0, len(clips), rows)]
        shared: dict[str, Any] = {"batch_format": "pandas", "batch_size": rows}
        seconds = (
            ray.data.from_pandas(blocks)
            .map_batches(read, num_cpus=0.25, **shared)
            .map_batches(
                Score,
                fn_constructor_args=(checkpoint, settings, out),
                compute=ray.data.ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=2),
                num_cpus=0.75,
                num_gpus=10_000 * gpus // actors / 10_000,
                **shared,
            )
            .to_pandas()
        )
    Path(out, "run.json").write_text(json.dumps({"stage_seconds": seconds.sum().to_dict()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

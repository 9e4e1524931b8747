"""What training and the study share: their speech, its cache, and a folder to resume from."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from gopray.columns import to_arrays
from gopray.documents import read_json
from gopray.errors import GoprayError
from gopray.models.encoders import is_whisper
from gopray.models.hub import Checkpoint, digest
from gopray.prepare import prepare_all
from gopray.run import check_is_new
from gopray.sources.corpus import Read, plan_reads
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer
from gopray.training.examples import Corpus, Example
from gopray.training.features import FeatureCache, fingerprint
from gopray.training.recipe import Recipe
from gopray.training.transcripts import write_first_labels
from gopray.training.workers import Say

WORK = "unfinished"


def training_reads(sources: Sequence[str], selection: Selection) -> list[Read]:
    """Unless splits are named, keep test and dev speech out."""
    if not selection.splits:
        everything = plan_reads(sources, replace(selection, limit=None))
        found = {split for read in everything for split in read.shard.split_sizes}
        splits = [split for split in found if split is None or split.startswith("train")]
        if not splits:
            names = ", ".join(sorted(map(str, found)))
            raise GoprayError(f"no split's name starts with train; choose with --split: {names}")
        selection = replace(selection, splits=tuple(sorted(splits, key=str)))
    return plan_reads(sources, selection)


def open_cache(root: Path, encoder: Checkpoint, recipe: Recipe) -> FeatureCache:
    weights = encoder.weight_files()
    folder = weights[0].parent
    config = read_json(folder / "config.json")
    depth = config.get("encoder_layers") or config.get("num_hidden_layers", 0)
    if max(recipe.layers) > depth:
        raise GoprayError(f"{encoder.name} has {depth} layers; choose others with --layers")
    if recipe.tuned_layers and not is_whisper(folder):
        raise GoprayError("only a Whisper encoder can be tuned; leave --tuned-layers out")
    if recipe.tuned_layers > max(recipe.layers) - min(recipe.layers):
        raise GoprayError(f"layer {min(recipe.layers)} must stay frozen; tune fewer layers")
    name = "-".join([digest(weights), *map(str, recipe.layers)])
    return FeatureCache(root.resolve() / name, folder, recipe.layers)


def check_can_start(out: Path) -> None:
    if not (out / WORK).is_dir():
        check_is_new(out)


def open_work(out: Path, recipe: Recipe, examples: Sequence[Example]) -> Path:
    """The folder of a job's steps, new or left by the same job."""
    speech = hashlib.sha256()
    for example in examples:
        labels = example.lattice.ids, example.ratings, example.heard
        speech.update(b"".join([f"{example.key}{example.speaker}".encode(), *map(bytes, labels)]))
    job: dict[str, Any] = asdict(recipe) | {"speech": speech.hexdigest()}
    path, text = out.resolve() / WORK / "job.json", json.dumps(job, indent=2)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    earlier = read_json(path)
    if changed := [name for name, value in json.loads(text).items() if earlier.get(name) != value]:
        raise GoprayError(
            f"{out} holds an unfinished job with other {', '.join(changed)}; "
            "repeat its command, or choose another --out"
        )
    return path.parent


@dataclass(frozen=True)
class EncodeJob:
    read: Read
    pronouncer: Pronouncer
    cache: FeatureCache
    # By the clips' keys.
    copies: Mapping[str, int]
    keeps_waveforms: bool

    def __call__(self, device: torch.device, say: Say) -> None:
        encoder = self.cache.load_encoder(device)
        for batch in prepare_all(self.read, self.pronouncer):
            clips = {fingerprint(own): own for own in to_arrays(batch["samples"])}
            clips = {key: waveform for key, waveform in clips.items() if key in self.copies}
            self.cache.add([(own, self.copies[key]) for key, own in clips.items()], encoder, device)
            for key, waveform in clips.items() if self.keeps_waveforms else ():
                self.cache.add_waveform(key, waveform)
        say(f"Encoded {len(self.copies):,} clips of {self.read.shard.file}")


def encode_jobs(
    corpus: Corpus, copies: Sequence[tuple[Example, int]], cache: FeatureCache, is_tuned: bool
) -> list[EncodeJob]:
    """For the clips that the cache lacks. A tuned encoder makes its own copies as it goes."""
    missing = [
        (example, 1 if is_tuned else count)
        for example, count in copies
        if not cache.has(example.key, 1 if is_tuned else count)
        or (is_tuned and not cache.waveform_path(example.key).exists())
    ]
    jobs = []
    for read in corpus.reads:
        rows = range(read.input_row, read.input_row + read.count)
        if own := {example.key: count for example, count in missing if example.row in rows}:
            jobs.append(EncodeJob(read, corpus.pronouncer, cache, own, is_tuned))
    return jobs


@dataclass(frozen=True)
class FirstLabelsJob:
    examples: Sequence[Example]
    recipe: Recipe
    path: Path

    def __call__(self, device: torch.device, say: Say) -> None:
        if not self.path.exists():
            write_first_labels(self.examples, self.recipe, self.path)
            say(f"Made first alignments of {self.recipe.transcripts} transcripts")

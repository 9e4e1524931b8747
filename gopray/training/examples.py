"""The clips to train on, and their speakers' folds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa

from gopray.acoustic import lattices
from gopray.aligning.lattice import Lattice
from gopray.columns import fields, to_arrays
from gopray.errors import GoprayError, Reason
from gopray.phones import PHONE_IDS, SYMBOLS
from gopray.prepare import prepare_all
from gopray.sources.corpus import Read
from gopray.text.reference import Pronouncer
from gopray.training.bootstrap import cepstra
from gopray.training.features import fingerprint

# Slowed down by augmentation, it still fits the encoder whole.
LONGEST_S = 25
UNKNOWN = -1
HEARD_IDS = PHONE_IDS | {SYMBOLS[0]: 0}


@dataclass(frozen=True)
class Example:
    key: str
    speaker: str
    seconds: float
    # Its place in `Corpus.rows`.
    row: int
    lattice: Lattice
    # For each phone of the lattice: its rating or NaN, and the id that was heard or UNKNOWN.
    ratings: np.ndarray
    heard: np.ndarray
    cepstra: np.ndarray

    @property
    def is_rated(self) -> bool:
        return not np.isnan(self.ratings).all()


@dataclass(frozen=True)
class Corpus:
    reads: list[Read]
    pronouncer: Pronouncer
    # `PREPARED` rows, without their samples.
    rows: pa.Table
    # In order of fingerprint, which is a shuffle that does not depend on the sources' order.
    examples: list[Example]


def read_corpus(reads: list[Read], pronouncer: Pronouncer, say: Callable[[str], None]) -> Corpus:
    parts, examples, rejected = [], [], Counter[str]()
    for batch in prepare_all(chain.from_iterable(reads), pronouncer):
        parts.append(batch.drop_columns("samples"))
        rows = batch.select(["input_row", "speaker", "duration_s", "reason"]).to_pylist()
        labels = fields(batch["phones"], "human_score", "human_heard")
        for row, waveform, lattice, (ratings, heard) in zip(
            rows, to_arrays(batch["samples"]), lattices(batch), labels, strict=True
        ):
            if row["reason"] or row["duration_s"] > LONGEST_S:
                rejected[row["reason"] or f"{Reason.TOO_LONG} (over {LONGEST_S} s)"] += 1
                continue
            key = fingerprint(waveform)
            heard_ids = np.array([HEARD_IDS.get(symbol, UNKNOWN) for symbol in heard])
            own = row["speaker"] or key, row["duration_s"], row["input_row"]
            examples.append(Example(key, *own, lattice, ratings, heard_ids, cepstra(waveform)))
    if rejected:
        say("Left out: " + ", ".join(f"{count} {reason}" for reason, count in rejected.items()))
    examples.sort(key=lambda example: example.key)
    return Corpus(reads, pronouncer, pa.concat_tables(parts).combine_chunks(), examples)


def mix(
    examples: Sequence[Example], native_hours: float | None, learner_hours: float | None
) -> list[Example]:
    """At most so many hours of each kind."""
    chosen = []
    for is_rated, hours in ((True, learner_hours), (False, native_hours)):
        own = [example for example in examples if example.is_rated == is_rated]
        elapsed = accumulate(example.seconds / 3600 for example in own)
        chosen += own if hours is None else own[: sum(end <= hours for end in elapsed)]
    return chosen


def speaker_folds(examples: Sequence[Example], count: int) -> list[list[Example]]:
    """Each fold has both kinds of speaker, and spans the range of ratings. None is empty."""
    ratings = defaultdict(list)
    for example in examples:
        mean = np.nanmean(example.ratings) if example.is_rated else np.inf
        ratings[example.is_rated, example.speaker].append(mean)
    if len(ratings) < 2:
        raise GoprayError("training needs usable speech from two speakers, to hold one out")
    speakers = sorted(ratings, key=lambda speaker: (np.mean(ratings[speaker]), speaker))
    # Back and forth, so that no fold always gets the weaker speaker.
    order = [*range(count), *reversed(range(count))]
    folds = {speaker: order[place % len(order)] for place, speaker in enumerate(speakers)}
    return [
        [example for example in examples if folds[example.is_rated, example.speaker] == fold]
        for fold in range(min(count, len(speakers)))
    ]


def describe(examples: Sequence[Example]) -> str:
    parts = []
    for kind, is_rated in (("rated", True), ("native", False)):
        own = [example for example in examples if example.is_rated == is_rated]
        hours = sum(example.seconds for example in own) / 3600
        speakers = len({example.speaker for example in own})
        parts.append(f"{hours:.2f} h of {speakers} {kind} speakers")
    return " and ".join(parts)

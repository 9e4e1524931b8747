"""A scorer's training data: the evidence of a head that never heard the speakers, with ratings.

Beside the learners' clips come copies through other microphones, native speech with full marks,
and clips of both kinds whose reference was edited, so that any word can be wrong in any voice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from gopray.calibration import group_means
from gopray.columns import unnest
from gopray.measures import DEFAULT_ALPHA, SENTENCE_ASPECTS, WORD_ASPECTS
from gopray.measuring import evidence, measure
from gopray.phones import FOREIGN, VOWELS, Inventory, phone_ids
from gopray.simulation import LEAST_RATING, RIGHT
from gopray.training.examples import Corpus, Example
from gopray.training.heads import HeadJob, copies_of
from gopray.training.optimising import save_tensors, seeded

VOWEL_IDS = np.array(phone_ids(VOWELS))
CONSONANT_IDS = np.setdiff1d(np.arange(1, FOREIGN), VOWEL_IDS)
# The share of an edited clip's phones that is changed is one of these, by lot.
EDIT_RATES = (0.02, 0.04, 0.04, 0.08, 0.08, 0.15, 0.3, 0.8)
# What a word's total and accuracy lose for its phones' mean loss and worst loss, and a sentence's
# for its phones' mean loss: least-squares fits to speechocean762's train split.
WORD_MEAN_FALL, WORD_WORST_FALL, SENTENCE_FALL = 0.30, 0.44, 1.23


class Kind(IntEnum):
    RATED = 0
    RATED_COPY = 1
    NATIVE = 2
    NATIVE_COPY = 3
    EDITED = 4
    EDITED_NATIVE = 5


@dataclass(frozen=True)
class LessonJob:
    """Trains the head too."""

    head: HeadJob
    corpus: Corpus
    held_out: Sequence[Example]

    @property
    def path(self) -> Path:
        return self.head.weights.with_suffix(".lessons")

    def __call__(self, device: torch.device, say: Callable[[str], None]) -> None:
        if self.path.exists():
            return
        self.head(device, say)
        head, recipe, parts = self.head.load(device), self.head.recipe, []
        # Tuned layers differ from one head to the next, so the scorer sees only the others.
        frozen = sum(own <= max(recipe.layers) - recipe.tuned_layers for own in recipe.layers)
        columns = len(head.head.centre) // len(recipe.layers) * frozen
        with seeded(recipe.seed, *self.head.name.encode()) as random:
            for kind, clips in self._clips(random).items():
                editor = partial(_edit, random) if kind >= Kind.EDITED else None
                for batch in head.aligned(self.corpus, clips, columns, editor):
                    if len(batch := batch.filter(batch["reason"].is_null())):
                        parts.append(_lessons(batch, kind))
        save_tensors(
            {name: torch.cat([own[name] for own in parts]) for name in parts[0]}, self.path
        )
        say(f"{self.head.name}: scored the speakers that it did not hear")

    def _clips(self, random: np.random.Generator) -> dict[Kind, list[tuple[Example, int]]]:
        clips: dict[Kind, list[tuple[Example, int]]] = {kind: [] for kind in Kind}
        for example in self.held_out:
            copies = copies_of(example, self.head.recipe)
            first = Kind.RATED if example.is_rated else Kind.NATIVE
            for copy in range(copies):
                clips[Kind(first + bool(copy))].append((example, copy))
            edited = Kind.EDITED if example.is_rated else Kind.EDITED_NATIVE
            clips[edited].append((example, int(random.integers(copies))))
        return clips


def _edit(
    random: np.random.Generator, utt_id: str, ids: np.ndarray, ratings: np.ndarray
) -> np.ndarray:
    """Some well said phones become others of their class."""
    lots = np.where(ratings < LEAST_RATING, np.inf, random.random(len(ids)))
    is_edit = lots <= np.clip(lots.min(), random.choice(EDIT_RATES), 1)
    vowels, consonants = (random.choice(own, len(ids)) for own in (VOWEL_IDS, CONSONANT_IDS))
    return np.where(is_edit, np.where(np.isin(ids, VOWEL_IDS), vowels, consonants), ids)


def _lessons(batch: pa.Table, kind: Kind) -> dict[str, torch.Tensor]:
    """Targets are shares of the full mark, and NaN where unknown."""
    measured = measure(batch, Inventory(), DEFAULT_ALPHA)
    seen, read = evidence(measured), measured.is_read
    ratings = measured.phones["human_score"].to_numpy()
    is_native = np.bincount(measured.utterances, ~np.isnan(ratings)) == 0
    is_edit = measured.phones["id"].to_numpy() != measured.phones["spoken_id"].to_numpy()
    phones = np.where(is_edit, 0, np.where(is_native[measured.utterances], 1, ratings / RIGHT))

    words, sentences = (
        _ratings(unnest(batch["words"]), WORD_ASPECTS),
        _ratings(batch, SENTENCE_ASPECTS),
    )
    words[group_means(is_native[measured.utterances], measured.words) > 0] = 1
    sentences[is_native] = 1
    before = np.nan_to_num(1 - ratings / RIGHT)
    for targets, groups in ((words, measured.words), (sentences, measured.utterances)):
        falls = [_fall(losses, groups, targets is words) for losses in (before, before + is_edit)]
        # Where raters judged only the phones, the rule also stands in for their verdict.
        targets[:, :2] = np.where(np.isnan(targets[:, :2]), 1 - falls[0], targets[:, :2])
        targets[:, :2] -= falls[1] - falls[0]
    word_rows, sentence_rows = (
        np.unique(own[read]) for own in (measured.words, measured.utterances)
    )
    arrays = {
        "ids": seen.ids,
        "features": seen.features,
        "word_lengths": np.bincount(seen.words),
        "lengths": np.bincount(seen.pieces),
        "phone_targets": phones[read, None],
        "word_targets": np.maximum(words[word_rows], 0.1),
        "sentence_targets": np.maximum(sentences[sentence_rows], 0.1),
        "kinds": np.full(len(sentence_rows), kind),
        "rows": batch["input_row"].to_numpy()[sentence_rows],
    }
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return tensors | {"states": torch.from_numpy(seen.states).bfloat16()}


def _fall(losses: np.ndarray, groups: np.ndarray, is_word: bool) -> np.ndarray:
    means = group_means(losses, groups)
    worst = np.maximum.reduceat(losses, np.flatnonzero(np.diff(groups, prepend=-1)))
    fall = WORD_MEAN_FALL * means + WORD_WORST_FALL * worst if is_word else SENTENCE_FALL * means
    return np.asarray(fall[:, None])


def _ratings(table: pa.Table, aspects: Sequence[str]) -> np.ndarray:
    return np.column_stack([table[f"human_{name}"] for name in ("score", *aspects)]) / 10

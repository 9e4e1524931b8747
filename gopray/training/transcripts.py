"""What a head is taught that a clip says."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from gopray.aligning.ctc import align
from gopray.phones import BLANK
from gopray.storage import replacing
from gopray.training.bootstrap import Transcribed, first_alignments
from gopray.training.examples import UNKNOWN, Example
from gopray.training.recipe import Recipe

# A step that teaches nothing.
MASKED = -1


class Transcript(NamedTuple):
    phones: np.ndarray
    words: np.ndarray
    # How likely it is that the phone was not what was said.
    doubts: np.ndarray

    def frame_labels(self, states: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """An alignment's states, without those of the phones that were probably not said."""
        return np.where(np.append(self.doubts, 0)[owners] > 0.5, MASKED, states).astype(np.int8)


def transcript(example: Example, recipe: Recipe, logits: np.ndarray | None = None) -> Transcript:
    """The pronunciations that the logits prefer, or the first; and the raters' word on them."""
    lattice = example.lattice
    chosen = usual = lattice.usual
    if logits is not None and len(usual) < len(lattice.ids):
        own = np.flatnonzero(lattice.readings[lattice.words] == 0)
        path = align(logits, lattice.ids[own], lattice.words[own], lattice.is_first[own])[0]
        chosen = own[path] if len(path) else usual
    phones, words, heard = lattice.ids[chosen], lattice.words[chosen], example.heard[chosen]
    if recipe.transcripts == "reference":
        return Transcript(phones, words, np.zeros(len(phones)))
    shortfall = recipe.right_from - np.nan_to_num(example.ratings[chosen], nan=recipe.right_from)
    doubts = np.clip(shortfall / (recipe.right_from - recipe.wrong_to), 0, 1) * (heard == UNKNOWN)
    is_said = (heard != BLANK) | (heard == BLANK).all()
    return Transcript(
        *(own[is_said] for own in (np.where(heard > 0, heard, phones), words, doubts))
    )


def write_first_labels(examples: Sequence[Example], recipe: Recipe, path: Path) -> None:
    """The state of each step of each clip, by the Gaussian HMM."""
    own = [transcript(example, recipe) for example in examples]
    clips = [
        Transcribed(example.cepstra, said.phones, said.words)
        for example, said in zip(examples, own, strict=True)
    ]
    found = zip(examples, own, first_alignments(clips), strict=True)
    with replacing(path) as unfinished:
        save_file({e.key: said.frame_labels(*aligned) for e, said, aligned in found}, unfinished)


def read_first_labels(path: Path) -> dict[str, np.ndarray]:
    return load_file(path)


def stretched(labels: np.ndarray, steps: int) -> np.ndarray:
    """A clip's labels for a copy of it at another speed. A clip that had no alignment has none."""
    if not len(labels):
        return np.full(steps, MASKED)
    # The encoder drops a last, partial frame, which is no change of speed.
    scale = 1 if 0 <= len(labels) - steps <= 3 else len(labels) / steps
    return np.asarray(labels[((np.arange(steps) + 0.5) * scale).astype(int)])

"""What the stages need from a model of any kind."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Frames(NamedTuple):
    """One utterance's outputs, in float32."""

    frame_s: float
    # `[frames, classes]`, of the blank and the English phones.
    logits: np.ndarray
    # `[frames, 1 + tokens]`, of the blank and a multilingual model's own sounds.
    token_logits: np.ndarray | None = None
    # `[steps, HMM states]` log posteriors, from a model that has a frame-level output.
    steps: np.ndarray | None = None
    # `[frames, width]`, from a model that has a scorer.
    states: np.ndarray | None = None


AcousticModel = Callable[[Sequence[np.ndarray]], list[Frames]]

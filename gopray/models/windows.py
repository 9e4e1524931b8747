"""Long recordings as overlapping windows, each of which a model can take whole."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gopray.aligning.hmm import STEP_S
from gopray.audio import SAMPLE_RATE
from gopray.models.interface import AcousticModel, Frames

# Whisper has no position past this, and attention's cost grows with the square of the length.
LONGEST_S = 30
# A window's own part, and the context on each side that is heard and then dropped.
STRIDE_S, CONTEXT_S = 16, 2


class Window(NamedTuple):
    samples: slice
    # The part that is kept, in seconds from the window's start. The last one's has no end.
    keep_from_s: float
    keep_to_s: float | None

    def kept(self, row_s: float) -> slice:
        """The rows to keep of an output that has one for every `row_s` seconds."""
        end = None if self.keep_to_s is None else round(self.keep_to_s / row_s)
        return slice(round(self.keep_from_s / row_s), end)


def windows(samples: int) -> list[Window]:
    if samples <= LONGEST_S * SAMPLE_RATE:
        return [Window(slice(0, samples), 0, None)]
    count = round(samples / SAMPLE_RATE / STRIDE_S)
    found = []
    for number in range(count):
        before, is_last = CONTEXT_S if number else 0, number == count - 1
        start = (number * STRIDE_S - before) * SAMPLE_RATE
        end = samples if is_last else ((number + 1) * STRIDE_S + CONTEXT_S) * SAMPLE_RATE
        found.append(Window(slice(start, end), before, None if is_last else before + STRIDE_S))
    return found


def windowed(model: AcousticModel) -> AcousticModel:
    def run(waveforms: Sequence[np.ndarray]) -> list[Frames]:
        cuts = [windows(len(waveform)) for waveform in waveforms]
        pairs = zip(waveforms, cuts, strict=True)
        outputs = iter(model([waveform[cut.samples] for waveform, own in pairs for cut in own]))
        return [_joined(list(islice(outputs, len(own))), own) for own in cuts]

    return run


def _joined(parts: list[Frames], cuts: list[Window]) -> Frames:
    if len(parts) == 1:
        return parts[0]
    joined = {
        name: np.concatenate(
            [
                getattr(part, name)[cut.kept(STEP_S if name == "steps" else part.frame_s)]
                for part, cut in zip(parts, cuts, strict=True)
            ]
        )
        for name, values in parts[0]._asdict().items()
        if isinstance(values, np.ndarray)
    }
    return Frames(parts[0].frame_s, **joined)

"""Triangular filters on Slaney's mel scale, which is linear up to 1 kHz and logarithmic above."""

import numpy as np

from gopray.audio import SAMPLE_RATE

KNEE_HZ, KNEE_MEL, LOG_STEP = 1000, 15, np.log(6.4) / 27


def mel_filters(spectrum: int, count: int) -> np.ndarray:
    """`[spectrum // 2 + 1, count]`, each filter with the same area."""
    mels = np.linspace(0, KNEE_MEL + np.log(SAMPLE_RATE / 2 / KNEE_HZ) / LOG_STEP, count + 2)
    above = np.exp((mels - KNEE_MEL) * LOG_STEP)
    edges = KNEE_HZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, above)
    hertz = np.fft.rfftfreq(spectrum, 1 / SAMPLE_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    filters = [np.interp(hertz, own, [0, 2 / (own[2] - own[0]), 0]) for own in corners]
    return np.column_stack(filters).astype(np.float32)

"""Samples in memory as a file's bytes, so that they take the path that every recording takes."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile

from gopray.errors import GoprayError

MOST_CHANNELS = 8


def wav_bytes(samples: np.ndarray | Sequence[float], rate: int) -> bytes:
    """Of floats or integers, in one or more channels, which may lie along either axis."""
    array = np.asarray(samples)
    array = array.T if array.ndim == 2 and len(array) < array.shape[1] else array
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or array[:1].size > MOST_CHANNELS:
        raise GoprayError(f"an array of {array.dtype} with shape {array.shape} is not audio")
    if rate < 1:
        raise GoprayError(f"{rate} is not a sample rate")
    stream = io.BytesIO()
    scale = 2 ** (8 * array.itemsize - 1) if array.dtype.kind in "iu" else 1
    soundfile.write(stream, array.astype(np.float32) / scale, int(rate), "FLOAT", format="WAV")
    return stream.getvalue()

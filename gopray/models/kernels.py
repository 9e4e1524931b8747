"""What the encoders' CPU loops share. Each is written so that LLVM makes vector code of it."""

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inline = njit(cache=True, fastmath=True, error_model="numpy", inline="always")
F32 = np.float32
LOG2_E = F32(np.log2(np.e))


@inline
def exp2(x: F32) -> F32:
    """For x up to 126, within a ten-thousandth."""
    x = max(x, F32(-126))
    whole = np.floor(x)
    part = x - whole
    near = F32(0.99992522) + part * (
        F32(0.69583356) + part * (F32(0.22606716) + part * F32(0.07802452))
    )
    return F32(near * np.int32((np.int32(whole) + 127) << 23).view(F32))


@inline
def gelu(x: F32) -> F32:
    """As a logistic curve of an odd polynomial, within 0.0001 of its size or of 1."""
    held = min(max(x, F32(-6)), F32(6))
    square = held * held
    power = held * (F32(-2.3011213) + square * (F32(-0.10677572) + square * F32(0.0010142631)))
    return F32(x / (F32(1) + exp2(power)))


@inline
def to_bfloat16(x: F32) -> np.int16:
    return np.int16((F32(x).view(np.int32) + 0x8000) >> 16)


@inline
def from_bfloat16(bits: np.int16) -> F32:
    return np.int32(np.int32(bits) << 16).view(F32)

"""Matrix products in 8-bit integers, for processors with VNNI.

Speech encoders have a few channels far larger than the rest, which would leave the rest almost no
levels. So inputs and weights are both turned by a Hadamard rotation (Ashkboos et al. 2024), which
spreads each channel over 16 and leaves their product as it was. Each row has its own scale.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor

LEVELS, ZERO = 127, 128
MIXED = 16
SIZE_BITS = 0x7FFFFFFF
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class IntegerProduct:
    """`frames @ weight.T + bias`, from and to float32. The width is a multiple of 4."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        levels, steps = _round(weight.float().numpy())
        signed = torch.from_numpy((levels ^ ZERO).view(np.int8))
        self.weight = torch.ops.onednn.qlinear_prepack(signed, None)
        self.steps = torch.from_numpy(steps / MIXED)
        self.zeros = torch.zeros(len(steps), dtype=torch.int64)
        self.bias = bias.float().numpy().copy()

    def __call__(self, frames: Tensor) -> Tensor:
        levels, steps = _round(frames.float().contiguous().numpy())
        product = torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(levels), 1.0, ZERO, self.weight, self.steps, self.zeros),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        _scale_rows(product.numpy(), steps, self.bias)
        return product


@kernel
def _mix(source: np.ndarray, target: np.ndarray) -> None:
    """Half of the rotation: four channels from the row's four quarters become four neighbours."""
    quarter = len(source) // 4
    a, b, c, d = source[:quarter], source[quarter:], source[2 * quarter :], source[3 * quarter :]
    for n in range(quarter):
        p, q, r, s = a[n] + b[n], a[n] - b[n], c[n] + d[n], c[n] - d[n]
        target[4 * n], target[4 * n + 1] = p + r, q + s
        target[4 * n + 2], target[4 * n + 3] = p - r, q - s


@kernel
def _round(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotated rows as levels around `ZERO`, and each row's step."""
    levels, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    half, row = np.empty(rows.shape[1], np.float32), np.empty(rows.shape[1], np.float32)
    bits = row.view(np.int32)
    for number in range(len(rows)):
        _mix(rows[number], half)
        _mix(half, row)
        # Sizes order as their bits do, and a NaN's bits are the largest, so it is not lost.
        top = np.float32(1e-30).view(np.int32)
        for channel in range(len(row)):
            top = max(top, np.int32(bits[channel] & SIZE_BITS))
        steps[number] = np.int32(top).view(np.float32) / LEVELS
        scale = np.float32(1) / steps[number]
        for channel in range(len(row)):
            levels[number, channel] = np.int32(row[channel] * scale + np.float32(ZERO + 0.5))
    return levels, steps


@kernel
def _scale_rows(rows: np.ndarray, steps: np.ndarray, bias: np.ndarray) -> None:
    for number in range(len(rows)):
        step = steps[number]
        for channel in range(len(bias)):
            rows[number, channel] = rows[number, channel] * step + bias[channel]

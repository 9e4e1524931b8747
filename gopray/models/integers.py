"""Matrix products in 8-bit integers, for processors with VNNI.

Speech encoders have a few channels far larger than the rest, which would leave the rest almost no
levels. So inputs and weights are both turned by a Hadamard rotation (Ashkboos et al. 2024), which
spreads each channel over 16 and leaves their product as it was. Each row has its own scale.
"""

import numpy as np
import torch
from torch import Tensor

from gopray.models.kernels import F32, gelu, kernel

LEVELS, ZERO = 127, 128
MIXED = 16
SIZE_BITS = 0x7FFFFFFF


class IntegerProduct:
    """`frames @ weight.T + bias`, from and to float32. The width is a multiple of 4."""

    def __init__(self, weight: Tensor, bias: Tensor, with_gelu: bool = False) -> None:
        self.with_gelu = with_gelu
        levels, steps = _round(_rows(weight))
        levels ^= ZERO
        self.weight = torch.ops.onednn.qlinear_prepack(torch.from_numpy(levels.view(np.int8)), None)
        self.steps = torch.from_numpy(steps / MIXED)
        self.zeros = torch.zeros(len(steps), dtype=torch.int64)
        self.bias = bias.float().numpy().copy()

    def __call__(self, frames: Tensor) -> Tensor:
        levels, steps = _round(_rows(frames))
        product = torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(levels), 1.0, ZERO, self.weight, self.steps, self.zeros),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        _finish(product.numpy(), steps, self.bias, self.with_gelu)
        return product


def _rows(values: Tensor) -> np.ndarray:
    return values.float().contiguous().numpy()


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
    count, width = rows.shape
    levels, steps = np.empty((count, width), np.uint8), np.empty(count, F32)
    half, row = np.empty(width, F32), np.empty(width, F32)
    bits = row.view(np.int32)
    for number in range(count):
        _mix(rows[number], half)
        _mix(half, row)
        # Sizes order as their bits do, and a NaN's bits are the largest, so it is not lost.
        top = F32(1e-30).view(np.int32)
        for channel in range(len(row)):
            top = max(top, np.int32(bits[channel] & SIZE_BITS))
        steps[number] = np.int32(top).view(F32) / LEVELS
        scale = F32(1) / steps[number]
        for channel in range(len(row)):
            levels[number, channel] = np.int32(row[channel] * scale + F32(ZERO + 0.5))
    return levels, steps


@kernel
def _finish(rows: np.ndarray, steps: np.ndarray, bias: np.ndarray, with_gelu: bool) -> None:
    for number in range(len(rows)):
        row, step = rows[number], steps[number]
        for channel in range(len(row)):
            row[channel] = row[channel] * step + bias[channel]
        if with_gelu:
            for channel in range(len(row)):
                row[channel] = gelu(row[channel])

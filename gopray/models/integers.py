"""Matrix products in 8-bit integers, for processors with AVX2.

Speech encoders have a few channels far larger than the rest, which would leave the rest almost no
levels. So inputs and weights are both turned by a Hadamard rotation (Ashkboos et al. 2024), which
spreads each channel over 16 and leaves their product as it was. Each row has its own scale.
"""

from collections.abc import Callable, Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.kernels import F32, gelu, kernel
from gopray.models.short_sums import INPUT_NORM, PARTS, WEIGHT_NORM, ZERO, ShortSums

LEVELS = 127
MIXED = 16
# A quarter would balance the example exactly, and it is short.
SMOOTHING = 0.18
SIZE_BITS = 0x7FFFFFFF
HAS_VNNI = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))

# From a weight's levels and steps, to the function that multiplies an input's levels by it.
Sums = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


def quickest_sums() -> Sums:
    """The two agree exactly. `ShortSums` has only one thread."""
    return long_sums if HAS_VNNI or torch.get_num_threads() > 1 else ShortSums


class IntegerProduct:
    """`frames @ weight.T + bias`, from and to float32. The width is a multiple of 32.

    Given an example of its input, it moves the input's mean into the bias, and part of each
    channel's size into the weight (Xiao et al. 2023).
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        with_gelu: bool = False,
        example: Tensor | None = None,
        sums: Sums | None = None,
    ) -> None:
        self.with_gelu, width = with_gelu, weight.shape[1]
        centre, size = torch.zeros(width), torch.ones(width)
        if example is not None:
            centre, variance = example.mean(dim=0), example.var(dim=0)
            power = torch.from_numpy(np.einsum("oi,oi->i", *[_rows(weight)] * 2))
            ratio = (variance + 0.3 * variance.median() + 1e-12) / (
                power + 1e-3 * power.mean() + 1e-12
            )
            size, bias = ratio**SMOOTHING, bias + weight @ centre
        self.centre, self.scale = centre.numpy(), size.reciprocal().numpy()
        self.bias = bias.float().numpy().copy()
        self.norm, norm = (0, 0) if HAS_VNNI else (INPUT_NORM, WEIGHT_NORM)
        levels, steps = _round(
            _rows(weight), np.zeros(width, F32), size.numpy(), norm, not HAS_VNNI
        )
        levels ^= ZERO
        self.multiply = (sums or quickest_sums())(levels.view(np.int8), steps / MIXED)

    def __call__(self, frames: Tensor) -> Tensor:
        levels, steps = _round(_rows(frames), self.centre, self.scale, self.norm, False)
        product = self.multiply(levels)
        _finish(product, steps, self.bias, self.with_gelu)
        return torch.from_numpy(product)


def long_sums(weight: np.ndarray, steps: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """As `ShortSums`, in oneDNN."""
    packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weight), None)
    scales, zeros = torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.int64)
    return lambda levels: torch.ops.onednn.qlinear_pointwise(
        *(torch.from_numpy(levels), 1.0, ZERO, packed, scales, zeros),
        *(None, 1.0, 0, torch.float32, "none", [], ""),
    ).numpy()


class FittedProduct:
    """Its first input is answered in float32, and is the example for the integers after it."""

    product: Callable[[Tensor], Tensor]

    def __init__(self, weight_and_bias: Callable[[], Iterable[Tensor]], with_gelu: bool) -> None:
        # Chosen now, since the fitting is on one thread.
        sums = quickest_sums()

        def fit(frames: Tensor) -> Tensor:
            weight, bias = weight_and_bias()
            self.product = IntegerProduct(weight, bias, with_gelu, frames, sums)
            exact = float_product(frames, weight, bias)
            return F.gelu(exact) if with_gelu else exact

        self.product = fit

    def __call__(self, frames: Tensor) -> Tensor:
        return self.product(frames)


def float_product(frames: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """PyTorch sends float32 to MKL, which has under half of oneDNN's speed on some AMD chips."""
    return torch.ops.mkldnn._linear_pointwise(frames.float(), weight, bias, "none", [], "")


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
def _largest(values: np.ndarray, in_pairs: bool) -> F32:
    """Sizes order as their bits do, and a NaN's bits are the largest, so it is not lost."""
    top = F32(1e-30).view(np.int32)
    if in_pairs:
        for pair in range(len(values) // 2):
            both = F32(values[2 * pair] + values[2 * pair + 1])
            top = max(top, np.int32(both.view(np.int32) & SIZE_BITS))
    else:
        for place in range(len(values)):
            top = max(top, np.int32(F32(values[place]).view(np.int32) & SIZE_BITS))
    return np.int32(top).view(F32)


@kernel
def _step(row: np.ndarray, norm: int, in_pairs: bool, squares: np.ndarray) -> F32:
    """`ShortSums` needs its groups within a `norm`, and its weights to share levels `in_pairs`."""
    top = _largest(row, False)
    step = (max(top, _largest(row, True)) if in_pairs else top) / F32(LEVELS)
    if not norm:
        return step
    squares[:], inverse = 0, F32(1) / step
    for part in range(PARTS):
        own = row[part * len(squares) :]
        for channel in range(len(squares)):
            squares[channel] += (own[channel] * inverse) ** 2
    return step * max(F32(1), np.sqrt(_largest(squares, True)) / F32(norm))


@kernel
def _round(
    rows: np.ndarray, centre: np.ndarray, scale: np.ndarray, norm: int, in_pairs: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rotated rows as levels around `ZERO`, and each row's step."""
    count, width = rows.shape
    levels, steps = np.empty((count, width), np.uint8), np.empty(count, F32)
    half, row = np.empty(width, F32), np.empty(width, F32)
    squares = np.empty(width // PARTS, F32)
    for number in range(count):
        for channel in range(width):
            row[channel] = (rows[number, channel] - centre[channel]) * scale[channel]
        _mix(row, half)
        _mix(half, row)
        steps[number] = _step(row, norm, in_pairs, squares)
        inverse = F32(1) / steps[number]
        for channel in range(len(row)):
            levels[number, channel] = np.int32(row[channel] * inverse + F32(ZERO + 0.5))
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

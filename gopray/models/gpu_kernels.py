"""Triton kernels over packed `[frames, channels]` tensors. No batch's size is compiled into one."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from gopray.models.packing import Packing

# The scale, shift and epsilon of a layer norm.
Affine = tuple[Tensor, Tensor, float]
# Triton multiplies nothing narrower.
LEAST_TILE = 16
NORM_VALUES = 4096
FIRST_TILE = {"ROWS": 16, "num_warps": 4}
WIDE_TILE = {"ROWS": 128, "COLUMNS": 128, "DEPTH": 64, "num_warps": 4, "num_stages": 3}
NARROW_TILE = {"ROWS": 256, "COLUMNS": 64, "DEPTH": 64, "num_warps": 8, "num_stages": 3}
ATTENTION_TILE = {"QUERIES": 64, "KEYS": 64, "num_warps": 4, "num_stages": 3}


def _tile(size: int) -> int:
    return max(1 << (size - 1).bit_length(), LEAST_TILE)


@triton.jit
def _gelu(x: tl.tensor) -> tl.tensor:
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit
def _normalised(
    x: tl.tensor, scale: tl.tensor, shift: tl.tensor, epsilon: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    channel = tl.arange(0, x.shape[1])[None, :]
    is_real = channel < WIDTH
    x = tl.where(is_real, x - tl.sum(x, 1, keep_dims=True) / WIDTH, 0.0)
    x *= tl.rsqrt(tl.sum(x * x, 1, keep_dims=True) / WIDTH + epsilon)
    return x * tl.load(scale + channel, is_real) + tl.load(shift + channel, is_real)


def layer_norm(frames: Tensor, affine: Affine, with_gelu: bool = False) -> Tensor:
    frames, (count, width) = frames.contiguous(), frames.shape
    normal, rows = torch.empty_like(frames), max(NORM_VALUES // _tile(width), 1)
    _layer_norm[(-(-count // rows),)](
        frames, normal, count, *affine, width, _tile(width), rows, with_gelu
    )
    return normal


@triton.jit(do_not_specialize=["count"])
def _layer_norm(
    frames: tl.tensor,
    normal: tl.tensor,
    count: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    epsilon: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    WITH_GELU: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.arange(0, COLUMNS)[None, :]
    place, is_real = row * WIDTH + channel, (row < count) & (channel < WIDTH)
    x = tl.load(frames + place, is_real, 0.0).to(tl.float32)
    x = _normalised(x, scale, shift, epsilon, WIDTH)
    tl.store(normal + place, _gelu(x) if WITH_GELU else x, is_real)


def first_layer(windows: Tensor, weights: Tensor, owners: Tensor, affine: Affine | None) -> Tensor:
    """Each hop's windows times its owner's weight, with the norm and GELU, written only once."""
    (hops, each, taps), width = windows.shape, weights.shape[2]
    hidden = weights.new_empty(hops * each, width)
    tensors = windows.contiguous(), weights.contiguous(), owners, hidden
    _first_layer[hops, -(-each // FIRST_TILE["ROWS"])](
        *tensors,
        *(affine or [None] * 3),
        each,
        taps,
        width,
        _tile(taps),
        _tile(width),
        **FIRST_TILE,
    )
    return hidden


@triton.jit(do_not_specialize_on_alignment=["windows", "owners"])
def _first_layer(
    windows: tl.tensor,
    weights: tl.tensor,
    owners: tl.tensor,
    hidden: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    epsilon: tl.tensor,
    EACH: tl.constexpr,
    TAPS: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    hop, window = tl.program_id(0), tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    row, tap, channel = hop * EACH + window, tl.arange(0, DEPTH), tl.arange(0, COLUMNS)[None, :]
    weights += (tl.load(owners + hop) * TAPS + tap[:, None]) * WIDTH + channel
    weight = tl.load(weights, (tap[:, None] < TAPS) & (channel < WIDTH), 0.0)
    own = tl.load(windows + row * TAPS + tap[None, :], (window < EACH) & (tap[None, :] < TAPS), 0.0)
    x = tl.dot(own.to(weight.dtype), weight)
    if scale is not None:
        x = _normalised(x, scale, shift, epsilon, WIDTH)
    tl.store(hidden + row * WIDTH + channel, _gelu(x), (window < EACH) & (channel < WIDTH))


def convolve(
    frames: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int, groups: int
) -> Tensor:
    """`weight` is `[outputs, 1, taps, inputs]` in memory. cuDNN would plan for each new length."""
    outputs, inputs, _, taps = weight.shape
    count, each = (len(frames) + 2 * padding - taps) // stride + 1, outputs // groups
    result = frames.new_empty(count, outputs)
    tile = WIDE_TILE if each > NARROW_TILE["COLUMNS"] else NARROW_TILE
    programs = -(-count // tile["ROWS"]) * groups * -(-each // tile["COLUMNS"])
    tensors = frames.contiguous(), weight, bias, result
    _convolve[(programs,)](
        *tensors, len(frames), count, inputs, each, taps, stride, padding, groups, **tile
    )
    return result


@triton.jit(do_not_specialize=["given", "count"])
def _convolve(
    frames: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    result: tl.tensor,
    given: tl.tensor,
    count: tl.tensor,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    TAPS: tl.constexpr,
    STRIDE: tl.constexpr,
    PADDING: tl.constexpr,
    GROUPS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # Programs that run together share their rows, which then come from the cache.
    across: tl.constexpr = (OUTPUTS + COLUMNS - 1) // COLUMNS
    first = tl.program_id(0) // (across * GROUPS) * ROWS
    group, row = tl.program_id(0) // across % GROUPS, tl.arange(0, ROWS)[:, None]
    column = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    output, start = group * OUTPUTS + column, first * STRIDE - PADDING
    frames += (start.to(tl.int64) * GROUPS + group) * INPUTS
    steps: tl.constexpr = (INPUTS + DEPTH - 1) // DEPTH
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(TAPS * steps):
        tap, channel = step // steps, step % steps * DEPTH + tl.arange(0, DEPTH)
        source, is_input = row * STRIDE + tap, (channel < INPUTS) | (INPUTS % DEPTH == 0)
        is_given = (start + source >= 0) & (start + source < given) & is_input[None, :]
        x = tl.load(frames + source * (GROUPS * INPUTS) + channel[None, :], is_given, 0.0)
        place = (output * TAPS + tap) * INPUTS + channel[:, None]
        is_weight = is_input[:, None] & (column < OUTPUTS)
        total = tl.dot(x, tl.load(weight + place, is_weight, 0.0), total)
    total += tl.load(bias + output, column < OUTPUTS)
    result += first.to(tl.int64) * (GROUPS * OUTPUTS)
    is_real = (first + row < count) & (column < OUTPUTS)
    tl.store(result + row * (GROUPS * OUTPUTS) + output, total, is_real)


def attend(inputs: Tensor, frames: Packing, heads: int) -> Tensor:
    """Flash attention (Dao et al. 2022), over each utterance's own rows."""
    size = inputs.shape[1] // 3 // heads
    attended = inputs.new_empty(len(inputs), heads * size)
    tiles = -(-max(frames.lengths) // ATTENTION_TILE["QUERIES"])
    tensors = inputs.contiguous(), attended, frames.starts, frames.counts
    _attend[(tiles * heads * len(frames.lengths),)](
        *tensors, tiles, math.log2(math.e) / size**0.5, heads, size, _tile(size), **ATTENTION_TILE
    )
    return attended


@triton.jit(do_not_specialize=["tiles"])
def _attend(
    inputs: tl.tensor,
    attended: tl.tensor,
    starts: tl.tensor,
    counts: tl.tensor,
    tiles: tl.tensor,
    scale: tl.tensor,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    COLUMNS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    first, head = tl.program_id(0) % tiles * QUERIES, tl.program_id(0) // tiles % HEADS
    utterance = tl.program_id(0) // tiles // HEADS
    start, count = tl.load(starts + utterance), tl.load(counts + utterance).to(tl.int32)
    if first >= count:
        return
    width: tl.constexpr = HEADS * SIZE
    row, channel = first + tl.arange(0, QUERIES)[:, None], tl.arange(0, COLUMNS)[None, :]
    inputs += start * (3 * width) + head * SIZE
    is_query = (row < count) & (channel < SIZE)
    queries = tl.load(inputs + row * (3 * width) + channel, is_query, 0.0)
    highest, total = tl.full((QUERIES,), -1e30, tl.float32), tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, COLUMNS), tl.float32)
    for offset in range(0, count, KEYS):
        other = offset + tl.arange(0, KEYS)
        place = other[:, None] * (3 * width) + channel
        is_key = (other[:, None] < count) & (channel < SIZE)
        scores = tl.dot(queries, tl.trans(tl.load(inputs + width + place, is_key, 0.0)))
        scores = tl.where(other[None, :] < count, scores, -1e30)
        top = tl.maximum(highest, tl.max(scores, 1) * scale)
        weights, fading = tl.exp2(scores * scale - top[:, None]), tl.exp2(highest - top)
        values = tl.load(inputs + 2 * width + place, is_key, 0.0)
        sums = tl.dot(weights.to(values.dtype), values, sums * fading[:, None])
        highest, total = top, total * fading + tl.sum(weights, 1)
    attended += start * width + head * SIZE
    tl.store(attended + row * width + channel, sums / total[:, None], is_query)

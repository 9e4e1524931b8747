"""Self-attention within each of a batch's packed utterances."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.gpu import has_kernels
from gopray.models.kernels import F32, LOG2_E, exp2, from_bfloat16, kernel, to_bfloat16
from gopray.models.packing import Packing

# The scores of this many pairs of frames stay in the processor's cache.
PAIRS_AT_ONCE = 1 << 20
# Keys are padded to whole vectors.
LANES = 16


def attend(inputs: Tensor, frames: Packing, heads: int, dtype: torch.dtype) -> Tensor:
    """`inputs` has the queries, keys and values side by side."""
    if has_kernels(inputs):
        from gopray.models import gpu_kernels

        return gpu_kernels.attend(inputs, frames, heads)
    if not inputs.is_cpu:
        return attend_padded(inputs, frames, heads)
    parts = [
        _in_bfloat16(own.float(), heads) if dtype == torch.bfloat16 else _fused(own[None], heads)[0]
        for own in inputs.split(frames.lengths)
    ]
    return (torch.cat(parts) if len(parts) > 1 else parts[0]).to(inputs.dtype)


def attend_padded(inputs: Tensor, frames: Packing, heads: int) -> Tensor:
    padded, mask = frames.pad(inputs)
    return frames.unpad(_fused(padded, heads, mask[:, None, None]))


def _fused(padded: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    query, key, value = padded.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


def _in_bfloat16(inputs: Tensor, heads: int) -> Tensor:
    """On a CPU, plain products have four times the speed of PyTorch's fused attention."""
    count = len(inputs)
    query, key, value = torch.from_numpy(_by_head(inputs.numpy(), heads)).view(torch.bfloat16)
    attended, totals = torch.empty_like(value), np.empty(value.shape[:2], F32)
    step = max(PAIRS_AT_ONCE // count**2, 1)
    for own in (slice(first, first + step) for first in range(0, heads, step)):
        scores = torch.bmm(query[own], key[own].mT)
        _exponentiate(scores.view(torch.int16).numpy(), count, totals[own])
        torch.bmm(scores, value[own], out=attended[own])
    return torch.from_numpy(_by_frame(attended.view(torch.int16).numpy(), totals, count))


@kernel
def _by_head(inputs: np.ndarray, heads: int) -> np.ndarray:
    """`[3, heads, frames, size]`, with the keys scaled to give scores in powers of two."""
    count, width = len(inputs), inputs.shape[1] // 3
    size = width // heads
    # What all keys share changes no weight, but would use up the scores' few digits.
    centres, scales = np.zeros(3 * width, F32), np.ones(3 * width, F32)
    shared = centres[width : 2 * width]
    for frame in range(count):
        keys = inputs[frame, width:]
        for channel in range(width):
            shared[channel] += keys[channel]
    shared /= F32(count)
    scales[width : 2 * width] = LOG2_E / np.sqrt(size)
    parts = np.empty((3 * heads, -(-count // LANES) * LANES, size), np.int16)
    parts[:, count:] = 0
    for frame in range(count):
        for part in range(3 * heads):
            own, centre = inputs[frame, part * size :], centres[part * size :]
            target, scale = parts[part, frame], scales[part * size]
            for channel in range(size):
                target[channel] = to_bfloat16((own[channel] - centre[channel]) * scale)
    return parts.reshape(3, heads, -1, size)


@kernel
def _exponentiate(scores: np.ndarray, count: int, totals: np.ndarray) -> None:
    """The softmax, but for its division, which is cheaper after the values are summed."""
    lowest = to_bfloat16(F32(-1e30))
    for head in range(len(scores)):
        for frame in range(count):
            row = scores[head, frame]
            for other in range(count, len(row)):
                row[other] = lowest
            # The keys are centred, so the largest score is not negative, and orders as its bits.
            top = np.int16(0)
            for other in range(len(row)):
                top = max(top, row[other])
            highest, total = from_bfloat16(top), F32(0)
            for other in range(len(row)):
                weight = exp2(from_bfloat16(row[other]) - highest)
                row[other] = to_bfloat16(weight)
                total += weight
            totals[head, frame] = total


@kernel
def _by_frame(attended: np.ndarray, totals: np.ndarray, count: int) -> np.ndarray:
    heads, _, size = attended.shape
    merged = np.empty((count, heads, size), F32)
    for frame in range(count):
        for head in range(heads):
            own, target, share = (
                attended[head, frame],
                merged[frame, head],
                F32(1) / totals[head, frame],
            )
            for channel in range(size):
                target[channel] = from_bfloat16(own[channel]) * share
    return merged.reshape(count, -1)

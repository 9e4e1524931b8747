"""Self-attention within each of a batch's packed utterances."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.packing import Packing

# The scores of this many pairs of frames stay in the processor's cache.
PAIRS_AT_ONCE = 1 << 19


def attend(inputs: Tensor, frames: Packing, heads: int, dtype: torch.dtype) -> Tensor:
    """`inputs` has the queries, keys and values side by side."""
    if (inputs.dtype, dtype) == (torch.float32, torch.bfloat16):
        parts = [_in_bfloat16(own, heads) for own in inputs.split(frames.lengths)]
        return torch.cat(parts) if len(parts) > 1 else parts[0]
    padded, mask = frames.pad(inputs)
    query, key, value = padded.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    attended = F.scaled_dot_product_attention(query, key, value, mask[:, None, None])
    return frames.unpad(attended.transpose(1, 2).flatten(2))


def _in_bfloat16(inputs: Tensor, heads: int) -> Tensor:
    """On a CPU, plain products have over twice the speed of PyTorch's fused attention."""
    query, key, value = inputs.unflatten(1, (3, heads, -1)).permute(1, 2, 0, 3)
    # What all keys share changes no weight, but would use up the scores' few digits.
    key = (key - key.mean(dim=1, keepdim=True)).mul_(key.shape[2] ** -0.5)
    query, key, value = (own.bfloat16().contiguous() for own in (query, key, value))
    attended, step = torch.empty_like(value), max(PAIRS_AT_ONCE // len(inputs) ** 2, 1)
    for own in (slice(first, first + step) for first in range(0, heads, step)):
        torch.bmm((query[own] @ key[own].mT).softmax(dim=2), value[own], out=attended[own])
    return attended.transpose(0, 1).flatten(1).float()

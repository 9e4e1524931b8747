"""A batch's samples on the model's device, end to end and at one level."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gopray.models.gpu import upload
from gopray.models.packing import Packing


def lay_out(waveforms: Sequence[np.ndarray], hops: Packing, hop: int) -> Tensor:
    """`[hops, hop]`, with zeros after each waveform. On a GPU, this is the host's only pass."""
    samples = torch.empty(len(hops.owner) * hop, pin_memory=hops.owner.is_cuda)
    places = np.split(samples.numpy(), np.cumsum(hops.lengths[:-1], dtype=int) * hop)
    for waveform, place in zip(waveforms, places, strict=True):
        place[: len(waveform)], place[len(waveform) :] = waveform, 0
    return samples.to(hops.owner.device, non_blocking=True).view(-1, hop)


def standardise(samples: Tensor, lengths: Sequence[int], hops: Packing, epsilon: float) -> Tensor:
    """Give each waveform that was laid out a mean of 0 and a variance of 1, in place."""
    counts, hop = upload(lengths, samples.device), samples.shape[1]

    def mean(values: Tensor) -> Tensor:
        # In float64, so that the order of a GPU's sums does not show.
        totals = values.new_zeros(len(counts), dtype=torch.float64)
        totals.index_add_(0, hops.owner, values.sum(dim=1).double())
        return (totals / counts).float()[hops.owner, None]

    left = counts[hops.owner] - hops.position * hop
    is_after = torch.arange(hop, device=samples.device) >= left[:, None]
    samples.sub_(mean(samples)).masked_fill_(is_after, 0)
    return samples.mul_(mean(samples.square()).add_(epsilon).rsqrt_())

"""Utterances laid end to end, so that a batch needs no padding."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gopray.models.gpu import upload


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices grouped by length, so that each group's size times its longest fits the budget."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


class Packing:
    """Where each utterance's rows lie in a packed `[rows, channels]` tensor."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = list(lengths)
        self.counts, rows = upload(self.lengths, device), sum(self.lengths)
        self.starts = self.counts.cumsum(0) - self.counts
        self.owner = torch.repeat_interleave(self.counts, output_size=rows)
        self.position = torch.arange(rows, device=device) - self.starts[self.owner]

    def rows_within(self, outer: "Packing") -> Tensor:
        """Our rows' indices in a packing that gives each utterance at least as many."""
        return outer.starts[self.owner] + self.position

    def spread(self, packed: Tensor, gap: int) -> tuple[Tensor, Tensor]:
        """Rows with `gap` zeros between utterances, to stop a convolution, and their indices."""
        rows = torch.arange(len(packed), device=packed.device) + gap * self.owner
        spaced = packed.new_zeros(len(packed) + gap * (len(self.lengths) - 1), packed.shape[1])
        return spaced.index_copy_(0, rows, packed), rows

    @cached_property
    def _grid(self) -> tuple[Tensor, Tensor, Tensor]:
        longest = max(self.lengths)
        steps = torch.arange(longest, device=self.counts.device)
        mask = steps < self.counts[:, None]
        source = (self.starts[:, None] + steps) * mask
        return source.flatten(), mask, self.owner * longest + self.position

    def pad(self, packed: Tensor) -> tuple[Tensor, Tensor]:
        """`[utterances, longest, channels]`, and the mask of the rows that are real."""
        source, mask, _ = self._grid
        return packed.index_select(0, source).unflatten(0, mask.shape), mask

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._grid[2])


def embed_all(
    embed: Callable[[Sequence[np.ndarray]], tuple[Tensor, Packing]],
    waveforms: Sequence[np.ndarray],
    dtype: torch.dtype,
) -> tuple[Tensor, Packing]:
    """The input of an encoder's blocks. For int8 each is made alone, since rounding would magnify
    the slight effect of its batch. The blocks' sums are exact, or a row's or an utterance's own."""
    if dtype != torch.int8:
        return embed(waveforms)
    parts = [embed([waveform])[0] for waveform in waveforms]
    return torch.cat(parts), Packing(list(map(len, parts)), parts[0].device)

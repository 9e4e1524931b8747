"""The phone head: a deep feed-forward sequential memory network (Zhang et al. 2018)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gopray.models.convolutions import convolve
from gopray.models.packing import Packing
from gopray.phones import PHONES, STATE_COUNT

STEPS_PER_FRAME = 2
CLIP = 4.0


class _Filter(torch.autograd.Function):
    """A filter over time for each channel. PyTorch's own gradient of it takes half of training."""

    @staticmethod
    def forward(saved: Any, frames: Tensor, taps: Tensor) -> Tensor:
        saved.save_for_backward(frames, taps)
        return convolve(frames, taps, padding=taps.shape[3] // 2, groups=len(taps))

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        frames, taps = saved.saved_tensors
        size = taps.shape[3]
        padded = F.pad(frames, (0, 0, size // 2, size // 2))
        by_tap = [(padded[tap : tap + len(frames)] * gradient).sum(0) for tap in range(size)]
        by_frame = convolve(gradient, taps.flip(3), padding=size // 2, groups=len(taps))
        return by_frame, torch.stack(by_tap, dim=1).view_as(taps)


class MemoryBlock(nn.Module):
    """A hidden layer, a low-rank projection, and a learned filter over nearby projections."""

    def __init__(self, width: int, hidden: int, context: int) -> None:
        super().__init__()
        self.context = context
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, hidden)
        self.project = nn.Linear(hidden, width, bias=False)
        self.taps = nn.Parameter(torch.randn(width, 1, 1, 2 * context + 1) * 0.1)

    def forward(self, memory: Tensor, frames: Packing) -> Tensor:
        projected = self.project(F.relu(self.expand(self.norm(memory))))
        spaced, rows = frames.spread(projected, gap=self.context)
        recalled = _Filter.apply(spaced, self.taps.to(spaced.dtype))
        return projected + recalled.index_select(0, rows)


class Dfsmn(nn.Module):
    """Packed encoder states to CTC logits, and to the HMM's log posteriors at twice the rate."""

    centre: Tensor
    spread: Tensor

    def __init__(
        self, inputs: int, width: int, hidden: int, blocks: int, context: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.dropout = nn.Dropout(dropout)
        self.entry = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(MemoryBlock(width, hidden, context) for _ in range(blocks))
        self.norm = nn.LayerNorm(width)
        self.exit = nn.Linear(width, len(PHONES) + 1)
        self.step_exit = nn.Linear(width, STEPS_PER_FRAME * STATE_COUNT)

    def standardise(self, states: Tensor) -> Tensor:
        """What `forward` takes. Whisper has rare values hundreds of times the usual."""
        scale = self.spread.reciprocal().to(states.dtype)
        return (states - self.centre.to(states.dtype)).mul_(scale).clamp_(-CLIP, CLIP)

    def forward(self, states: Tensor, frames: Packing) -> tuple[Tensor, Tensor]:
        memory = self.dropout(self.entry(states))
        for block in self.blocks:
            memory = memory + self.dropout(block(memory, frames))
        memory = self.norm(memory)
        steps = self.step_exit(memory).float().view(-1, STATE_COUNT)
        return self.exit(memory).float(), steps.log_softmax(dim=1)

"""The scorer: from each phone's evidence to the ratings of phones, words and sentences."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from gopray.measures import SENTENCE_ASPECTS, WORD_ASPECTS
from gopray.measuring import FEATURE_COUNT, Evidence
from gopray.models.dfsmn import MemoryBlock
from gopray.models.packing import Packing
from gopray.phones import FOREIGN

CONTEXT = 2


class Ratings(NamedTuple):
    """Logits of shares of the full mark. Words and pieces have the total, then each aspect."""

    phones: Tensor
    words: Tensor
    pieces: Tensor


def group_mean(rows: Tensor, groups: Tensor) -> Tensor:
    counts = torch.bincount(groups)
    return rows.new_zeros(len(counts), rows.shape[1]).index_add(0, groups, rows) / counts[:, None]


def _readout(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))


class Member(nn.Module):
    """One network of the ensemble. Everything is a mean, so length alone moves no score."""

    # 1 for each output that learners' ratings taught, and NaN for the others.
    word_known: Tensor
    piece_known: Tensor

    def __init__(self, states: int, narrow: int, width: int, blocks: int, dropout: float = 0.0):
        super().__init__()
        # Being linear, it runs on the encoder's device before the states are averaged.
        self.narrow = nn.Linear(states, narrow, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.embedding = nn.Embedding(FOREIGN, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.entry = nn.Linear(FEATURE_COUNT + narrow, width)
        self.blocks = nn.ModuleList(MemoryBlock(width, 2 * width, CONTEXT) for _ in range(blocks))
        self.mixers = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(blocks))
        self.norm = nn.LayerNorm(width)
        self.phone = _readout(width, width, 1)
        self.word = _readout(2 * width + 1, width, 1 + len(WORD_ASPECTS))
        self.piece = _readout(width + 2, width, 1 + len(SENTENCE_ASPECTS))
        self.register_buffer("word_known", torch.ones(1 + len(WORD_ASPECTS)))
        self.register_buffer("piece_known", torch.ones(1 + len(SENTENCE_ASPECTS)))

    def forward(
        self, ids: Tensor, features: Tensor, narrowed: Tensor, words: Tensor, pieces: Tensor
    ) -> Ratings:
        packing = Packing(torch.bincount(pieces).tolist(), ids.device)
        inputs = torch.cat([features, self.dropout(narrowed)], dim=1)
        hidden = self.entry(inputs) + self.embedding(ids)
        for block, mixer in zip(self.blocks, self.mixers, strict=True):
            hidden = hidden + self.dropout(block(hidden, packing))
            active = F.gelu(hidden)
            around = [group_mean(active, groups)[groups] for groups in (words, pieces)]
            hidden = hidden + self.dropout(mixer(torch.cat(around, dim=1)))
        hidden = self.norm(hidden)
        phones = self.phone(hidden)
        both = torch.cat([hidden, phones.sigmoid()], dim=1)
        means = group_mean(both, words)
        peaks = means[:, :-1].scatter_reduce(0, words[:, None].expand_as(hidden), hidden, "amax")
        word_ratings = self.word(torch.cat([means, peaks], dim=1))
        both = torch.cat([both, word_ratings[words, :1].sigmoid()], dim=1)
        piece_ratings = self.piece(group_mean(both, pieces))
        return Ratings(phones, word_ratings * self.word_known, piece_ratings * self.piece_known)


class Ensemble(nn.Module):
    def __init__(self, members: int, **shape: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Member(**shape) for _ in range(members))

    @classmethod
    def load(cls, weights: Path, shape: dict[str, int]) -> "Ensemble":
        ensemble = cls(**shape)
        ensemble.load_state_dict(load_file(weights))
        return ensemble.eval().requires_grad_(False)

    @property
    def narrowing(self) -> Tensor:
        """The matrix that gives every member's view of the states, side by side."""
        return torch.cat([member.get_parameter("narrow.weight") for member in self.members])

    @torch.no_grad()
    def rate(self, evidence: Evidence) -> tuple[np.ndarray, ...]:
        """Shares of the full mark, as in `Ratings`. The states are already narrowed."""
        ids, features, states, words, pieces = map(torch.from_numpy, evidence)
        views = zip(self.members, states.chunk(len(self.members), dim=1), strict=True)
        found = [member(ids, features, own, words, pieces) for member, own in views]
        return tuple(torch.stack(own).sigmoid().mean(0).numpy() for own in zip(*found, strict=True))

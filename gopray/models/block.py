"""A transformer layer over packed utterances."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gopray.models.attention import attend
from gopray.models.layers import Dense
from gopray.models.packing import Packing


@dataclass(frozen=True)
class Block:
    heads: int
    norm_first: bool
    attention_dtype: torch.dtype
    attention_norm: Callable[[Tensor], Tensor]
    query_key_value: Dense
    merge: Dense
    feed_forward_norm: Callable[[Tensor], Tensor]
    # With its GELU.
    expand: Dense
    contract: Dense

    def __call__(self, hidden: Tensor, frames: Packing) -> Tensor:
        if self.norm_first:
            hidden = self._attend(self.attention_norm(hidden), frames).add_(hidden)
            return self._feed_forward(self.feed_forward_norm(hidden)).add_(hidden)
        hidden = self.attention_norm(self._attend(hidden, frames).add_(hidden))
        return self.feed_forward_norm(self._feed_forward(hidden).add_(hidden))

    def _attend(self, hidden: Tensor, frames: Packing) -> Tensor:
        inputs = self.query_key_value(hidden)
        return self.merge(attend(inputs, frames, self.heads, self.attention_dtype))

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.contract(self.expand(hidden))

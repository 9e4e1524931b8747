"""Train the networks of a scorer, each without one fold of speakers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from gopray.models.precision import training_precision
from gopray.models.scorer import Member, Ratings
from gopray.training.lessons import Kind
from gopray.training.optimising import Optimiser, save_tensors, seeded
from gopray.training.recipe import Recipe

RUN_CLIPS = 128


class Clip(NamedTuple):
    kind: int
    row: int
    ids: Tensor
    features: Tensor
    states: Tensor
    word_lengths: Tensor
    phone_targets: Tensor
    word_targets: Tensor
    sentence_targets: Tensor


def read_clips(paths: Sequence[Path]) -> list[Clip]:
    clips: list[Clip] = []
    for own in map(load_file, paths):
        ends = torch.searchsorted(own["word_lengths"].cumsum(0), own["lengths"].cumsum(0)) + 1
        phones, words = own["lengths"].tolist(), ends.diff(prepend=ends.new_zeros(1)).tolist()
        sizes = dict.fromkeys(Clip._fields[2:], phones) | {"sentence_targets": [1] * len(phones)}
        sizes |= {"word_lengths": words, "word_targets": words}
        parts = (own[name].split(size) for name, size in sizes.items())
        clips += map(Clip, own["kinds"].tolist(), own["rows"].tolist(), *parts)
    return clips


def member_shape(recipe: Recipe, states: int) -> dict[str, int]:
    names = ("narrow", "width", "blocks")
    return {"states": states} | {name: getattr(recipe, f"scorer_{name}") for name in names}


def joined(clips: Sequence[Clip], name: str, device: torch.device | None = None) -> Tensor:
    return torch.cat([getattr(clip, name) for clip in clips]).to(device)


def rate(member: Member, clips: Sequence[Clip], state_dropout: float = 0.0) -> Ratings:
    device = member.narrow.weight.device
    ids, features, states, word_lengths = (
        joined(clips, name, device) for name in Clip._fields[2:6]
    )
    pieces = torch.repeat_interleave(torch.tensor([len(clip.ids) for clip in clips])).to(device)
    if state_dropout:
        states *= F.dropout(states.new_ones(len(clips), states.shape[1]), state_dropout)[pieces]
    dtype = training_precision(device)
    narrowed = F.linear(states.to(dtype), member.narrow.weight.to(dtype)).float()
    return member(ids, features, narrowed, torch.repeat_interleave(word_lengths), pieces)


@dataclass(frozen=True)
class MemberJob:
    name: str
    lessons: Sequence[Path]
    recipe: Recipe
    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / f"{self.name}.safetensors"

    def __call__(self, device: torch.device, say: Callable[[str], None]) -> None:
        if self.weights.exists():
            return
        recipe, clips = self.recipe, read_clips(self.lessons)
        with seeded(recipe.seed, *self.name.encode()) as random:
            shape = member_shape(recipe, clips[0].states.shape[1])
            member = Member(**shape, dropout=recipe.scorer_dropout).to(device)
            batches = [
                own for _ in range(recipe.scorer_epochs) for own in self._epoch(clips, random)
            ]
            groups = [(dict(member.named_parameters()), recipe.scorer_learning_rate)]
            optimiser = Optimiser(groups, recipe.scorer_weight_decay, len(batches))
            for batch in batches:
                optimiser.step(self._loss(rate(member, batch, recipe.state_dropout), batch))
        rated = [clip for clip in clips if clip.kind == Kind.RATED]
        for known, level in ((member.word_known, "word"), (member.piece_known, "sentence")):
            known[joined(rated, f"{level}_targets").isnan().all(dim=0)] = torch.nan
        save_tensors(member.state_dict(), self.weights)
        say(f"{self.name}: trained")

    def _epoch(self, clips: list[Clip], random: np.random.Generator) -> Iterator[list[Clip]]:
        """One copy of each learner's clip, and the other kinds in proportion to those phones."""
        copies = defaultdict(list)
        for clip in clips:
            if clip.kind <= Kind.RATED_COPY:
                copies[clip.row].append(clip)
        chosen = [own[random.integers(len(own))] for own in copies.values()]
        phones = sum(len(clip.ids) for clip in chosen)
        for kinds, share in (
            ((Kind.NATIVE, Kind.NATIVE_COPY), self.recipe.native_share),
            ((Kind.EDITED,), self.recipe.edited_share),
            ((Kind.EDITED_NATIVE,), self.recipe.edited_native_share),
        ):
            own = [
                clips[index]
                for index in random.permutation(len(clips))
                if clips[index].kind in kinds
            ]
            chosen += own[: (np.cumsum([len(clip.ids) for clip in own]) <= share * phones).sum()]
        count = max(len(chosen) // self.recipe.scorer_batch_clips, 1)
        for indices in np.array_split(random.permutation(len(chosen)), count):
            yield [chosen[index] for index in indices]

    def _loss(self, found: Ratings, clips: list[Clip]) -> Tensor:
        losses = []
        for logits, level in zip(found, ("phone", "word", "sentence"), strict=True):
            targets = joined(clips, f"{level}_targets", logits.device).float()
            # It has the same best answer as squared error, and learns rare errors faster.
            each = F.binary_cross_entropy_with_logits(
                logits, targets.nan_to_num(), reduction="none"
            )
            if level == "phone":
                kinds = torch.tensor([clip.kind for clip in clips for _ in range(len(clip.ids))])
                is_native_edit = (kinds == Kind.EDITED_NATIVE).to(logits.device)[:, None] & (
                    targets == 0
                )
                each = each * torch.where(is_native_edit, self.recipe.native_edit_weight, 1)
            losses.append((each * ~targets.isnan()).mean())
        return (
            losses[0]
            + self.recipe.word_weight * losses[1]
            + self.recipe.sentence_weight * losses[2]
        )

    @torch.no_grad()
    def predict(self, clips: Sequence[Clip]) -> list[Tensor]:
        """Shares of the full mark, as in `Ratings`."""
        member = Member(**member_shape(self.recipe, clips[0].states.shape[1])).eval()
        member.load_state_dict(load_file(self.weights))
        starts = range(0, len(clips), RUN_CLIPS)
        found = [rate(member, clips[start : start + RUN_CLIPS]) for start in starts]
        return [torch.cat(level).sigmoid() for level in zip(*found, strict=True)]

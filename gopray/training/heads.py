"""Train a phone head, and run it over cached clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from gopray.acoustic import Editor, align_batch
from gopray.aligning.hmm import STEP_S, align_states
from gopray.models.dfsmn import STEPS_PER_FRAME, Dfsmn
from gopray.models.interface import Frames
from gopray.models.runtime import head_outputs, split_outputs
from gopray.phones import Inventory
from gopray.scoring import ScoreStage
from gopray.training.examples import Corpus, Example
from gopray.training.features import FeatureCache
from gopray.training.loss import ANY_BUT, ctc_loss
from gopray.training.optimising import Groups, Optimiser, save_tensors, seeded
from gopray.training.recipe import Recipe
from gopray.training.states import States
from gopray.training.transcripts import MASKED, read_first_labels, stretched, transcript

FRAME_S = STEP_S * STEPS_PER_FRAME
# The encoder's channels are standardised by their statistics over this many clips.
STANDARD_CLIPS = 200
RUN_CLIPS = 32


def head_shape(recipe: Recipe, inputs: int) -> dict[str, int]:
    names = ("width", "hidden", "blocks", "context")
    return {"inputs": inputs} | {name: getattr(recipe, name) for name in names}


@dataclass(frozen=True)
class HeadJob:
    name: str
    examples: Sequence[Example]
    recipe: Recipe
    cache: FeatureCache
    # Every head of a model standardises alike, so that one scorer can take their states.
    standard: Sequence[Example]
    first_labels: Path
    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / f"{self.name}.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / f"{self.name}.checkpoint"

    def __call__(self, device: torch.device, say: Callable[[str], None]) -> None:
        """Train from the last finished epoch, with the result of a run that never stopped."""
        if self.weights.exists():
            return
        recipe, labels = self.recipe, read_first_labels(self.first_labels)
        states, head = States(self.cache, recipe.tuned_layers, device), self._new_head().to(device)
        frames = sum(example.seconds for example in self.examples) / FRAME_S
        steps = int(np.clip(frames // recipe.batch_frames, 1, len(self.examples)))
        groups: Groups = [
            (dict(head.named_parameters()), recipe.learning_rate),
            (states.parameters, recipe.encoder_learning_rate),
        ]
        optimiser = Optimiser(groups, recipe.weight_decay, steps * recipe.epochs)
        if self.checkpoint.exists():
            optimiser.restore(self.checkpoint)
        for epoch in range(optimiser.done // steps, recipe.epochs):
            losses = []
            with seeded(recipe.seed, epoch, *self.name.encode()) as random:
                for indices in np.array_split(random.permutation(len(self.examples)), steps):
                    batch = [self.examples[index] for index in indices]
                    loss = self._loss(head, states, batch, labels, epoch, random)
                    optimiser.step(loss)
                    losses.append(loss.item())
            optimiser.save(self.checkpoint)
            say(f"{self.name}: epoch {epoch + 1} of {recipe.epochs}, loss {np.mean(losses):.3f}")
        save_tensors(head.state_dict() | states.parameters, self.weights)
        self.checkpoint.unlink()

    def _new_head(self) -> Dfsmn:
        clips = self.standard[:: max(len(self.standard) // STANDARD_CLIPS, 1)]
        sample = torch.cat([self.cache.load(example.key, 0)[::4] for example in clips]).float()
        with seeded(self.recipe.seed):
            head = Dfsmn(**head_shape(self.recipe, sample.shape[1]), dropout=self.recipe.dropout)
        head.centre, head.spread = sample.mean(0), 2 * sample.std(0) + 1e-4
        return head

    def _loss(
        self,
        head: Dfsmn,
        states: States,
        batch: list[Example],
        first_labels: Mapping[str, np.ndarray],
        epoch: int,
        random: np.random.Generator,
    ) -> Tensor:
        recipe = self.recipe
        copies = [int(random.integers(copies_of(example, recipe))) for example in batch]
        inputs, frames = states([(e.key, copy) for e, copy in zip(batch, copies, strict=True)])
        # Some channels are silenced for a whole clip.
        masks = F.dropout(inputs.new_ones(len(batch), inputs.shape[1]), recipe.channel_dropout)
        with states.autocast():
            logits, steps = head(head.standardise(inputs) * masks[frames.owner], frames)
        outputs = {"logits": logits.detach(), "steps": steps.detach()}
        phones, labels = [], []
        for example, own in zip(batch, split_outputs(outputs, frames, FRAME_S), strict=True):
            assert own.steps is not None
            said = transcript(example, recipe, own.logits if epoch else None)
            phones.append(said.phones + ANY_BUT * (random.random(len(said.phones)) < said.doubts))
            known = first_labels[example.key]
            if epoch >= (1 - recipe.realigned_share) * recipe.epochs:
                known = said.frame_labels(*align_states(own.steps, said.phones, said.words))
            labels.append(stretched(known, len(own.steps)))
        targets = torch.from_numpy(np.concatenate(labels, dtype=np.int64)).to(steps.device)
        frame_loss = F.nll_loss(steps, targets, ignore_index=MASKED, reduction="sum") / len(targets)
        phone_loss = ctc_loss(logits, frames, phones) / sum(map(len, phones))
        return phone_loss + recipe.frame_weight * frame_loss

    def load(self, device: torch.device) -> "TrainedHead":
        states, weights = (
            States(self.cache, self.recipe.tuned_layers, device),
            load_file(self.weights),
        )
        for name, parameter in states.parameters.items():
            parameter.data.copy_(weights.pop(name))
        head = Dfsmn(**head_shape(self.recipe, len(weights["centre"])))
        head.load_state_dict(weights)
        return TrainedHead(head.to(device).eval(), states)


def copies_of(example: Example, recipe: Recipe) -> int:
    return recipe.learner_copies if example.is_rated else recipe.native_copies


@dataclass(frozen=True)
class TrainedHead:
    head: Dfsmn
    states: States

    @torch.no_grad()
    def frames(self, clips: Sequence[tuple[Example, int]], columns: int = 0) -> list[Frames]:
        """The outputs for the given copies, with so many columns of the standardised states."""
        inputs, frames = self.states([(example.key, copy) for example, copy in clips])
        with self.states.autocast():
            outputs = head_outputs(self.head, lambda own: own[:, :columns])(inputs, frames)
        return split_outputs(outputs, frames, FRAME_S)

    def aligned(
        self,
        corpus: Corpus,
        clips: Sequence[tuple[Example, int]],
        columns: int = 0,
        editor: Editor | None = None,
        guide: "TrainedHead | None" = None,
    ) -> Iterator[pa.Table]:
        """`ALIGNED` rows, as the acoustic stage would give them."""
        for start in range(0, len(clips), RUN_CLIPS):
            own = clips[start : start + RUN_CLIPS]
            rows = corpus.rows.take([example.row for example, _ in own])
            guides = guide.frames(own) if guide else None
            yield align_batch(rows, self.frames(own, columns), Inventory(), editor, guides)

    def tables(
        self, corpus: Corpus, examples: Sequence[Example], guide: "TrainedHead | None" = None
    ) -> dict[str, pa.Table]:
        """A run's tables for the clips as they were recorded, with no scorer."""
        batches = self.aligned(corpus, [(example, 0) for example in examples], guide=guide)
        parts = list(map(ScoreStage(Inventory()), batches))
        return {name: pa.concat_tables(part[name] for part in parts) for name in parts[0]}

"""Trained networks as a folder that `--model` loads."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from gopray.documents import write_document
from gopray.models import spec
from gopray.models.hub import Checkpoint
from gopray.training.examples import describe
from gopray.training.heads import HeadJob, head_shape
from gopray.training.optimising import save_tensors
from gopray.training.scorers import MemberJob, member_shape

CPU = torch.device("cpu")


def save_weights(final: HeadJob, scorers: Sequence[MemberJob], out: Path) -> dict[str, Any]:
    """Returns the settings that loading them needs."""
    recipe, trained = final.recipe, final.load(CPU)
    out.mkdir(exist_ok=True)
    save_tensors(trained.head.state_dict(), out / spec.HEAD_WEIGHTS)
    if trained.states.tuned:
        trained.states.tuned.save(out / spec.TUNED_ENCODER)
    scorer_shape = None
    if scorers:
        weights = {
            f"members.{number}.{name}": tensor
            for number, member in enumerate(scorers)
            for name, tensor in load_file(member.weights).items()
        }
        save_tensors(weights, out / spec.SCORER_WEIGHTS)
        states = weights["members.0.narrow.weight"].shape[1]
        scorer_shape = {"members": len(scorers)} | member_shape(recipe, states)
    return {
        "is_encoder_tuned": bool(recipe.tuned_layers),
        "layers": recipe.layers,
        "head": head_shape(recipe, len(trained.head.centre)),
        "scorer": scorer_shape,
        "heard_margin": recipe.heard_margin,
    }


def save_settings(
    final: HeadJob, encoder: Checkpoint, settings: Mapping[str, Any], out: Path
) -> None:
    """Last, since this file is what makes the folder a model."""
    own = {
        "encoder": asdict(encoder),
        "recipe": asdict(final.recipe),
        "data": describe(final.examples),
    }
    write_document(out / spec.HEAD_SETTINGS, "model", spec.FORMAT_VERSION, {**own, **settings})

"""The three stages for one choice of model and options. Every way of scoring builds them here."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gopray.errors import GoprayError
from gopray.measures import DEFAULT_ALPHA
from gopray.models.spec import ModelSpec, resolve_model
from gopray.substitutions import Simulation
from gopray.text.lexicon import read_lexicon
from gopray.text.reference import Pronouncer

# The stages are imported as they are built, so that neither a job's driver nor its readers pay
# for PyTorch and Numba.
if TYPE_CHECKING:
    import torch

    from gopray.acoustic import AcousticStage
    from gopray.scoring import ScoreStage


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to score. Each field is the `gopray score` option of the same name."""

    model: str | Path | None = None
    align_model: str | Path | None = None
    calibration: str | Path | None = None
    lexicon: str | Path | None = None
    alpha: float = DEFAULT_ALPHA
    batch_seconds: float | None = None
    precision: Literal["auto", "float32"] = "auto"


@dataclass(frozen=True)
class Stages:
    """Checked, and light enough to send to every worker."""

    options: Options
    spec: ModelSpec
    align_spec: ModelSpec | None
    pronouncer: Pronouncer
    simulation: Simulation | None

    @classmethod
    def resolve(cls, options: Options, simulation: Simulation | None = None) -> "Stages":
        if not 0 <= options.alpha <= 1:
            raise GoprayError(f"alpha must be from 0 to 1, not {options.alpha}")
        lexicon = read_lexicon(options.lexicon) if options.lexicon else {}
        spec = resolve_model(options.model, options.calibration)
        align_spec = resolve_model(options.align_model) if options.align_model else None
        align_spec = None if align_spec and align_spec.id == spec.id else align_spec
        return cls(
            options, spec, align_spec, Pronouncer(lexicon, spec.inventory.tokens), simulation
        )

    @property
    def weight_bytes(self) -> int:
        return sum(spec.weight_bytes for spec in (self.spec, self.align_spec) if spec)

    @property
    def local_files(self) -> list[str]:
        """Those of the models that a worker cannot download."""
        return [
            str(own) for spec in (self.spec, self.align_spec) if spec for own in spec.local_files
        ]

    def acoustic(self, device: "torch.device") -> "AcousticStage":
        from gopray.acoustic import AcousticStage
        from gopray.models.runtime import load_model
        from gopray.simulation import edit_phones

        seconds, precision = self.options.batch_seconds, self.options.precision
        load = partial(load_model, device=device, batch_seconds=seconds, precision=precision)
        inventory = self.spec.inventory
        editor = partial(edit_phones, self.simulation, inventory) if self.simulation else None
        guide = load(self.align_spec) if self.align_spec else None
        return AcousticStage(load(self.spec), inventory, guide, editor)

    def score(self) -> "ScoreStage":
        from gopray.models.runtime import load_scorer
        from gopray.scoring import ScoreStage

        scorer, spec, is_simulated = load_scorer(self.spec), self.spec, bool(self.simulation)
        rater = scorer.rate if scorer else None
        return ScoreStage(spec.inventory, rater, spec.calibration, self.options.alpha, is_simulated)

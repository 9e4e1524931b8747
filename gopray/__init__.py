"""Pronunciation scores for every phone in a speech corpus."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gopray.clips import Scorer, check
    from gopray.corpora import open_run, score, score_dataset
    from gopray.errors import GoprayError, Reject
    from gopray.results import Phone, Utterance, Word
    from gopray.stages import Options

__version__ = "0.1.0"
__all__ = [
    "GoprayError",
    "Options",
    "Phone",
    "Reject",
    "Scorer",
    "Utterance",
    "Word",
    "check",
    "open_run",
    "score",
    "score_dataset",
]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, lightest module first, so that the command starts fast."""
    for module in ("errors", "stages", "results", "corpora", "clips") if name in __all__ else ():
        if found := getattr(importlib.import_module(f"gopray.{module}"), name, None):
            return found
    raise AttributeError(f"module 'gopray' has no attribute {name!r}")

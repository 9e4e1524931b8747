"""Load a speech encoder of either family."""

from pathlib import Path
from typing import Any

import torch

from gopray.documents import read_json
from gopray.errors import GoprayError
from gopray.models.precision import wide_floats
from gopray.models.trial import tried_encoder
from gopray.models.wav2vec2 import Wav2Vec2Encoder
from gopray.models.wav2vec2_files import Wav2Vec2Files, can_pack
from gopray.models.whisper import WhisperEncoder

Encoder = WhisperEncoder | Wav2Vec2Encoder

# Seconds of audio in a batch. A processor gains nothing from more than its caches hold.
BATCH_SECONDS = {"cpu": 20, "cuda": 600}
TRAINING_ONLY_WEIGHT = "masked_spec_embed"


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_encoder(folder: Path, depth: int, device: torch.device, dtype: torch.dtype) -> Encoder:
    """The lowest `depth` layers of a Whisper or wav2vec2 checkpoint."""
    if is_whisper(folder):
        return WhisperEncoder(folder, depth, device, dtype)
    if not can_pack(read_json(folder / "config.json")):
        raise GoprayError("a phone head needs a Whisper encoder, or a wav2vec2 without adapters")
    return tried_encoder(Wav2Vec2Files(folder, device, wide_floats(dtype)), depth, dtype)


def is_whisper(folder: Path) -> bool:
    return read_json(folder / "config.json").get("model_type") == "whisper"


def load_pretrained(folder: Path, device: torch.device, dtype: torch.dtype) -> Any:
    """A CTC model of any architecture."""
    # It takes seconds to import, and the packed encoders do without it.
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = transformers.AutoModelForCTC.from_pretrained(
        folder, dtype=wide_floats(dtype), output_loading_info=True, trust_remote_code=False
    )
    # Transformers would fill these with random numbers.
    if missing := [key for key in report["missing_keys"] if TRAINING_ONLY_WEIGHT not in key]:
        raise GoprayError(f"the checkpoint in {folder} lacks weights, such as {min(missing)}")
    return model.to(device).eval().requires_grad_(False)


def load_extractor(folder: Path) -> Any:
    import transformers

    return transformers.AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)

"""The frozen encoder's outputs, kept on disk so that it runs once for each clip."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from gopray.audio import SAMPLE_RATE
from gopray.models.encoders import BATCH_SECONDS, Encoder, load_encoder
from gopray.models.packing import batches_by_length
from gopray.models.precision import training_precision
from gopray.storage import replacing
from gopray.training.augment import augment


def fingerprint(waveform: np.ndarray) -> str:
    return hashlib.blake2b(waveform.tobytes(), digest_size=12).hexdigest()


def variant(waveform: np.ndarray, key: str, copy: int) -> tuple[np.ndarray, float]:
    """A copy of a clip, and its lateness. Copy 0 is the clip itself; later ones are augmented."""
    random = np.random.default_rng([int(key, 16), copy])
    waveform = augment(waveform, random) if copy else waveform
    # Learners' clips are short, and a late place must not come to mean native.
    return waveform, random.random() ** 2 if copy > 1 else 0.0


@dataclass(frozen=True)
class FeatureCache:
    # Its name tells one encoder and set of layers from another.
    folder: Path
    encoder_folder: Path
    layers: Sequence[int]

    def path(self, key: str, copy: int) -> Path:
        return self.folder / f"{key}-{copy}.safetensors"

    def has(self, key: str, copies: int) -> bool:
        return all(self.path(key, copy).exists() for copy in range(copies))

    def load(self, key: str, copy: int) -> Tensor:
        """`[frames, layers * width]`, in bfloat16."""
        return load_file(self.path(key, copy))["states"]

    def waveform_path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def load_waveform(self, key: str) -> np.ndarray:
        return np.asarray(np.load(self.waveform_path(key), allow_pickle=False))

    def add_waveform(self, key: str, waveform: np.ndarray) -> None:
        """For an encoder that is being tuned, whose states cannot be kept."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.waveform_path(key)) as unfinished, unfinished.open("wb") as stream:
            np.save(stream, waveform)

    def load_encoder(self, device: torch.device) -> Encoder:
        dtype = training_precision(device)
        return load_encoder(self.encoder_folder, max(self.layers), device, dtype)

    @torch.no_grad()
    def add(
        self, clips: Sequence[tuple[np.ndarray, int]], encoder: Encoder, device: torch.device
    ) -> None:
        """Encode whichever copies are not there yet, given each waveform's number of copies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        paths, inputs = [], []
        for waveform, copies in clips:
            key = fingerprint(waveform)
            for copy in range(copies):
                if not self.path(key, copy).exists():
                    paths.append(self.path(key, copy))
                    inputs.append(variant(waveform, key, copy))
        budget = BATCH_SECONDS[device.type] * SAMPLE_RATE
        for batch in batches_by_length([len(waveform) for waveform, _ in inputs], budget):
            waveforms, lateness = zip(*(inputs[index] for index in batch), strict=True)
            states, frames = encoder(waveforms, self.layers, lateness)
            own_states = states.bfloat16().cpu().split(frames.lengths)
            for index, own in zip(batch, own_states, strict=True):
                with replacing(paths[index]) as unfinished:
                    save_file({"states": own.clone()}, unfinished)

"""Where a head's inputs come from: the cache, or an encoder that is being tuned with it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gopray.models.packing import Packing
from gopray.models.precision import training_precision
from gopray.models.whisper import WhisperEncoder
from gopray.training.features import FeatureCache, variant


class States:
    def __init__(self, cache: FeatureCache, tuned_layers: int, device: torch.device) -> None:
        self.cache, self.device, self.dtype = cache, device, training_precision(device)
        self.tuned: WhisperEncoder | None = None
        if tuned_layers:
            depth = max(cache.layers)
            self.tuned = WhisperEncoder(
                cache.encoder_folder, depth, device, torch.float32, tuned_layers
            )

    @property
    def parameters(self) -> dict[str, Tensor]:
        weights = self.tuned.weights if self.tuned else {}
        return {name: weight for name, weight in weights.items() if weight.requires_grad}

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __call__(self, clips: Sequence[tuple[str, int]]) -> tuple[Tensor, Packing]:
        """The packed states of the given copies of the clips with the given keys."""
        if self.tuned:
            own = [variant(self.cache.load_waveform(key), key, copy) for key, copy in clips]
            waveforms, lateness = zip(*own, strict=True)
            with self.autocast():
                return self.tuned(waveforms, self.cache.layers, lateness)
        states = [self.cache.load(key, copy) for key, copy in clips]
        frames = Packing([len(own) for own in states], self.device)
        return torch.cat(states).to(self.device, self.dtype), frames

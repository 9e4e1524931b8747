"""Whisper's encoder (Radford et al. 2023), run over packed utterances at their own lengths.

Stock Whisper pads every clip to 30 seconds. The weights are read directly: that leaves the decoder
on disk, and saves the seconds that importing Transformers takes.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from gopray.audio.mel import mel_filters
from gopray.documents import read_json
from gopray.models.block import Block
from gopray.models.convolutions import Convolution
from gopray.models.layers import Dense
from gopray.models.norms import Norm, layer_norm
from gopray.models.packing import Packing, embed_all
from gopray.models.precision import narrow_floats, wide_floats
from gopray.models.waveforms import lay_out, standardise

PREFIX = "model.encoder."
SPECTRUM, MEL_HOP, HOP = 400, 160, 320
# Whisper's features depend on the gain, so each clip is brought to a usual level of speech.
LEVEL, LEAST_VARIANCE = 0.06, 1e-18
DECADES_KEPT = 8
# Frames of zeros after each utterance, which keep the windows and convolutions within it.
GAP = 2
# The spectra of a batch are a multiple of this, since cuFFT plans for each new number.
SPECTRA_STEP = {"cpu": 1, "cuda": 4096}


class WhisperEncoder:
    hop = HOP

    def __init__(
        self, folder: Path, depth: int, device: torch.device, dtype: torch.dtype, tuned: int = 0
    ) -> None:
        """The lowest `depth` layers, of which the highest `tuned` can be trained."""
        self.config = read_json(folder / "config.json") | {"encoder_layers": depth}
        self.device, self.dtype, narrow = device, dtype, narrow_floats(dtype)
        # Kept only for training, which must save them.
        self.weights: dict[str, Tensor] = {}
        with safe_open(folder / "model.safetensors", "pt") as file:

            def read(name: str) -> Tensor:
                kind = narrow if name.startswith("conv") else wide_floats(dtype)
                tensor = file.get_tensor(PREFIX + name).to(device).to(kind)
                if tuned:
                    is_tuned = name[0] == "l" and int(name.split(".")[1]) >= depth - tuned
                    self.weights[PREFIX + name] = tensor.requires_grad_(is_tuned)
                return tensor

            self.first, self.second = (
                Convolution(read(f"conv{number}.weight"), read(f"conv{number}.bias"), number, 1)
                for number in (1, 2)
            )
            self.positions = read("embed_positions.weight")
            self.blocks = [self._block(read, f"layers.{number}.") for number in range(depth)]
        filters = mel_filters(SPECTRUM, self.config["num_mel_bins"])
        self.filters = torch.from_numpy(filters).to(device)
        self.window = torch.hann_window(SPECTRUM, device=device)

    def _block(self, read: Callable[[str], Tensor], layer: str) -> Block:
        def pair(name: str) -> tuple[Tensor, Tensor]:
            weight = read(f"{layer}{name}.weight")
            is_key = name.endswith("k_proj")
            return weight, weight.new_zeros(len(weight)) if is_key else read(f"{layer}{name}.bias")

        def norm(name: str) -> Norm:
            return layer_norm(*pair(name), self.dtype)

        dense = partial(Dense, dtype=self.dtype)
        return Block(
            heads=self.config["encoder_attention_heads"],
            norm_first=True,
            attention_dtype=narrow_floats(self.dtype),
            attention_norm=norm("self_attn_layer_norm"),
            query_key_value=dense(*(pair(f"self_attn.{letter}_proj") for letter in "qkv")),
            merge=dense(pair("self_attn.out_proj")),
            feed_forward_norm=norm("final_layer_norm"),
            expand=dense(pair("fc1"), with_gelu=True),
            contract=dense(pair("fc2")),
        )

    def __call__(
        self,
        waveforms: Sequence[np.ndarray],
        layers: Sequence[int],
        lateness: Sequence[float] | None = None,
    ) -> tuple[Tensor, Packing]:
        """The packed outputs of the given layers, counted from 1, side by side.

        `lateness` puts a clip, from 0 to 1, that far into Whisper's 30 seconds.
        """
        hidden, frames = embed_all(self._embed, waveforms, self.dtype)
        places = frames.position
        if lateness is not None:
            room = len(self.positions) - frames.counts
            places = (
                places + (torch.tensor(lateness, device=self.device) * room).long()[frames.owner]
            )
        hidden = hidden + self.positions[places]
        outputs = {}
        for number, block in enumerate(self.blocks, start=1):
            hidden = block(hidden, frames)
            if number in layers:
                outputs[number] = hidden
        return torch.cat([outputs[number] for number in layers], dim=1), frames

    def _embed(self, waveforms: Sequence[np.ndarray]) -> tuple[Tensor, Packing]:
        frames = Packing([len(waveform) // HOP for waveform in waveforms], self.device)
        spaced = Packing([2 * (length + GAP) for length in frames.lengths], self.device)
        is_inside = (spaced.position < 2 * frames.counts[spaced.owner])[:, None]
        features = self._log_mel(waveforms, spaced, is_inside)
        hidden = F.gelu(self.second(F.gelu(self.first(features * is_inside)) * is_inside))
        rows = torch.arange(len(frames.owner), device=self.device) + GAP * frames.owner
        return hidden[rows], frames

    def _log_mel(
        self, waveforms: Sequence[np.ndarray], spaced: Packing, is_inside: Tensor
    ) -> Tensor:
        samples, lengths = lay_out(waveforms, spaced, MEL_HOP), [len(own) for own in waveforms]
        standardise(samples, lengths, spaced, LEAST_VARIANCE).mul_(LEVEL)
        spare = -len(samples) % SPECTRA_STEP[self.device.type]
        margins = SPECTRUM // 2, SPECTRUM // 2 + (spare - 1) * MEL_HOP
        windows = F.pad(samples.flatten(), margins).unfold(0, SPECTRUM, MEL_HOP)
        spectra = torch.fft.rfft(windows * self.window)[: len(samples)]
        power = spectra.real.square() + spectra.imag.square()
        logs = (power @ self.filters).clamp_min(1e-10).log10()
        loudest = logs.new_full((len(waveforms),), -10.0)
        own_peaks = logs.amax(dim=1).where(is_inside[:, 0], -10.0)
        loudest.scatter_reduce_(0, spaced.owner, own_peaks, "amax")
        return (logs.maximum(loudest[spaced.owner, None] - DECADES_KEPT) + 4) / 4

    def save(self, folder: Path) -> None:
        """An encoder that was loaded for training, as a folder that this class loads."""
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config, indent=2))
        weights = {name: tensor.detach().cpu() for name, tensor in self.weights.items()}
        (folder / "model.safetensors").write_bytes(save(weights))

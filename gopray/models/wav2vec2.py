"""The wav2vec2 encoder (Baevski et al. 2020), run over packed utterances.

Stock wav2vec2-base normalises its first convolution over the whole padded input, so a clip's
logits depend on its batch. Here each utterance gets the result that it would get alone.
"""

import math
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.block import Block
from gopray.models.convolutions import Convolution
from gopray.models.gpu import has_kernels, upload
from gopray.models.layers import Dense
from gopray.models.norms import EPSILON, Norm, layer_norm, norm_and_gelu
from gopray.models.packing import Packing, embed_all
from gopray.models.precision import narrow_floats, training_precision
from gopray.models.transforms import Fourier, Winograd
from gopray.models.wav2vec2_files import Wav2Vec2Files
from gopray.models.waveforms import lay_out, standardise

# The first convolution's output is 64 times longer than the last one's. Chunks of this many
# output frames keep it in the processor's cache, or within a gigabyte on a GPU.
CHUNK_FRAMES = {"cpu": 64, "cuda": 8192}
# The last chunk is a multiple of this, since each new length is compiled.
CHUNK_STEP = 8
WAVEFORM_EPSILON = 1e-7
LONG_FILTER = 64


class FrontEnd:
    """The convolutions from waveforms to frames."""

    def __init__(self, files: Wav2Vec2Files, dtype: torch.dtype) -> None:
        self.normalize, self.device, self.dtype = files.normalize, files.device, files.dtype
        self.kernels, self.strides = files.config["conv_kernel"], files.config["conv_stride"]
        self.hop: int = math.prod(self.strides)
        layers = [f"feature_extractor.conv_layers.{n}" for n in range(len(self.strides))]
        weights = [files[f"{layer}.conv.weight"] for layer in layers]
        biases = [
            files[f"{layer}.conv.bias"] if files.config["conv_bias"] else None for layer in layers
        ]
        bias = weights[0].new_zeros(len(weights[0])) if biases[0] is None else biases[0]
        # The bias is the weight of a constant 1 that follows each window of samples.
        self.first_weight = torch.cat([weights[0][:, 0].T, bias[None]])
        self.convolutions = [
            _convolution(dtype, weights[n], biases[n], self.strides[n])
            for n in range(1, len(layers))
        ]
        first_norm = files.pair(f"{layers[0]}.layer_norm")
        is_grouped = files.config["feat_extract_norm"] == "group"
        self.group_norm = first_norm if is_grouped else None
        self.first_layer_norm = None if is_grouped else (*first_norm, EPSILON)
        self.activations: list[Norm] = [F.gelu] * len(layers)
        if not is_grouped:
            norms = (files.pair(f"{layer}.layer_norm") for layer in layers)
            self.activations = [norm_and_gelu(*norm, dtype) for norm in norms]
        # The hops after its own that a frame also needs.
        self.overlap = next(n for n in count(1) if self.frame_count((n + 1) * self.hop))

    def frame_count(self, samples: int) -> int:
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            samples = max((samples - kernel) // stride + 1, 0)
        return samples

    def __call__(self, waveforms: Sequence[np.ndarray]) -> tuple[Tensor, Packing]:
        # Each waveform fills whole hops, so its frames fall on the same samples as when alone.
        hops = Packing([-(-len(waveform) // self.hop) for waveform in waveforms], self.device)
        windows = self._windows(waveforms, hops)
        weights = self._first_weights(windows, [len(waveform) for waveform in waveforms], hops)
        owner = F.pad(hops.owner, (0, len(windows) - len(hops.owner)))
        size = CHUNK_FRAMES[self.device.type]
        chunks = []
        for start in range(0, len(hops.owner), size):
            span = slice(start, start + size + self.overlap)
            hidden = self._first_layer(windows[span], weights, owner[span])
            for convolution, activate in zip(self.convolutions, self.activations[1:], strict=True):
                hidden = activate(convolution(hidden))
            chunks.append(hidden[:size])
        frames = Packing([self.frame_count(len(waveform)) for waveform in waveforms], self.device)
        return torch.cat(chunks)[frames.rows_within(hops)].to(self.dtype), frames

    def _windows(self, waveforms: Sequence[np.ndarray], hops: Packing) -> Tensor:
        """The first convolution's inputs, as `[hops, windows per hop, kernel + 1]`."""
        kernel, stride = self.kernels[0], self.strides[0]
        total = -(-len(hops.owner) // CHUNK_STEP) * CHUNK_STEP + self.overlap
        samples = lay_out(waveforms, hops, self.hop)
        if self.normalize:
            standardise(samples, [len(own) for own in waveforms], hops, WAVEFORM_EPSILON)
        rest = (total - len(samples)) * self.hop + kernel - stride
        windows = F.pad(samples.flatten(), (0, rest)).unfold(0, kernel, stride)
        return F.pad(windows, (0, 1), value=1.0).unflatten(0, (-1, self.hop // stride))

    def _first_layer(self, windows: Tensor, weights: Tensor, owners: Tensor) -> Tensor:
        if has_kernels(weights):
            from gopray.models import gpu_kernels

            return gpu_kernels.first_layer(windows, weights, owners, self.first_layer_norm)
        return self.activations[0](torch.bmm(windows.to(self.dtype), weights[owners]).flatten(0, 1))

    def _first_weights(self, windows: Tensor, samples: list[int], hops: Packing) -> Tensor:
        """The first convolution for each utterance, with its group norm folded in.

        A channel is linear in the window, so its mean and variance over the utterance follow
        from the windows' moments, and the long activation is never read twice.
        """
        if self.group_norm is None:
            return self.first_weight.expand(len(samples), -1, -1)
        kernel, stride = self.kernels[0], self.strides[0]
        counts = (upload(samples, self.device) - kernel) // stride + 1
        per_hop = windows.shape[1]
        index = hops.position[:, None] * per_hop + torch.arange(per_hop, device=self.device)
        own = windows[: len(index)].double() * (index < counts[hops.owner, None])[:, :, None]
        moments = own.new_zeros(len(samples), kernel + 1, kernel + 1)
        moments.index_add_(0, hops.owner, own.mT @ own).div_(counts[:, None, None])
        weight = self.first_weight.double()
        products = moments @ weight
        mean = products[:, -1]
        variance = (products * weight).sum(1) - mean.square()
        scale = self.group_norm[0] * torch.rsqrt(variance + EPSILON)
        folded = weight * scale[:, None]
        folded[:, -1] += self.group_norm[1] - mean * scale
        return folded.to(self.dtype)


def _convolution(
    dtype: torch.dtype, weight: Tensor, bias: Tensor | None, stride: int, groups: int = 1
) -> Callable[[Tensor], Tensor]:
    weight, taps = weight.to(narrow_floats(dtype)), weight.shape[2]
    bias = weight.new_zeros(len(weight)) if bias is None else bias.to(weight.dtype)
    # The transforms multiply in MKL, which is slow on the AMD chips that have bfloat16.
    if weight.is_cpu and weight.dtype == training_precision(weight.device) == torch.float32:
        if (taps, stride, groups) == (3, 2, 1):
            return Winograd(weight, bias)
        if (taps, stride, groups) == (2, 2, 1):
            dense = Dense((weight.mT.flatten(1), bias))
            return lambda frames: dense(frames.unfold(0, 2, 2).mT.flatten(1))
        if taps >= LONG_FILTER and stride == 1:
            return Fourier(weight, bias, groups)
    return Convolution(weight, bias, stride, 0, groups)


class Wav2Vec2Encoder:
    """The lowest `depth` layers. In int8, its first clip is what its integers are fitted to."""

    def __init__(
        self, files: Wav2Vec2Files, depth: int, dtype: torch.dtype, is_used_once: bool = False
    ) -> None:
        self.front_end, config = FrontEnd(files, dtype), files.config
        self.hop, self.device, self.dtype = self.front_end.hop, files.device, dtype

        def norm(name: str) -> Norm:
            return layer_norm(*files.pair(name), dtype, config["layer_norm_eps"])

        def dense(*names: str, with_gelu: bool = False) -> Dense:
            how = {"with_gelu": with_gelu, "is_fitted": True, "is_used_once": is_used_once}
            return Dense(*map(files.pair, names), dtype=dtype, **how)

        self.projection_norm = norm("feature_projection.layer_norm")
        self.projection = Dense(files.pair("feature_projection.projection"))
        weight, bias = files.normalised("encoder.pos_conv_embed.conv")
        groups = config["num_conv_pos_embedding_groups"]
        self.positions = _convolution(dtype, weight, bias, 1, groups)
        self.reach = weight.shape[2] // 2
        self.norm = norm("encoder.layer_norm")
        self.norm_first: bool = config["do_stable_layer_norm"]
        self.blocks = [
            Block(
                heads=config["num_attention_heads"],
                norm_first=self.norm_first,
                attention_dtype=narrow_floats(dtype),
                attention_norm=norm(f"{layer}.layer_norm"),
                query_key_value=dense(*(f"{layer}.attention.{letter}_proj" for letter in "qkv")),
                merge=dense(f"{layer}.attention.out_proj"),
                feed_forward_norm=norm(f"{layer}.final_layer_norm"),
                expand=dense(f"{layer}.feed_forward.intermediate_dense", with_gelu=True),
                contract=dense(f"{layer}.feed_forward.output_dense"),
            )
            for layer in (f"encoder.layers.{number}" for number in range(depth))
        ]

    @torch.no_grad()
    def __call__(
        self,
        waveforms: Sequence[np.ndarray],
        layers: Sequence[int],
        lateness: Sequence[float] | None = None,
    ) -> tuple[Tensor, Packing]:
        """As `WhisperEncoder`. Positions are relative here, so lateness changes nothing."""
        hidden, frames = embed_all(self._embed, waveforms, self.dtype)
        outputs = {}
        for number, block in enumerate(self.blocks, start=1):
            hidden = block(hidden, frames)
            if number in layers:
                outputs[number] = self.norm(hidden) if self.norm_first else hidden
        return torch.cat([outputs[number] for number in layers], dim=1), frames

    def _embed(self, waveforms: Sequence[np.ndarray]) -> tuple[Tensor, Packing]:
        hidden, frames = self.front_end(waveforms)
        hidden = self.projection(self.projection_norm(hidden))
        spaced, rows = frames.spread(hidden, gap=self.reach)
        # Left to pad it, oneDNN would compile a loop for each frame near an edge.
        padded = F.pad(spaced, (0, 0, self.reach, self.reach))
        hidden = hidden + F.gelu(self.positions(padded)[rows])
        return hidden if self.norm_first else self.norm(hidden), frames

"""A Transformers wav2vec2 encoder, run over packed utterances.

Stock wav2vec2-base normalises its first convolution over the whole padded input, so a clip's
logits depend on its batch. Here each utterance gets the result that it would get alone.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.block import Block
from gopray.models.convolutions import Convolution, norm_and_gelu
from gopray.models.layers import Dense
from gopray.models.packing import Packing
from gopray.models.precision import narrow_floats

# The first convolution's output is 64 times longer than the last one's. Chunks of this many
# output frames keep it in the processor's cache, or within a gigabyte on a GPU.
CHUNK_FRAMES = {"cpu": 32, "cuda": 8192}
WAVEFORM_EPSILON = 1e-7


def can_pack(config: Any) -> bool:
    """Whether `Wav2Vec2Encoder` covers this Transformers configuration."""
    return bool(
        config.model_type == "wav2vec2"
        and not config.add_adapter
        and config.adapter_attn_dim is None
        and config.hidden_act == config.feat_extract_activation == "gelu"
    )


class FrontEnd:
    """The convolutions from waveforms to frames."""

    def __init__(self, model: Any, normalize: bool, dtype: torch.dtype) -> None:
        self.config = model.config
        self.normalize = normalize
        self.device, self.dtype = model.device, model.dtype
        self.hop: int = math.prod(self.config.conv_stride)
        layers = model.feature_extractor.conv_layers
        first = layers[0].conv
        bias = first.weight.new_zeros(first.out_channels) if first.bias is None else first.bias
        # The bias is the weight of a constant 1 that follows each window of samples.
        self.first_weight = torch.cat([first.weight[:, 0].T, bias[None]]).detach()
        self.convolutions = [_convolution(layer.conv, dtype) for layer in layers[1:]]
        grouped = self.config.feat_extract_norm == "group"
        self.group_norm = layers[0].layer_norm if grouped else None
        norms = (torch.nn.Identity() if grouped else layer.layer_norm for layer in layers)
        self.activations = [norm_and_gelu(norm, narrow_floats(dtype)) for norm in norms]

    def frame_count(self, samples: int) -> int:
        for kernel, stride in zip(self.config.conv_kernel, self.config.conv_stride, strict=True):
            samples = max((samples - kernel) // stride + 1, 0)
        return samples

    def __call__(self, waveforms: Sequence[np.ndarray]) -> tuple[Tensor, Packing]:
        # Each waveform fills whole hops, so its frames fall on the same samples as when alone.
        hops = Packing([-(-len(waveform) // self.hop) for waveform in waveforms], self.device)
        windows = self._windows(waveforms, hops)
        weights = self._first_weights(windows, [len(waveform) for waveform in waveforms], hops)
        owner = F.pad(hops.owner, (0, len(windows) - len(hops.owner)))
        size, overlap = CHUNK_FRAMES[self.device.type], len(windows) - len(hops.owner)
        chunks = []
        for start in range(0, len(hops.owner), size):
            span = slice(start, start + size + overlap)
            hidden = torch.bmm(windows[span].to(self.dtype), weights[owner[span]]).flatten(0, 1)
            hidden = self.activations[0](hidden)
            for convolution, activate in zip(self.convolutions, self.activations[1:], strict=True):
                hidden = activate(convolution(hidden))
            chunks.append(hidden[:size])
        frames = Packing([self.frame_count(len(waveform)) for waveform in waveforms], self.device)
        return torch.cat(chunks)[frames.rows_within(hops)].to(self.dtype), frames

    def _windows(self, waveforms: Sequence[np.ndarray], hops: Packing) -> Tensor:
        """The first convolution's inputs, as `[hops, windows per hop, kernel + 1]`."""
        kernel, stride = self.config.conv_kernel[0], self.config.conv_stride[0]
        overlap = 1
        while not self.frame_count((overlap + 1) * self.hop):
            overlap += 1
        samples = np.zeros((len(hops.owner) + overlap) * self.hop + kernel - stride, np.float32)
        start = 0
        for waveform, length in zip(waveforms, hops.lengths, strict=True):
            own = samples[start : start + len(waveform)]
            own[:] = waveform
            if self.normalize:
                own -= own.mean()
                own /= np.sqrt(own.var() + WAVEFORM_EPSILON)
            start += length * self.hop
        windows = torch.from_numpy(samples).to(self.device).unfold(0, kernel, stride)
        return F.pad(windows, (0, 1), value=1.0).unflatten(0, (-1, self.hop // stride))

    def _first_weights(self, windows: Tensor, samples: list[int], hops: Packing) -> Tensor:
        """The first convolution for each utterance, with its group norm folded in.

        A channel is linear in the window, so its mean and variance over the utterance follow
        from the windows' moments, and the long activation is never read twice.
        """
        if self.group_norm is None:
            return self.first_weight.expand(len(samples), -1, -1)
        kernel, stride = self.config.conv_kernel[0], self.config.conv_stride[0]
        counts = (torch.tensor(samples, device=self.device) - kernel) // stride + 1
        per_hop = windows.shape[1]
        index = hops.position[:, None] * per_hop + torch.arange(per_hop, device=self.device)
        own = windows[: len(index)].double() * (index < counts[hops.owner, None])[:, :, None]
        moments = own.new_zeros(len(samples), kernel + 1, kernel + 1)
        moments.index_add_(0, hops.owner, own.mT @ own).div_(counts[:, None, None])
        weight = self.first_weight.double()
        products = moments @ weight
        mean = products[:, -1]
        variance = (products * weight).sum(1) - mean.square()
        scale = self.group_norm.weight * torch.rsqrt(variance + self.group_norm.eps)
        folded = weight * scale[:, None]
        folded[:, -1] += self.group_norm.bias - mean * scale
        return folded.to(self.dtype)


def _block(layer: Any, norm_first: bool, dtype: torch.dtype) -> Block:
    attention, feed_forward = layer.attention, layer.feed_forward
    return Block(
        heads=attention.num_heads,
        norm_first=norm_first,
        attention_dtype=narrow_floats(dtype),
        attention_norm=layer.layer_norm,
        query_key_value=_dense(dtype, attention.q_proj, attention.k_proj, attention.v_proj),
        merge=_dense(dtype, attention.out_proj),
        feed_forward_norm=layer.final_layer_norm,
        expand=_dense(dtype, feed_forward.intermediate_dense, with_gelu=True),
        contract=_dense(dtype, feed_forward.output_dense),
    )


def _dense(dtype: torch.dtype | None, *layers: Any, with_gelu: bool = False) -> Dense:
    return Dense(
        *((layer.weight, layer.bias) for layer in layers),
        dtype=dtype,
        with_gelu=with_gelu,
        is_fitted=True,
    )


def _convolution(layer: Any, dtype: torch.dtype) -> Convolution:
    weight = layer.weight.detach().to(narrow_floats(dtype))
    bias = None if layer.bias is None else layer.bias.to(weight.dtype)
    return Convolution(weight, bias, layer.stride[0], layer.padding[0], layer.groups)


class Wav2Vec2Encoder:
    """From the weights of a `Wav2Vec2Model` that is on its device, in wide floats.

    In int8, its first clip is what its integers are fitted to.
    """

    def __init__(self, model: Any, normalize: bool, dtype: torch.dtype) -> None:
        self.front_end = FrontEnd(model, normalize, dtype)
        self.hop, self.dtype = self.front_end.hop, dtype
        self.projection_norm = model.feature_projection.layer_norm
        self.projection = _dense(None, model.feature_projection.projection)
        self.positions = _convolution(model.encoder.pos_conv_embed.conv, dtype)
        self.norm = model.encoder.layer_norm
        self.norm_first: bool = model.config.do_stable_layer_norm
        self.blocks = [_block(layer, self.norm_first, dtype) for layer in model.encoder.layers]

    @torch.no_grad()
    def __call__(
        self,
        waveforms: Sequence[np.ndarray],
        layers: Sequence[int],
        lateness: Sequence[float] | None = None,
    ) -> tuple[Tensor, Packing]:
        """As `WhisperEncoder`. Positions are relative here, so lateness changes nothing."""
        hidden, frames = self.front_end(waveforms)
        hidden = self.projection(self.projection_norm(hidden))
        spaced, rows = frames.spread(hidden, gap=self.positions.padding)
        hidden = hidden + F.gelu(self.positions(spaced)[rows])
        if not self.norm_first:
            hidden = self.norm(hidden)
        outputs = {}
        for number, block in enumerate(self.blocks, start=1):
            hidden = block(hidden, frames)
            if number in layers:
                outputs[number] = self.norm(hidden) if self.norm_first else hidden
        return torch.cat([outputs[number] for number in layers], dim=1), frames

"""Convolutions over `[frames, channels]` tensors, in the layout that runs fastest."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gopray.models.kernels import F32, from_bfloat16, gelu, kernel, to_bfloat16

TYPICAL_FRAMES = 512


def _image(frames: Tensor) -> Tensor:
    return frames[None, None].permute(0, 3, 1, 2)


def convolve(
    frames: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int = 1,
    padding: int = 0,
    groups: int = 1,
) -> Tensor:
    """A convolution over time, as a channels-last 2-D one so that nothing is transposed."""
    output = F.conv2d(_image(frames), weight, bias, (1, stride), (0, padding), groups=groups)
    return output[0, :, 0].T


class Convolution:
    def __init__(
        self, weight: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int = 1
    ) -> None:
        self.weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.bias, self.stride, self.padding, self.groups = bias, stride, padding, groups
        self.shape = (0, padding), (1, stride), (1, 1), groups
        if weight.is_cpu and weight.dtype == torch.bfloat16:
            # Otherwise oneDNN rearranges the weight for every clip.
            typical = [1, weight.shape[1] * groups, 1, TYPICAL_FRAMES]
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(
                self.weight, *self.shape, typical
            )

    def __call__(self, frames: Tensor) -> Tensor:
        frames = frames.to(self.weight.dtype)
        if self.weight.is_mkldnn:
            inputs = _image(frames), self.weight, self.bias, *self.shape
            return torch.ops.mkldnn._convolution_pointwise(*inputs, "none", [], "")[0, :, 0].T
        return convolve(frames, self.weight, self.bias, self.stride, self.padding, self.groups)


def norm_and_gelu(norm: nn.Module, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Between convolutions. In bfloat16 on a CPU it is one pass, since their outputs are long."""
    if not (isinstance(norm, nn.LayerNorm) and norm.weight.is_cpu and dtype == torch.bfloat16):
        return lambda frames: F.gelu(norm(frames))
    weight, bias = norm.weight.float().numpy(), norm.bias.float().numpy()

    def fused(frames: Tensor) -> Tensor:
        bits = frames.bfloat16().contiguous().view(torch.int16)
        _norm_and_gelu(bits.numpy(), weight, bias, norm.eps)
        return bits.view(torch.bfloat16)

    return fused


@kernel
def _norm_and_gelu(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, epsilon: float) -> None:
    width = len(weight)
    for number in range(len(rows)):
        row, total, squares = rows[number], F32(0), F32(0)
        for channel in range(width):
            total += from_bfloat16(row[channel])
        mean = total / F32(width)
        for channel in range(width):
            squares += (from_bfloat16(row[channel]) - mean) * (from_bfloat16(row[channel]) - mean)
        scale = F32(1 / np.sqrt(squares / width + epsilon))
        for channel in range(width):
            normal = (from_bfloat16(row[channel]) - mean) * scale
            row[channel] = to_bfloat16(gelu(normal * weight[channel] + bias[channel]))

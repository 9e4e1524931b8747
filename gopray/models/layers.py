"""Layers over `[frames, channels]` tensors, in the layouts that run fastest."""

import torch
import torch.nn.functional as F
from torch import Tensor


class Dense:
    """Linear layers that share an input, as one matrix product. Each is a weight and a bias."""

    def __init__(self, *layers: tuple[Tensor, Tensor]) -> None:
        self.trained = layers if layers[0][0].requires_grad else ()
        if self.trained:
            return
        self.weight, self.bias = map(torch.cat, zip(*layers, strict=True))
        # PyTorch sends float32 to MKL, which has under half of oneDNN's speed on some AMD chips.
        is_plain = self.weight.is_cpu and self.weight.dtype == torch.float32
        if is_plain and torch.backends.mkldnn.is_available():
            self.weight, self.bias = self.weight.to_mkldnn(), self.bias.to_mkldnn()

    def __call__(self, frames: Tensor) -> Tensor:
        if self.trained:
            return F.linear(frames, *map(torch.cat, zip(*self.trained, strict=True)))
        if self.weight.is_mkldnn:
            return F.linear(frames.to_mkldnn(), self.weight, self.bias).to_dense()
        return F.linear(frames, self.weight, self.bias)


def convolve(
    frames: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int = 1,
    padding: int = 0,
    groups: int = 1,
) -> Tensor:
    """A convolution over time, as a channels-last 2-D one so that nothing is transposed."""
    image = frames[None, None].permute(0, 3, 1, 2)
    output = F.conv2d(image, weight, bias, (1, stride), (0, padding), groups=groups)
    return output[0, :, 0].T


class Convolution:
    def __init__(
        self, weight: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int = 1
    ) -> None:
        self.weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.bias, self.stride, self.padding, self.groups = bias, stride, padding, groups

    def __call__(self, frames: Tensor) -> Tensor:
        return convolve(frames, self.weight, self.bias, self.stride, self.padding, self.groups)

"""Convolutions over `[frames, channels]` tensors, in the layout that runs fastest."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.gpu import has_kernels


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
    if frames.is_cuda and groups == frames.shape[1]:
        # Channels first, PyTorch has its own kernel. cuDNN would plan for each new length.
        image = image.contiguous()
    output = F.conv2d(image, weight, bias, (1, stride), (0, padding), groups=groups)
    return output[0, :, 0].T


class Convolution:
    """Not packed ahead for oneDNN, whose layout depends on the length and is slow to change."""

    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int, padding: int, groups: int = 1
    ) -> None:
        self.weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.bias, self.stride, self.padding, self.groups = bias, stride, padding, groups

    def __call__(self, frames: Tensor) -> Tensor:
        frames = frames.to(self.weight.dtype)
        how = self.weight, self.bias, self.stride, self.padding, self.groups
        if has_kernels(frames):
            from gopray.models import gpu_kernels

            return gpu_kernels.convolve(frames, *how)
        return convolve(frames, *how)

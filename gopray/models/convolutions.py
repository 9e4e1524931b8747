"""Convolutions over `[frames, channels]` tensors, in the layout that runs fastest."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.backends import mkldnn

from gopray.models.gpu import has_kernels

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
    image = _image(frames)
    if frames.is_cuda and groups == frames.shape[1]:
        # Channels first, PyTorch has its own kernel. cuDNN would plan for each new length.
        image = image.contiguous()
    output = F.conv2d(image, weight, bias, (1, stride), (0, padding), groups=groups)
    return output[0, :, 0].T


class Convolution:
    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int, padding: int, groups: int = 1
    ) -> None:
        self.weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.bias, self.stride, self.padding, self.groups = bias, stride, padding, groups
        self.shape = (0, padding), (1, stride), (1, 1), groups
        if weight.is_cpu and weight.dtype != torch.float16 and mkldnn.is_available():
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
        how = self.weight, self.bias, self.stride, self.padding, self.groups
        if has_kernels(frames):
            from gopray.models import gpu_kernels

            return gpu_kernels.convolve(frames, *how)
        return convolve(frames, *how)

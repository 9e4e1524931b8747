"""Layers over `[frames, channels]` tensors, in the layouts that run fastest."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import mkldnn

from gopray.models.integers import IntegerProduct

TYPICAL_FRAMES = 512


class Dense:
    """Linear layers that share an input, as one matrix product. Each is a weight and a bias."""

    def __init__(
        self,
        *layers: tuple[Tensor, Tensor],
        dtype: torch.dtype | None = None,
        with_gelu: bool = False,
    ) -> None:
        def joined() -> Iterator[Tensor]:
            return (torch.cat(own) if len(own) > 1 else own[0] for own in zip(*layers, strict=True))

        self.product: Callable[[Tensor], Tensor]
        self.is_gelu_left = with_gelu
        weight, bias = joined()
        if layers[0][0].requires_grad:
            self.product = lambda frames: F.linear(frames, *joined())
        elif dtype == torch.int8 and weight.shape[1] % 4 == 0:
            self.product, self.is_gelu_left = IntegerProduct(weight, bias, with_gelu), False
        # PyTorch sends float32 to MKL, which has under half of oneDNN's speed on some AMD chips.
        elif weight.is_cpu and weight.dtype == torch.float32 and mkldnn.is_available():
            packed = torch.ops.mkldnn._reorder_linear_weight(weight)
            linear = torch.ops.mkldnn._linear_pointwise
            self.product = lambda frames: linear(frames.float(), packed, bias, "none", [], "")
        else:
            self.product = lambda frames: F.linear(frames, weight, bias)

    def __call__(self, frames: Tensor) -> Tensor:
        return F.gelu(self.product(frames)) if self.is_gelu_left else self.product(frames)


def speed_up(network: nn.Module, dtype: torch.dtype | None = None) -> None:
    """Run a frozen network's linear layers as `Dense` ones."""
    for layer in network.requires_grad_(False).modules():
        if isinstance(layer, nn.Linear):
            bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias
            layer.forward = Dense((layer.weight, bias), dtype=dtype)  # type: ignore[assignment]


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

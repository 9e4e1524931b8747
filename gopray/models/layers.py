"""Dense layers over `[frames, channels]` tensors, in the form that runs fastest."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import mkldnn

from gopray.models.integers import FittedProduct, IntegerProduct


class Dense:
    """Linear layers that share an input, as one matrix product. Each is a weight and a bias."""

    def __init__(
        self,
        *layers: tuple[Tensor, Tensor],
        dtype: torch.dtype | None = None,
        with_gelu: bool = False,
        is_fitted: bool = False,
    ) -> None:
        def joined() -> Iterator[Tensor]:
            return (torch.cat(own) if len(own) > 1 else own[0] for own in zip(*layers, strict=True))

        self.product: Callable[[Tensor], Tensor]
        self.is_gelu_left = with_gelu
        weight, bias = joined()
        if layers[0][0].requires_grad:
            self.product = lambda frames: F.linear(frames, *joined())
        elif dtype == torch.int8 and weight.shape[1] % 4 == 0:
            kind = FittedProduct if is_fitted else IntegerProduct
            self.product, self.is_gelu_left = kind(weight, bias, with_gelu), False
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

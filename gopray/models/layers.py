"""Dense layers over `[frames, channels]` tensors, in the form that runs fastest."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import mkldnn

from gopray.models.integers import FittedProduct, IntegerProduct, float_product
from gopray.models.short_sums import BLOCK


class Dense:
    """Linear layers that share an input, as one matrix product. Each is a weight and a bias."""

    def __init__(
        self,
        *layers: tuple[Tensor, Tensor],
        dtype: torch.dtype | None = None,
        with_gelu: bool = False,
        is_fitted: bool = False,
        is_used_once: bool = False,
    ) -> None:
        def joined() -> Iterator[Tensor]:
            return (torch.cat(own) if len(own) > 1 else own[0] for own in zip(*layers, strict=True))

        self.product: Callable[[Tensor], Tensor]
        self.is_gelu_left, first = with_gelu, layers[0][0]
        if first.requires_grad:
            self.product = lambda frames: F.linear(frames, *joined())
        elif dtype == torch.int8 and first.shape[1] % BLOCK == 0:
            self.is_gelu_left = False
            if is_fitted:
                self.product = FittedProduct(joined, with_gelu)
            else:
                weight, bias = joined()
                self.product = IntegerProduct(weight, bias, with_gelu)
        elif with_gelu and first.is_cuda and first.dtype == torch.float16:
            # cuBLAS applies it before it writes the product.
            (weight, bias), self.is_gelu_left = joined(), False
            self.product = lambda rows: torch._addmm_activation(bias, rows, weight.T, use_gelu=True)
        elif is_used_once:
            self.product = lambda frames: float_product(frames, *joined())
        elif first.is_cpu and first.dtype == torch.float32 and mkldnn.is_available():
            weight, bias = joined()
            packed = torch.ops.mkldnn._reorder_linear_weight(weight)
            self.product = lambda frames: float_product(frames, packed, bias)
        else:
            weight, bias = joined()
            self.product = lambda frames: F.linear(frames, weight, bias)

    def __call__(self, frames: Tensor) -> Tensor:
        return F.gelu(self.product(frames)) if self.is_gelu_left else self.product(frames)


def speed_up(network: nn.Module, dtype: torch.dtype | None = None) -> None:
    """Run a frozen network's linear layers as `Dense` ones."""
    for layer in network.requires_grad_(False).modules():
        if isinstance(layer, nn.Linear):
            bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias
            layer.forward = Dense((layer.weight, bias), dtype=dtype)  # type: ignore[assignment]

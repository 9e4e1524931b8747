"""Layer norms over `[frames, channels]` tensors, in the form that runs fastest."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gopray.models.gpu import has_kernels
from gopray.models.kernels import F32, from_bfloat16, gelu, inline, kernel, to_bfloat16
from gopray.models.precision import narrow_floats

Norm = Callable[[Tensor], Tensor]
EPSILON = 1e-5


def layer_norm(weight: Tensor, bias: Tensor, dtype: torch.dtype, epsilon: float = EPSILON) -> Norm:
    """`dtype` is the encoder's. Beside integer products, even the norms count."""
    if has_kernels(weight):
        return _on_gpu(weight, bias, epsilon, with_gelu=False)
    if dtype != torch.int8:
        return lambda frames: F.layer_norm(frames, weight.shape, weight, bias, epsilon)
    return _on_cpu(weight, bias, epsilon, with_gelu=False)


def norm_and_gelu(weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Norm:
    """Between convolutions. Where it can be, it is one pass, since their outputs are long."""
    if has_kernels(weight):
        return _on_gpu(weight, bias, EPSILON, with_gelu=True)
    if not (weight.is_cpu and narrow_floats(dtype) == torch.bfloat16):
        if dtype == torch.int8:
            return _on_cpu(weight, bias, EPSILON, with_gelu=True)
        norm = layer_norm(weight, bias, dtype)
        return lambda frames: F.gelu(norm(frames))
    own = weight.float().numpy(), bias.float().numpy()

    def fused(frames: Tensor) -> Tensor:
        bits = frames.bfloat16().contiguous().view(torch.int16)
        _norm_and_gelu(bits.numpy(), *own)
        return bits.view(torch.bfloat16)

    return fused


def _on_cpu(weight: Tensor, bias: Tensor, epsilon: float, with_gelu: bool) -> Norm:
    own = weight.numpy(), bias.numpy(), epsilon, with_gelu
    return lambda frames: torch.from_numpy(_norm(frames.float().contiguous().numpy(), *own))


def _on_gpu(weight: Tensor, bias: Tensor, epsilon: float, with_gelu: bool) -> Norm:
    from gopray.models import gpu_kernels

    return lambda frames: gpu_kernels.layer_norm(frames, (weight, bias, epsilon), with_gelu)


@inline
def _mean_and_scale(row: np.ndarray, epsilon: float) -> tuple[F32, F32]:
    total, squares = F32(0), F32(0)
    for channel in range(len(row)):
        total += row[channel]
    mean = total / F32(len(row))
    for channel in range(len(row)):
        squares += (row[channel] - mean) * (row[channel] - mean)
    return mean, F32(1 / np.sqrt(squares / len(row) + epsilon))


@kernel
def _norm(
    rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, epsilon: float, with_gelu: bool
) -> np.ndarray:
    normal = np.empty_like(rows)
    for number in range(len(rows)):
        row, target = rows[number], normal[number]
        mean, scale = _mean_and_scale(row, epsilon)
        for channel in range(len(row)):
            target[channel] = (row[channel] - mean) * scale * weight[channel] + bias[channel]
        if with_gelu:
            for channel in range(len(row)):
                target[channel] = gelu(target[channel])
    return normal


@kernel
def _norm_and_gelu(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> None:
    wide = np.empty_like(weight)
    for number in range(len(rows)):
        row = rows[number]
        for channel in range(len(wide)):
            wide[channel] = from_bfloat16(row[channel])
        mean, scale = _mean_and_scale(wide, EPSILON)
        for channel in range(len(wide)):
            normal = (wide[channel] - mean) * scale
            row[channel] = to_bfloat16(gelu(normal * weight[channel] + bias[channel]))

"""Which numbers an encoder computes with.

An encoder in `torch.int8` has only its dense layers in integers. Its sums and norms are float32,
and its convolutions and attention bfloat16 where the processor has it.
"""

import torch


def scoring_precision(device: torch.device, precision: str) -> torch.dtype:
    if precision == "float32":
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    has_integers = torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()
    return torch.int8 if has_integers else torch.float32


def training_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Training does not mind its rounding."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_it else torch.float32


def wide_floats(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype == torch.int8 else dtype


def narrow_floats(dtype: torch.dtype) -> torch.dtype:
    return training_precision(torch.device("cpu")) if dtype == torch.int8 else dtype

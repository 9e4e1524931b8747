"""Compile the kernels for a GPU that is not there, and print the shared memory that each needs."""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from gopray.models import gpu_kernels
from gopray.models.packing import Packing


def half(*shape):
    return torch.zeros(shape, dtype=torch.float16)


def compile_only(kernel, *arguments, run=JITFunction.run, **options):
    print(run(kernel, *arguments, **options | {"warmup": True}).metadata.shared)


JITFunction.run = compile_only
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
    )
)
affine = half(512), half(512), 1e-5
gpu_kernels.layer_norm(half(9, 512), affine, with_gelu=True)
gpu_kernels.first_layer(torch.zeros(9, 64, 11), half(1, 11, 512), torch.zeros(9).long(), affine)
gpu_kernels.convolve(half(9, 512), half(512, 512, 1, 3), half(512), 2, 0, 1)
gpu_kernels.convolve(half(200, 1024), half(1024, 64, 1, 128), half(1024), 1, 0, 16)
gpu_kernels.attend(half(9, 3072), Packing([9], torch.device("cpu")), 16)

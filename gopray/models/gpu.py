"""Give a GPU its work without waiting for it, so that the next batch is readied meanwhile."""

import os
import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

# Ampere. Triton leaves older cards' tensor cores unused.
LEAST_CAPABILITY = (8, 0)


def has_kernels(tensor: Tensor) -> bool:
    """Whether `gpu_kernels` can take it. They have no gradients; only scoring uses float16."""
    return tensor.is_cuda and tensor.dtype == torch.float16 and _can_compile(tensor.device)


@cache
def _can_compile(device: torch.device) -> bool:
    """Triton builds its launchers from C."""
    has_headers = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists()
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    is_recent = torch.cuda.get_device_capability(device) >= LEAST_CAPABILITY
    return bool(is_recent and compiler and has_headers and find_spec("triton"))


def upload(numbers: Sequence[int], device: torch.device) -> Tensor:
    pinned = torch.tensor(numbers, pin_memory=device.type == "cuda")
    return pinned.to(device, non_blocking=True)


@contextmanager
def queued(device: torch.device) -> Iterator[None]:
    """The block's work goes to this GPU. It is done, with its copies, when the block ends."""
    if device.type != "cuda":
        yield
        return
    with torch.cuda.device(device):
        yield
        # CUDA's usual wait would keep a core busy.
        done = torch.cuda.Event(blocking=True)
        done.record()
        done.synchronize()

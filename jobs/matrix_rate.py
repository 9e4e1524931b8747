"""What the hardware can multiply, and what each model asks of it."""

import time
from collections.abc import Callable
from functools import partial

import torch

from gopray.models.layers import Dense
from gopray.models.precision import wide_floats

# GFLOP in the products with weights, for a second of audio. Attention's own are left out.
MODEL_GFLOP = {"XLSR-53": 36.0, "default": 7.5}
SHAPES = {"cpu": (512, 1024, 4096), "cuda": (16384, 4096, 4096)}


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The work is run once first, to warm up."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds[1:])


def gflop_per_second(device: torch.device, dtype: torch.dtype) -> float:
    """Of one large product, on this process's threads."""
    rows, inputs, outputs = SHAPES[device.type]
    random = partial(torch.randn, device=device, dtype=wide_floats(dtype))
    dense = Dense((random(outputs, inputs), random(outputs)), dtype=dtype)
    return (
        2 * rows * inputs * outputs / best_seconds(partial(dense, random(rows, inputs)), 30) / 1e9
    )

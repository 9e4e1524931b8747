"""The optimiser of every network here, and its state between epochs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from gopray.storage import replacing

WARM_UP = 0.08
# Named parameters, and their highest learning rate.
Groups = Sequence[tuple[Mapping[str, Tensor], float]]


class Optimiser:
    """AdamW, with a rate that rises and then falls in straight lines."""

    def __init__(self, groups: Groups, weight_decay: float, steps: int) -> None:
        self.parameters = {name: own for named, _ in groups for name, own in named.items()}
        self.adam = torch.optim.AdamW(
            [{"params": list(own.values()), "lr": rate, "peak": rate} for own, rate in groups],
            betas=(0.9, 0.98),
            weight_decay=weight_decay,
            fused=True,
        )
        self.steps, self.done = steps, 0

    def step(self, loss: Tensor) -> None:
        rising, falling = (self.done + 1) / WARM_UP, (self.steps - self.done) / (1 - WARM_UP)
        for group in self.adam.param_groups:
            group["lr"] = group["peak"] * min(min(rising, falling) / self.steps, 1)
        self.adam.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        self.adam.step()
        self.done += 1

    def save(self, path: Path) -> None:
        tensors = {"done": torch.tensor(self.done)}
        for name, parameter in self.parameters.items():
            state = {"value": parameter, **self.adam.state[parameter]}
            tensors |= {f"{name}/{kind}": value for kind, value in state.items()}
        save_tensors(tensors, path)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        tensors = load_file(path)
        self.done = int(tensors.pop("done"))
        for key, value in tensors.items():
            name, _, kind = key.partition("/")
            parameter = self.parameters[name]
            if kind == "value":
                parameter.copy_(value)
            else:
                self.adam.state[parameter][kind] = value.to(parameter.device, copy=True)


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    # save_file would make it readable by its owner alone.
    content = save({name: own.detach().cpu().contiguous() for name, own in tensors.items()})
    with replacing(path) as unfinished:
        unfinished.write_bytes(content)


@contextmanager
def seeded(*seed: int) -> Iterator[np.random.Generator]:
    """Random numbers that depend on the seed alone, and no denormals, which are very slow."""
    random = np.random.default_rng(seed)
    torch.manual_seed(int(random.integers(2**62)))
    torch.set_flush_denormal(True)
    try:
        yield random
    finally:
        torch.set_flush_denormal(False)

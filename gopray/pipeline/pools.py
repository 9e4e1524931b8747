"""How many actors to start, and how much work to hand each at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gopray.errors import GoprayError

# Actors keep their reservations to the end, and Ray waits for ever if none is left for reading.
# So the model reserves only part of each core that it uses, and the light stages small shares.
MODEL_SHARE = 0.75
LIGHT_SHARE = 0.1
# Starting an actor takes about as long as scoring this many clips on one core.
ROWS_PER_ACTOR = {"cpu": 16, "gpu": 2048}
# Python, PyTorch, and the activations of the longest clip.
ACTOR_OVERHEAD_BYTES = 1 << 30
TYPICAL_ROW_BYTES = 300_000
# A block is an actor's unit of work and becomes one file. Each actor gets many, so that all end
# together, and a GPU gets enough at once to fill its batches.
BLOCKS_PER_ACTOR = 48
BLOCK_BYTES = {"cpu": (1 << 20, 32 << 20), "gpu": (32 << 20, 128 << 20)}


@dataclass(frozen=True)
class Pools:
    readers: int
    acoustic_actors: int
    gpus_each: int
    threads_each: int
    scorers: int
    block_bytes: int
    # Of the usual reservations.
    share: float = 1.0

    @property
    def acoustic_cpus(self) -> float:
        return self.share * (LIGHT_SHARE if self.gpus_each else MODEL_SHARE * self.threads_each)

    @property
    def batch_rows(self) -> int | None:
        """Ray demands a row count for a GPU. Without one, a batch is a block."""
        return self.block_bytes // TYPICAL_ROW_BYTES if self.gpus_each else None

    @property
    def light_cpus(self) -> float:
        return self.share * LIGHT_SHARE


def size_pools(nodes: Sequence[Mapping[str, float]], rows: int, weight_bytes: int) -> Pools:
    """Fit the pools to the nodes' resources."""
    nodes = [node for node in nodes if node.get("CPU", 0) >= 1]
    if not nodes:
        raise GoprayError("the Ray cluster has no node with a CPU; start a worker first")
    cpus = int(sum(node["CPU"] for node in nodes))
    # Ten shares of a core: eight GPUs leave one for reading and one for scoring.
    gpus = int(sum(min(node.get("GPU", 0), 8 * node["CPU"]) for node in nodes))
    kind = "gpu" if gpus else "cpu"
    wanted = math.ceil(rows / ROWS_PER_ACTOR[kind])
    if gpus:
        actors, threads = min(gpus, wanted), 1
        helpers = max((cpus - actors) // 2, 1)
    else:
        actors, threads = _share_cores(nodes, wanted, 1.5 * weight_bytes + ACTOR_OVERHEAD_BYTES)
        helpers = math.ceil(cpus / 32)
    helpers = min(helpers, math.ceil(rows / 512))
    smallest, largest = BLOCK_BYTES[kind]
    even_share = rows * TYPICAL_ROW_BYTES // (actors * BLOCKS_PER_ACTOR)
    block_bytes = min(max(even_share, smallest), largest)
    return Pools(helpers, actors, int(gpus > 0), threads, helpers, block_bytes)


def _share_cores(
    nodes: Sequence[Mapping[str, float]], most_actors: int, actor_bytes: float
) -> tuple[int, int]:
    """Actors, and threads for each: the most cores in use, and then the fewest threads."""

    def actors(threads: int) -> int:
        room = (
            min(node["CPU"] // threads, max(node.get("memory", 0) // actor_bytes, 1))
            for node in nodes
        )
        return min(int(sum(room)), most_actors)

    choices = range(1, int(max(node["CPU"] for node in nodes)) + 1)
    threads = max(choices, key=lambda threads: threads * actors(threads))
    return actors(threads), threads

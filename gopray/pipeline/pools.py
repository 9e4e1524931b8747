"""How many workers to start, and how much work to hand each at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gopray.errors import GoprayError
from gopray.sources.shard import SHARD_ROWS

Nodes = Sequence[Mapping[str, float]]

# Actors keep their reservations to the end, and Ray waits for ever if none is left for reading.
# So the model reserves only part of each core that it uses, and the light stages share the rest.
MODEL_SHARE = 0.75
LARGEST_LIGHT_SHARE = 0.5
# Starting an actor takes about as long as it spends on this many clips.
ROWS_PER_ACTOR = {"cpu": 16, "gpu": 2048}
# Python, PyTorch, and the activations of the longest clip.
ACTOR_OVERHEAD_BYTES = 1 << 30
# A GPU's actors take turns on it, while the others align on their cores.
ACTORS_PER_GPU, CORES_PER_GPU_ACTOR = 8, 2
# What the other stages need to keep up with a GPU: see the sizing table in docs/cluster.md.
CORES_PER_GPU, SCORER_SHARE, READER_SHARE = 16, 1 / 2, 3 / 8
CORES_PER_READER, CORES_PER_WRITER, GPUS_PER_WRITER = 32, 512, 4
# The driver keeps up with this many, and saves starting a writer.
CORES_PER_DRIVER = 32
# A reader of remote files mostly waits.
REMOTE_READERS = 4

TYPICAL_ROW_SECONDS = 5
# Each actor gets many parcels, so that all end together, and a GPU's fill its batches.
PARCELS_PER_ACTOR = 24
PARCEL_SECONDS = {"cpu": (16, 120), "gpu": (300, 1200)}
# A part is what a crash can lose: a share of a small job, or about a minute of a large one's work.
LEAST_PARTS = 16
PART_SECONDS_PER_ACTOR = {"cpu": 3000, "gpu": 75_000}
LONGEST_PART_SECONDS = 50 * 3600


@dataclass(frozen=True)
class Work:
    rows: int
    weight_bytes: int
    is_remote: bool = False
    # The most to use. None is all.
    gpus: int | None = None
    actors_per_gpu: int = ACTORS_PER_GPU


@dataclass(frozen=True)
class Pools:
    readers: int
    acoustic_actors: int
    gpus: int
    threads_each: int
    # Without a GPU there are none, and the acoustic actors score too.
    scorers: int
    # On a few cores there are none, and the driver writes.
    writers: int
    parcel_seconds: int
    parcels_per_part: int
    # The CPUs that Ray reserves for an acoustic actor, and for any other worker.
    acoustic_cpus: float
    light_cpus: float

    @property
    def gpu_share(self) -> float:
        each = math.ceil(self.acoustic_actors / self.gpus) if self.gpus else math.inf
        # Rounded down, since Ray counts in ten-thousandths.
        return 10_000 // each / 10_000

    @property
    def workers(self) -> dict[str, int]:
        """By stage."""
        return {
            "read": self.readers,
            "prepare": self.readers,
            "acoustic": self.acoustic_actors,
            "score": self.scorers or self.acoustic_actors,
            "write": self.writers or 1,
        }


def size_pools(nodes: Nodes, work: Work, free_cpus: int = 0) -> Pools:
    """Fit the pools to the nodes' resources, less some CPUs that others need."""
    nodes = [node for node in nodes if node.get("CPU", 0) >= 1]
    cpus, waiting = int(sum(node["CPU"] for node in nodes)), REMOTE_READERS**work.is_remote
    actor_bytes = 1.5 * work.weight_bytes + ACTOR_OVERHEAD_BYTES
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    gpus = gpus if work.gpus is None else min(gpus, work.gpus)
    kind = "gpu" if gpus else "cpu"
    wanted = math.ceil(work.rows / ROWS_PER_ACTOR[kind])
    if gpus:
        # Each needs cores and memory on its GPU's node.
        room = min(
            min(node["CPU"] / CORES_PER_GPU_ACTOR, node.get("memory", 0) / actor_bytes)
            // node["GPU"]
            for node in nodes
            if node.get("GPU")
        )
        gpus, threads = min(gpus, wanted), 1
        actors = gpus * max(min(int(room), work.actors_per_gpu, wanted // gpus), 1)
        # More workers than cores, since the slowest stage depends on the model and the format.
        cores = min(cpus, gpus * CORES_PER_GPU, wanted * 4)
        scorers, readers = (math.ceil(cores * share) for share in (SCORER_SHARE, READER_SHARE))
        writers, acoustic_cpus = math.ceil(gpus / GPUS_PER_WRITER), 0.0
    else:
        actors, threads = _share_cores(nodes, wanted, actor_bytes)
        scorers, readers = 0, math.ceil(cpus / CORES_PER_READER)
        writers = math.ceil(cpus / CORES_PER_WRITER) if cpus > CORES_PER_DRIVER else 0
        acoustic_cpus = MODEL_SHARE * threads
    readers = min(readers * waiting, math.ceil(work.rows / SHARD_ROWS))
    light_cpus = (cpus - actors * acoustic_cpus) / (2 * (readers + scorers + writers))
    share = max(cpus - free_cpus, 0) / cpus
    reserved = (
        math.floor(own * share * 1000) / 1000
        for own in (acoustic_cpus, min(light_cpus, LARGEST_LIGHT_SHARE))
    )
    return Pools(
        readers,
        actors,
        gpus,
        threads,
        scorers,
        writers,
        *_portions(kind, work.rows, actors),
        *reserved,
    )


def _portions(kind: str, rows: int, actors: int) -> tuple[int, int]:
    seconds, (shortest, longest) = rows * TYPICAL_ROW_SECONDS, PARCEL_SECONDS[kind]
    parcel = min(max(seconds // (actors * PARCELS_PER_ACTOR), shortest), longest)
    part = min(seconds // LEAST_PARTS, actors * PART_SECONDS_PER_ACTOR[kind], LONGEST_PART_SECONDS)
    return parcel, max(part // parcel, 1)


def _share_cores(nodes: Nodes, most_actors: int, actor_bytes: float) -> tuple[int, int]:
    """Actors, and threads for each: the most cores in use, and then the fewest threads."""

    def actors(threads: int) -> int:
        room = (
            min(node["CPU"] // threads, max(node.get("memory", 0) // actor_bytes, 1))
            for node in nodes
        )
        return min(int(sum(room)), most_actors)

    if not nodes:
        raise GoprayError("the Ray cluster has no node with a CPU; start a worker first")
    choices = range(1, int(max(node["CPU"] for node in nodes)) + 1)
    threads = max(choices, key=lambda threads: threads * actors(threads))
    return actors(threads), threads

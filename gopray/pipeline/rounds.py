"""Score the rows that are left, with new pools whenever the cluster changes.

Import this only inside `ray_session`.
"""

from collections.abc import Callable
from contextlib import closing

from gopray.errors import GoprayError, OutOfGpuMemory
from gopray.files import is_url
from gopray.pipeline.cluster import RayFault
from gopray.pipeline.ledger import Ledger
from gopray.pipeline.pools import ACTORS_PER_GPU, Work
from gopray.pipeline.resuming import reads_left
from gopray.pipeline.scaling import Outgrown, Scaling
from gopray.pipeline.stream import stream_parts
from gopray.pipeline.visibility import check_every_node
from gopray.sources.corpus import Read
from gopray.stages import Stages

# Ray stores every read's task before it starts the first. These are about ten million rows.
ROUND_READS = 20_000
FAULT_TRIES = 3


def score_in_rounds(
    reads: list[Read],
    left: list[Read],
    stages: Stages,
    gpus: int | None,
    ledger: Ledger,
    tell: Callable[[str], None],
) -> None:
    run, lock_place, actors_per_gpu = ledger.run, ledger.lock.place, ACTORS_PER_GPU
    is_remote = any(is_url(read.landmark or read.shard.file) for read in left)

    def work() -> Work:
        rows = max(ledger.total - ledger.done, 1)
        return Work(rows, stages.weight_bytes, is_remote, gpus, actors_per_gpu)

    scaling, fruitless = Scaling(work, tell), 0
    try:
        while left:
            pools, done_before = scaling.start_round(), ledger.done
            stream = stream_parts(left[:ROUND_READS], stages, pools, run, lock_place, scaling.look)
            try:
                check_every_node(
                    [lock_place, left[0].landmark, left[-1].landmark, *stages.local_files]
                )
                with closing(stream):
                    for staged in stream:
                        ledger.publish(staged, pools)
                        scaling.note_progress()
                if ledger.done == done_before:
                    raise GoprayError("the pipeline ended without scoring the rows that were left")
            except Outgrown:
                tell("The cluster has changed; fitting the pools to it")
            except RayFault as fault:
                if (fruitless := 1 if ledger.done > done_before else fruitless + 1) == FAULT_TRIES:
                    raise
                tell(f"Trying again, since {fault}")
            except OutOfGpuMemory:
                if not (actors_per_gpu := pools.acoustic_actors // max(pools.gpus, 1) // 2):
                    raise
            ledger.start_from(left := reads_left(run, reads))
    finally:
        scaling.withdraw()

"""Score the rows that are left, with new pools whenever the cluster changes.

Import this only inside `ray_session`.
"""

from collections.abc import Callable
from contextlib import closing

from gopray.errors import GoprayError, OutOfGpuMemory
from gopray.files import is_url
from gopray.pipeline.ledger import Ledger
from gopray.pipeline.pools import ACTORS_PER_GPU, Work
from gopray.pipeline.resuming import reads_left
from gopray.pipeline.scaling import Outgrown, Scaling
from gopray.pipeline.stream import stream_parts
from gopray.pipeline.visibility import check_every_node
from gopray.sources.corpus import Read
from gopray.stages import Stages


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

    scaling = Scaling(work, tell)
    try:
        while left:
            pools, done_before = scaling.start_round(), ledger.done
            check_every_node([lock_place, left[0].landmark, left[-1].landmark, *stages.local_files])
            try:
                with closing(
                    stream_parts(left, stages, pools, run, lock_place, scaling.look)
                ) as parts:
                    for staged in parts:
                        ledger.publish(staged, pools)
                        scaling.note_progress()
                if ledger.done == done_before:
                    raise GoprayError("the pipeline ended without scoring the rows that were left")
            except Outgrown:
                tell("The cluster has changed; fitting the pools to it")
            except OutOfGpuMemory:
                if not (actors_per_gpu := pools.acoustic_actors // max(pools.gpus, 1) // 2):
                    raise
            ledger.start_from(left := reads_left(run, reads))
    finally:
        scaling.withdraw()

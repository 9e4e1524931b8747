"""Time a stage in several processes at once, which share a device as a job's actors do."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

import pyarrow as pa
import torch
from pyarrow import feather

# It loads a model, and gives the function that does all the rows.
Start = Callable[[pa.Table], Callable[[], object]]
LONGEST_START_S = 600


def shared_rate(start: Start, rows: pa.Table, workers: int, rounds: int, scratch: str) -> float:
    """Times real time, from the first one's start to the last one's end. Each does every row."""
    path, context = f"{scratch}/rows.arrow", multiprocessing.get_context("spawn")
    feather.write_feather(rows, path, compression="uncompressed")
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        ready = manager.Barrier(workers, timeout=LONGEST_START_S)
        jobs = [pool.submit(_work, start, path, rounds, ready) for _ in range(workers)]
        starts, ends = zip(*(job.result() for job in jobs), strict=True)
    return workers * rounds * sum(rows["duration_s"].to_pylist()) / (max(ends) - min(starts))


def _work(start: Start, path: str, rounds: int, ready: Barrier) -> tuple[float, float]:
    torch.set_num_threads(1)
    try:
        work = start(feather.read_table(path, memory_map=True))
        work()
    except BaseException:
        ready.abort()
        raise
    ready.wait()
    began = time.time()
    for _ in range(rounds):
        work()
    return began, time.time()

"""The time and memory of a command, for the benchmarks."""

import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# Looking costs time of its own.
MEMORY_SAMPLE_SECONDS = 3.0


@contextmanager
def timed(seconds: Counter[str], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] += time.perf_counter() - start  # type: ignore[assignment]


def measure(command: list[str], is_quiet: bool = False) -> tuple[float, int]:
    """Seconds, and the peak memory of the whole process tree with shared pages counted once."""
    start, peak = time.perf_counter(), 0
    output = subprocess.DEVNULL if is_quiet else None
    process = psutil.Popen(command, stdout=output, stderr=output)
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            usages = [member.memory_full_info() for member in family]
            peak = max(peak, sum(getattr(usage, "pss", usage.rss) for usage in usages))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(MEMORY_SAMPLE_SECONDS):
                raise subprocess.CalledProcessError(status, command)
            return time.perf_counter() - start, peak

"""Importing this tunes a process that runs only gopray. A program that calls us is left alone."""

import atexit
import ctypes
import gc
import os
import platform
import sys

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3

# At its usual threshold, the garbage collector takes about a fifth of a large import's time.
gc.set_threshold(100_000)
# Python's last collection would walk all of PyTorch. Without it, Triton reports leaks.
atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())

# oneDNN and PyTorch keep compiled code for 1,024 shapes, in 600 MB, and few clips share a length.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "192")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")

# Memory that goes back to the system after one clip must be cleared again for the next.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 256 << 20)
    ctypes.CDLL(None).mallopt(MMAP_THRESHOLD, 32 << 20)

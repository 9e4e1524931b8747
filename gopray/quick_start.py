"""Importing this makes later imports quicker. A private Ray has each worker do so first.

At its usual threshold, the garbage collector takes about a fifth of a large import's time.
"""

import gc

gc.set_threshold(100_000)

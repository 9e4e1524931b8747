"""Where one row of phones falls in another, by least edit distance."""

import numpy as np
from rapidfuzz.distance import Levenshtein


def match_places(source: list[int], target: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each source phone's place in the target, and how deep it lies in a run that both share."""
    places, depths = np.empty(len(source), np.int64), np.zeros(len(source), np.int64)
    for edit in Levenshtein.opcodes(source, target):
        own, steps = slice(edit.src_start, edit.src_end), np.arange(edit.src_end - edit.src_start)
        places[own] = np.minimum(edit.dest_start + steps, edit.dest_end)
        if edit.tag == "equal":
            depths[own] = np.minimum(steps, len(steps) - steps)
    return places, depths

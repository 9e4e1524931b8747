"""Every way to say a text, as flat arrays."""

from typing import NamedTuple

import numpy as np


def marks(places: np.ndarray, count: int) -> np.ndarray:
    """A mask of the places. On one utterance's few values, `np.isin` is far slower."""
    mask = np.zeros(count, bool)
    mask[places] = True
    return mask


class Lattice(NamedTuple):
    # For each phone of each pronunciation of each word, one after another.
    ids: np.ndarray
    words: np.ndarray
    is_first: np.ndarray
    # For each word: its piece of the text, and which reading of that piece it belongs to.
    slots: np.ndarray
    readings: np.ndarray

    @property
    def in_first_pronunciation(self) -> np.ndarray:
        variant = np.cumsum(self.is_first)
        return np.asarray(variant == variant[np.searchsorted(self.words, self.words)])

    @property
    def usual(self) -> np.ndarray:
        """The indices of the phones of the likeliest way to say it."""
        return np.flatnonzero(self.in_first_pronunciation & (self.readings[self.words] == 0))

"""The CTC likelihood of every one-phone edit of the reference (Cao et al. 2024)."""

import math

import numpy as np
from numba import njit

from gopray.phones import BLANK

# Paths this many nats below the reference's likelihood cannot move a float32 score.
NEGLIGIBLE = 30.0


@njit(cache=True, inline="always")
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log(1 + math.exp(low - high)) if low > high - NEGLIGIBLE else high


@njit(cache=True)
def _prefixes(log_probs: np.ndarray, phones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[n, t]`: the first t frames spell the first n phones, and end in a blank or in anything."""
    frames = len(log_probs)
    in_blank = np.full((len(phones) + 1, frames + 1), -np.inf)
    in_any = np.full((len(phones) + 1, frames + 1), -np.inf)
    in_blank[0, 0] = 0.0
    in_blank[0, 1:] = np.cumsum(log_probs[:, BLANK])
    in_any[0] = in_blank[0]
    for n in range(1, len(phones) + 1):
        phone = phones[n - 1]
        entry = in_blank[n - 1] if n > 1 and phones[n - 2] == phone else in_any[n - 1]
        in_phone = -np.inf
        for t in range(n - 1, frames):
            in_phone = _log_add(in_phone, entry[t]) + log_probs[t, phone]
            in_blank[n, t + 1] = in_any[n, t] + log_probs[t, BLANK]
            in_any[n, t + 1] = _log_add(in_phone, in_blank[n, t + 1])
    return in_blank, in_any


@njit(cache=True)
def _frames_that_matter(
    loudest: np.ndarray, entry: np.ndarray, leave: np.ndarray, floor: float
) -> np.ndarray:
    """The frames at which a substitute, were it always the likeliest phone, could reach `floor`."""
    bound = np.empty(len(loudest))
    running = -np.inf
    for t in range(len(loudest)):
        running = max(running, entry[t]) + loudest[t]
        bound[t] = running
    running = -np.inf
    for t in range(len(loudest) - 1, -1, -1):
        running = max(running, leave[t + 1])
        bound[t] += running
        running += loudest[t]
    return np.flatnonzero(bound >= floor)


@njit(cache=True)
def edit_likelihoods(log_probs: np.ndarray, phones: np.ndarray) -> np.ndarray:
    """`[n, q]`: the log likelihood with phone n replaced by q, or deleted where q is the blank.

    An edit far less likely than the reference may come out as minus infinity.
    """
    count, (frames, classes) = len(phones), log_probs.shape
    before_blank, before_any = _prefixes(log_probs, phones)
    after_blank, after_any = _prefixes(log_probs[::-1].copy(), phones[::-1].copy())
    floor = before_any[count, frames] - NEGLIGIBLE
    loudest = np.array([log_probs[t, BLANK + 1 :].max() for t in range(frames)])
    result = np.full((count, classes), -np.inf)
    held = np.empty(classes)
    for n in range(count):
        left = phones[n - 1] if n else BLANK
        right = phones[n + 1] if n + 1 < count else BLANK
        entry, entry_blank = before_any[n], before_blank[n]
        leave, leave_blank = after_any[count - n - 1, ::-1], after_blank[count - n - 1, ::-1]

        last = -2
        for t in _frames_that_matter(loudest, entry, leave, floor):
            if t != last + 1:
                held[:] = -np.inf
            last = t
            for q in range(BLANK + 1, classes):
                # Equal neighbours need a blank between them.
                held[q] = _log_add(held[q], entry_blank[t] if q == left else entry[t])
                held[q] += log_probs[t, q]
                path = held[q] + (leave_blank[t + 1] if q == right else leave[t + 1])
                if path >= floor:
                    result[n, q] = _log_add(result[n, q], path)

        if right == BLANK:
            result[n, BLANK] = entry[frames]
            continue
        # A deletion: count each path once, at the last frame of the next phone.
        beyond = phones[n + 2] if n + 2 < count else BLANK
        rest = (after_blank if beyond == right else after_any)[count - n - 2, ::-1]
        arrive = entry_blank if left == right else entry
        in_right = -np.inf
        for t in range(frames):
            in_right = _log_add(in_right, arrive[t]) + log_probs[t, right]
            if in_right + rest[t + 1] >= floor:
                result[n, BLANK] = _log_add(result[n, BLANK], in_right + rest[t + 1])
    return result

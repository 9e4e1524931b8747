"""The CTC likelihood of every one-phone edit of the reference (Cao et al. 2024).

Frames are the outer loop, so that LLVM makes vector code of the loops over phones and classes.
"""

from typing import Any

import numpy as np
from numba import njit

from gopray.phones import BLANK

# Paths this many nats below the reference's likelihood cannot move a float32 score.
NEGLIGIBLE = 30.0
# Minus infinity must stay what it is, which full fastmath does not promise.
VECTOR: dict[str, Any] = {"cache": True, "fastmath": {"contract"}, "error_model": "numpy"}


@njit(inline="always", **VECTOR)
def _log_add(a: float, b: float) -> float:
    """Within a billionth, from series, since the library's exp and log take one number a call."""
    high, low = (a, b) if a > b else (b, a)
    x = (low - high if low > high - NEGLIGIBLE else -NEGLIGIBLE) * (1 / 64)
    share = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    for _ in range(6):
        share *= share
    ratio = share / (2 + share)
    s = ratio * ratio
    tail = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17))))
    return high + 2 * ratio * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * tail))))


@njit(**VECTOR)
def _extend(held: np.ndarray, entering: np.ndarray, log_probs: np.ndarray) -> None:
    """One frame of CTC: stay in a state or enter it, and be heard there."""
    for place in range(len(held)):
        held[place] = _log_add(held[place], entering[place]) + log_probs[place]


@njit(**VECTOR)
def _prefixes(
    log_probs: np.ndarray, loudest: np.ndarray, phones: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[t, n]`: the first t frames spell the first n phones, and end in a blank or in anything.

    The third is the most that a substitute for phone n could reach by the end of frame t.
    """
    frames, count = len(log_probs), len(phones)
    in_blank, in_any = np.empty((frames + 1, count + 1)), np.empty((frames + 1, count + 1))
    in_blank[0], in_any[0] = -np.inf, -np.inf
    in_blank[0, 0] = in_any[0, 0] = 0.0
    reach, best = np.empty((frames, count)), np.full(count, -np.inf)
    in_phone, entry, heard = np.full(count, -np.inf), np.empty(count), np.empty(count)
    # Equal neighbours need a blank between them.
    is_twin = np.zeros(count, np.bool_)
    for n in range(1, count):
        is_twin[n] = phones[n] == phones[n - 1]
    for t in range(frames):
        for n in range(count):
            entry[n] = in_blank[t, n] if is_twin[n] else in_any[t, n]
            heard[n] = log_probs[t, phones[n]]
        _extend(in_phone, entry, heard)
        blank, peak = log_probs[t, BLANK], loudest[t]
        last, now, now_blank, reached = in_any[t], in_any[t + 1], in_blank[t + 1], reach[t]
        for n in range(count):
            reached[n] = best[n] = (best[n] if best[n] > last[n] else last[n]) + peak
        for n in range(count + 1):
            now_blank[n] = last[n] + blank
        now[0] = now_blank[0]
        for n in range(count):
            now[n + 1] = _log_add(in_phone[n], now_blank[n + 1])
    return in_blank, in_any, reach


@njit(**VECTOR)
def _add_paths(totals: np.ndarray, held: np.ndarray, leaving: np.ndarray) -> None:
    for place in range(len(totals)):
        totals[place] = _log_add(totals[place], held[place] + leaving[place])


def edit_likelihoods(log_probs: np.ndarray, phones: np.ndarray) -> np.ndarray:
    """`[n, q]`: the log likelihood with phone n replaced by q, or deleted where q is the blank.

    An edit far less likely than the reference may come out as minus infinity.
    """
    loudest = log_probs[:, BLANK + 1 :].max(axis=1)
    before = _prefixes(log_probs, loudest, phones)
    after = _prefixes(*(own[::-1].copy() for own in (log_probs, loudest, phones)))
    floor = before[1][-1, -1] - NEGLIGIBLE
    # Phone n lies between places n and n + 2 of this.
    around = np.concatenate([[BLANK], phones, [BLANK, BLANK]])
    result = _substitutions(log_probs, loudest, around, *before, *after, floor)
    result[:, BLANK] = _deletions(log_probs, around, *before[:2], *after[:2], floor)
    return result


@njit(**VECTOR)
def _substitutions(
    log_probs: np.ndarray,
    loudest: np.ndarray,
    around: np.ndarray,
    before_blank: np.ndarray,
    before_any: np.ndarray,
    before_reach: np.ndarray,
    after_blank: np.ndarray,
    after_any: np.ndarray,
    after_reach: np.ndarray,
    floor: float,
) -> np.ndarray:
    """Over only those frames at which the likeliest phone could reach `floor`."""
    (frames, count), classes = before_reach.shape, log_probs.shape[1]
    result, held = np.full((count, classes), -np.inf), np.empty((count, classes))
    last, entry, leave = np.full(count, -2), np.empty(classes), np.empty(classes)
    for t in range(frames):
        rest, needed = frames - 1 - t, floor + loudest[t]
        for n in range(count):
            others = count - 1 - n
            if before_reach[t, n] + after_reach[rest, others] >= needed:
                if t != last[n] + 1:
                    held[n] = -np.inf
                last[n], entry[:], leave[:] = t, before_any[t, n], after_any[rest, others]
                entry[around[n]] = before_blank[t, n]
                leave[around[n + 2]] = after_blank[rest, others]
                _extend(held[n], entry, log_probs[t])
                _add_paths(result[n], held[n], leave)
    return result


@njit(**VECTOR)
def _deletions(
    log_probs: np.ndarray,
    around: np.ndarray,
    before_blank: np.ndarray,
    before_any: np.ndarray,
    after_blank: np.ndarray,
    after_any: np.ndarray,
    floor: float,
) -> np.ndarray:
    """Each path is counted once, at the last frame of the next phone."""
    frames, count = len(log_probs), len(around) - 3
    result, in_next = np.full(count, -np.inf), np.full(count - 1, -np.inf)
    entry, heard = np.empty(count - 1), np.empty(count - 1)
    for t in range(frames):
        for n in range(count - 1):
            entry[n] = before_blank[t, n] if around[n] == around[n + 2] else before_any[t, n]
            heard[n] = log_probs[t, around[n + 2]]
        _extend(in_next, entry, heard)
        for n in range(count - 1):
            rest, others = frames - 1 - t, count - 2 - n
            if in_next[n] + after_any[rest, others] >= floor:
                is_twin = around[n + 2] == around[n + 3]
                leave = after_blank[rest, others] if is_twin else after_any[rest, others]
                result[n] = _log_add(result[n], in_next[n] + leave)
    result[-1] = before_any[frames, count - 1]
    return result

"""Phone boundaries from a three-state hidden Markov model, with optional silence between words."""

import numpy as np
from numba import njit

from gopray.aligning.viterbi import MARGIN, advance, opening_scores
from gopray.phones import SILENCE, STATES_PER_PHONE

STEP_S = 0.01
# A shorter gap is part of a phone, such as a stop's closure. In nats.
PAUSE_COST = 3.0


@njit(cache=True)
def align_states(
    scores: np.ndarray, phones: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's state on the best path, and the index of its phone (-1 in silence).

    `scores` is `[steps, STATE_COUNT]`. The results are empty if the phones do not fit.
    """
    states, owners = [SILENCE], [-1]
    for index, phone in enumerate(phones):
        for part in range(STATES_PER_PHONE):
            states.append(STATES_PER_PHONE * (phone - 1) + 1 + part)
            owners.append(index)
        if index + 1 == len(phones) or words[index + 1] != words[index]:
            states.append(SILENCE)
            owners.append(-1)
    chain = np.array(states)
    path = _best_path(scores, chain)
    return chain[path], np.array(owners)[path]


@njit(cache=True)
def _best_path(scores: np.ndarray, chain: np.ndarray) -> np.ndarray:
    count = len(chain)
    entering, skipping = np.zeros(count), np.full(count, np.inf)
    for place in range(1, count - 1):
        if chain[place] == SILENCE:
            entering[place], skipping[place + 1] = PAUSE_COST, 0.0
    moves = np.empty((len(scores), count), np.int8)
    best, updated = opening_scores(count), opening_scores(count)
    states, heard = chain.astype(np.uint32), np.empty(count)
    for step in range(len(scores)):
        for place in range(count):
            heard[place] = scores[step, states[place]]
        advance(best, entering, skipping, heard, updated, moves[step])
        best, updated = updated, best

    best = best[MARGIN:]
    place = count - 1 if best[-1] >= best[-2] else count - 2
    path = np.empty(len(scores) if best[place] > -np.inf else 0, np.int64)
    for step in range(len(path) - 1, -1, -1):
        path[step] = place
        place -= moves[step, place]
    return path


@njit(cache=True)
def spans(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each phone's first step, and the step after its last."""
    starts, ends = np.empty(owners.max() + 1, np.int64), np.zeros(owners.max() + 1, np.int64)
    for step, owner in enumerate(owners):
        if owner >= 0:
            if not ends[owner]:
                starts[owner] = step
            ends[owner] = step + 1
    return starts, ends

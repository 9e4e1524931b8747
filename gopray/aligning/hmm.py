"""Phone boundaries from a three-state hidden Markov model, with optional silence between words."""

import numpy as np
from numba import njit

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
    moves = np.zeros((len(scores), count), np.int8)
    best = np.full(count, -np.inf)
    best[:2] = 0.0
    for step in range(len(scores)):
        # Backwards, so that each place still finds its predecessors' last scores.
        for place in range(min(count - 1, 2 * step + 1), -1, -1):
            score = best[place]
            if step and place:
                is_pause = chain[place] == SILENCE and place < count - 1
                entering = best[place - 1] - (PAUSE_COST if is_pause else 0.0)
                if entering > score:
                    score, moves[step, place] = entering, 1
                if place > 1 and chain[place - 1] == SILENCE and best[place - 2] > score:
                    score, moves[step, place] = best[place - 2], 2
            best[place] = score + scores[step, chain[place]]

    place = count - 1 if best[-1] >= best[-2] else count - 2
    path = np.empty(len(scores) if best[place] > -np.inf else 0, np.int64)
    for step in range(len(path) - 1, -1, -1):
        path[step] = place
        place -= moves[step, place]
    return path


def spans(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each phone's first step, and the step after its last."""
    changes = np.flatnonzero(np.diff(owners, prepend=-2, append=-2))
    is_phone = owners[changes[:-1]] >= 0
    return changes[:-1][is_phone], changes[1:][is_phone]

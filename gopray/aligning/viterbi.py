"""The step that CTC alignment and the HMM share, along a chain of states."""

import numpy as np
from numba import njit

# An array of scores begins with this many places that no path reaches.
MARGIN = 2


@njit(cache=True)
def opening_scores(states: int) -> np.ndarray:
    """Before the first frame, as if in the first state."""
    scores = np.full(MARGIN + states, -np.inf)
    scores[MARGIN] = 0.0
    return scores


@njit(cache=True)
def advance(
    scores: np.ndarray,
    entering: np.ndarray,
    skipping: np.ndarray,
    heard: np.ndarray,
    updated: np.ndarray,
    moves: np.ndarray,
) -> None:
    """Fill in the next scores, and how many states back each came from.

    `entering` and `skipping` are the costs of moving one state and two. With no branch in the
    loop, LLVM makes vector code of it.
    """
    for state in range(len(heard)):
        stay, enter = scores[state + 2], scores[state + 1] - entering[state]
        skip, near = scores[state] - skipping[state], enter if enter > stay else stay
        moves[state] = 2 if skip > near else enter > stay
        updated[state + 2] = (skip if skip > near else near) + heard[state]

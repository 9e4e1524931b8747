"""CTC forced alignment, choosing among each word's pronunciations."""

import numpy as np
from numba import njit

from gopray.aligning.viterbi import MARGIN, advance, opening_scores
from gopray.phones import BLANK

# State 0 is the opening blank. Phone n is spoken in state 2n + 1; the blank after it is 2n + 2.


@njit(cache=True)
def align(
    logits: np.ndarray, phones: np.ndarray, words: np.ndarray, is_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best path: the indices of the phones on it, and where each one's spike starts and ends.

    `phones` lists every pronunciation of each word in turn, `words` says whose they are, and
    `is_first` marks where each begins. The results are empty if no path fits in the frames.
    Logits serve as well as log posteriors, since every path crosses every frame once.
    """
    bounds, sources = _transitions(phones, words, is_first)
    frames, states = len(logits), 2 * len(phones) + 1
    moves, tokens = np.empty((frames, states), np.int32), np.full(states, BLANK, np.uint32)
    for node in range(len(phones)):
        tokens[2 * node + 1] = phones[node]
    entering, skipping, forks = _as_chain(bounds, sources)
    scores, updated, heard = opening_scores(states), opening_scores(states), np.empty(states)
    for frame in range(frames):
        for state in range(states):
            heard[state] = logits[frame, tokens[state]]
        advance(scores, entering, skipping, heard, updated, moves[frame])
        for state in forks:
            best, score = _best_source(scores, sources, bounds[state], bounds[state + 1])
            moves[frame, state], updated[MARGIN + state] = state - best, score + heard[state]
        scores, updated = updated, scores

    state, score = _best_source(scores, sources, bounds[states], bounds[states + 1])
    starts, ends = np.full(len(phones), -1), np.full(len(phones), -1)
    if score > -np.inf:
        for frame in range(frames - 1, -1, -1):
            if state % 2:
                starts[state // 2] = frame
                ends[state // 2] = max(ends[state // 2], frame + 1)
            state -= moves[frame, state]
    chosen = np.flatnonzero(starts >= 0)
    return chosen, starts[chosen], ends[chosen]


def align_phones(logits: np.ndarray, phones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spikes of one fixed row of phones."""
    return align(logits, phones, np.arange(len(phones)), np.ones(len(phones), bool))[1:]


@njit(cache=True, inline="always")
def _best_source(
    scores: np.ndarray, sources: np.ndarray, start: int, end: int
) -> tuple[int, float]:
    best, top = sources[start], -np.inf
    for index in range(start, end):
        score = scores[MARGIN + sources[index]]
        best, top = (sources[index], score) if score > top else (best, top)
    return best, top


@njit(cache=True)
def _as_chain(bounds: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The costs that `advance` takes, and the few states that are entered from further back."""
    states = len(bounds) - 2
    costs, is_fork = np.full((MARGIN + 1, states), np.inf), np.zeros(states, np.bool_)
    for state in range(states):
        for source in sources[bounds[state] : bounds[state + 1]]:
            if state - source > MARGIN:
                is_fork[state] = True
            else:
                costs[state - source, state] = 0.0
    return costs[1], costs[2], np.flatnonzero(is_fork)


@njit(cache=True)
def _transitions(
    phones: np.ndarray, words: np.ndarray, is_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states that lead to state s are `sources[bounds[s] : bounds[s + 1]]`.

    One further group holds the states in which a path may end.
    """
    sources, bounds = [0], [0, 1]
    # The last phones of the previous word's pronunciations, and of this word's. -1 is the start.
    previous_ends, ends = [-1], [-1][:0]
    for node in range(len(phones)):
        if node and words[node] != words[node - 1]:
            previous_ends, ends = ends, ends[:0]
        sources.append(2 * node + 1)
        for before in previous_ends if is_first[node] else [node - 1]:
            sources.append(2 * before + 2)
            if before >= 0 and phones[before] != phones[node]:
                sources.append(2 * before + 1)
        bounds.append(len(sources))
        sources.extend([2 * node + 2, 2 * node + 1])
        bounds.append(len(sources))
        if node + 1 == len(phones) or is_first[node + 1]:
            ends.append(node)
    for node in ends:
        sources.extend([2 * node + 2, 2 * node + 1])
    bounds.append(len(sources))
    return np.array(bounds), np.array(sources)

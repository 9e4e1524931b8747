from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gopray.aligning.hmm import PAUSE_COST, align_states, spans
from gopray.phones import STATE_COUNT


def every_path(phones, words, steps):
    """Each row of states that the model allows, with what its pauses cost."""
    places = [0, *np.flatnonzero(np.diff(words)) + 1, len(phones)]
    for taken in product([False, True], repeat=len(places)):
        pauses = {place for place, is_taken in zip(places, taken, strict=True) if is_taken}
        chain = [0] * (0 in pauses)
        for count, phone in enumerate(phones, start=1):
            chain += [3 * phone - 2, 3 * phone - 1, 3 * phone] + [0] * (count in pauses)
        for cuts in combinations(range(1, steps), len(chain) - 1):
            yield np.repeat(chain, np.diff([0, *cuts, steps])), PAUSE_COST * sum(taken[1:-1])


@given(
    st.lists(st.tuples(st.integers(1, 2), st.booleans()), min_size=1, max_size=3),
    st.integers(1, 12),
    st.integers(0, 1000),
)
def test_the_path_is_the_best_of_all(spoken, steps, seed):
    phones, words = np.array(spoken)[:, 0].copy(), np.array(spoken)[:, 1].cumsum()
    scores = np.random.default_rng(seed).normal(0, 4, (steps, STATE_COUNT)).astype(np.float32)
    paths = list(every_path(phones, words, steps))

    states, owners = align_states(scores, phones, words)

    if not paths:
        assert len(states) == 0
        return
    best, _ = max(paths, key=lambda own: scores[np.arange(steps), own[0]].sum(dtype=float) - own[1])
    assert list(states) == list(best)
    for index, (start, end) in enumerate(zip(*spans(owners), strict=True)):
        assert list(np.flatnonzero(owners == index)) == list(range(start, end))
        assert states[start] == pytest.approx(3 * phones[index] - 2)

from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gopray.aligning.ctc import align

pronunciations = st.lists(
    st.lists(st.integers(1, 2), min_size=1, max_size=2), min_size=1, max_size=2
)


def lattice(words):
    nodes = [
        (phone, index, position == 0)
        for index, word in enumerate(words)
        for phones in word
        for position, phone in enumerate(phones)
    ]
    return [np.array(column) for column in zip(*nodes, strict=True)]


def path_tokens(frames, phones, starts, ends):
    tokens = np.zeros(frames, int)
    for phone, start, end in zip(phones, starts, ends, strict=True):
        tokens[start:end] = phone
    return tuple(tokens)


@given(st.lists(pronunciations, min_size=1, max_size=3), st.integers(1, 7), st.integers(0, 1000))
def test_the_path_is_the_best_of_all_that_spell_some_pronunciation(words, frames, seed):
    logits = np.random.default_rng(seed).normal(size=(frames, 3)).astype(np.float32)
    allowed = [[phone for word in choice for phone in word] for choice in product(*words)]
    paths = [
        path
        for path in product(range(3), repeat=frames)
        if [token for token, _ in groupby(path) if token] in allowed
    ]
    phones, owners, is_first = lattice(words)

    chosen, starts, ends = align(logits, phones, owners, is_first)

    if paths:
        best = max(paths, key=lambda path: logits[np.arange(frames), path].sum(dtype=float))
        assert path_tokens(frames, phones[chosen], starts, ends) == best
        for index, word in enumerate(words):
            assert list(phones[chosen][owners[chosen] == index]) in word
    else:
        assert len(chosen) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_path_through_a_minute_of_speech_is_found(seed):
    random = np.random.default_rng(seed)
    spoken = random.integers(1, 40, (200, 3))
    # Each word has a decoy pronunciation, before or after the one that is spoken.
    words = [[list(word), list(word % 39 + 1)][:: random.choice([1, -1])] for word in spoken]
    spoken = spoken.ravel()
    gaps, holds = random.integers(0, 5, len(spoken)), random.integers(1, 5, len(spoken))
    gaps[1:] += spoken[1:] == spoken[:-1]
    ends = np.cumsum(gaps + holds)
    tokens = path_tokens(ends[-1] + 10, spoken, ends - holds, ends)
    logits = (random.normal(size=(len(tokens), 40)) + 12 * np.eye(40)[list(tokens)]).astype("f4")
    phones, owners, is_first = lattice(words)

    chosen, found_starts, found_ends = align(logits, phones, owners, is_first)

    assert list(phones[chosen]) == list(spoken)
    assert list(found_starts) == list(ends - holds)
    assert list(found_ends) == list(ends)


def test_equal_neighbours_need_a_frame_between_them():
    bus_stop = lattice([[[5]], [[5]]])
    assert len(align(np.zeros((2, 40), np.float32), *bus_stop)[0]) == 0
    assert list(align(np.zeros((3, 40), np.float32), *bus_stop)[1]) == [0, 2]

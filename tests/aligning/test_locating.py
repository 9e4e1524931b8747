"""Planted readings of random texts, as a perfect model would hear them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gopray.aligning.lattice import Lattice
from gopray.aligning.locating import SKIPPED, locate
from gopray.models.interface import Frames
from gopray.phones import Inventory

FRAMES_EACH = 4


def lattice(slots):
    """From each slot's readings, each a list of words with one pronunciation."""
    words = [
        (slot, reading, word)
        for slot, readings in enumerate(slots)
        for reading, own in enumerate(readings)
        for word in own
    ]
    phones = [
        (phone, index, place == 0)
        for index, (_, _, word) in enumerate(words)
        for place, phone in enumerate(word)
    ]
    columns = [*zip(*phones, strict=True), *list(zip(*words, strict=True))[:2]]
    return Lattice(*map(np.array, columns))


def said(*words):
    tokens = np.zeros((sum(map(len, words)) + 1, FRAMES_EACH), int)
    tokens[:-1, 1] = [phone for word in words for phone in word]
    return Frames(0.02, 12 * np.eye(40, dtype=np.float32)[tokens.ravel()])


def random_words(count, seed):
    return np.random.default_rng(seed).integers(1, 40, (count, 4)).tolist()


def find(frames, words):
    return locate(frames, lattice([[[word]] for word in words]), Inventory())


def skipped_words(found):
    return sorted(set(found.columns["word_index"][found.columns["piece"] == SKIPPED]))


@pytest.mark.parametrize("count", [12, 3000])
@pytest.mark.parametrize("seed", range(2))
def test_skips_repeats_and_asides_leave_the_other_words_in_place(count, seed):
    words, aside = random_words(count, seed), random_words(count // 6, 100 + seed)
    first, last, later = count // 4, count // 4 + count // 12, 2 * count // 3
    spoken = [*words[:first], *words[last:later], *aside, *words[later:], words[-1]]

    found = find(said(*spoken), words)

    assert skipped_words(found) == list(range(first, last))
    assert found.extra_phones == 4 * (len(aside) + 1)
    places = np.r_[
        : 4 * (later - last + first), 4 * (len(spoken) - 1 - count + later) : 4 * len(spoken) - 8
    ]
    starts = found.columns["start_s"][found.columns["piece"] != SKIPPED]
    np.testing.assert_allclose(starts[:-4], (FRAMES_EACH * places + 1) * 0.02)
    assert np.diff(found.piece_ends, prepend=0).max() <= 1500


def test_a_word_said_wrongly_is_scored_and_not_skipped():
    found = find(said([1, 2, 3], [11, 12, 13, 14], [8, 9]), [[1, 2, 3], [4, 5, 6, 7], [8, 9]])
    assert (skipped_words(found), found.extra_phones) == ([], 0)


def test_the_reading_that_was_said_is_chosen():
    readings = [[[4, 5], [6, 7]], [[10, 11], [12, 13], [6, 7]], [[20, 21, 22]]]
    text = lattice([[[[1, 2]]], readings, readings])
    found = locate(said([1, 2], *readings[1], *readings[2]), text, Inventory())
    assert list(found.words) == [0, 3, 4, 5, 12]
    assert list(found.columns["id"]) == [1, 2, 10, 11, 12, 13, 6, 7, 20, 21, 22]


@given(
    st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=5), min_size=1, max_size=8),
    st.integers(1, 300),
    st.floats(0, 8),
    st.integers(0, 1000),
)
def test_any_logits_give_each_phone_one_row_in_order(words, frames, blank_bias, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 2, (frames, 5)).astype(np.float32)
    logits[:, 0] += blank_bias
    steps = random.normal(-5, 1, (2 * frames, 13)).astype(np.float32) if seed % 2 else None

    columns = (found := find(Frames(0.02, logits, steps=steps), words)).columns

    assert list(columns["id"]) == [phone for word in words for phone in word]
    times = np.c_[columns["start_s"], columns["end_s"]].ravel()
    assert (np.diff([0, *times, frames * 0.02 + 1e-9]) >= 0).all()
    assert 0 <= columns["spike_start"].min() < columns["spike_end"].max() <= len(found.logits)

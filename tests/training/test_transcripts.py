import numpy as np
import pytest

from gopray.aligning.hmm import spans
from gopray.aligning.lattice import Lattice
from gopray.training.bootstrap import Transcribed, first_alignments
from gopray.training.examples import UNKNOWN, Example, speaker_folds
from gopray.training.recipe import Recipe
from gopray.training.transcripts import MASKED, transcript


def example(ratings, heard=None, speaker="a"):
    count = len(ratings)
    zeros, one = np.zeros(count, int), np.zeros(1, int)
    lattice = Lattice(np.arange(1, count + 1), zeros, np.arange(count) == 0, one, one)
    heard = np.array(heard or [UNKNOWN] * count)
    return Example("key", speaker, 1.0, 0, lattice, np.array(ratings), heard, None)


def test_informed_transcripts_take_what_was_heard_and_mask_other_errors():
    clip = example([2, 0, 0, 0, 1.45], [UNKNOWN, 9, 0, UNKNOWN, UNKNOWN])
    informed, reference = (
        transcript(clip, Recipe(transcripts=own)) for own in ("informed", "reference")
    )
    assert (list(informed.phones), list(informed.doubts)) == (
        [1, 9, 4, 5],
        pytest.approx([0, 0, 1, 0.5]),
    )
    assert (list(reference.phones), reference.doubts.max()) == ([1, 2, 3, 4, 5], 0)
    labels = informed.frame_labels(np.array([0, 1, 25, 10, 0]), np.array([-1, 0, 1, 2, -1]))
    assert list(labels) == [0, 1, 25, MASKED, 0]


def test_folds_share_no_speaker():
    clips = [
        example([rating], speaker=f"s{number}")
        for number, rating in enumerate([0, 1, 2, np.nan] * 4)
    ]
    folds = [{clip.speaker for clip in fold} for fold in speaker_folds(clips * 2, 4)]
    assert [len(fold) for fold in folds] == [4] * 4
    assert len(set.union(*folds)) == 16


def test_the_gaussian_hmm_finds_planted_boundaries_from_an_even_start():
    random = np.random.default_rng(0)
    sounds = random.normal(0, 1, (9, 13)) + np.c_[[-3] + [1] * 8, np.zeros((9, 12))]
    clips, planted = [], []
    for _ in range(60):
        phones, lengths = random.permutation(8) + 1, random.integers(5, 16, 10)
        cepstra = np.repeat(sounds[np.r_[0, phones, 0]], lengths, axis=0)
        clips.append(
            Transcribed(cepstra + random.normal(0, 0.3, cepstra.shape), phones, np.zeros(8, int))
        )
        planted.append(lengths.cumsum()[:8])
    starts = [spans(owners)[0] for _, owners in first_alignments(clips)]
    assert (np.abs(np.subtract(starts, planted)) <= 2).mean() > 0.85

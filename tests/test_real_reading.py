"""What readers really do, spliced from recordings of native speech."""

import numpy as np
import pytest
import soundfile

from tests.builders import encode, noise, read_rows, source_rows

RATE = 16_000


@pytest.fixture(scope="module")
def clips(data):
    rows = read_rows(data / "LibriSpeech", limit=14).to_pylist()
    return [(soundfile.read(row["audio_path"], dtype="float32")[0], row["text"]) for row in rows]


@pytest.fixture(scope="module")
def read(score):
    def read(text, *parts):
        audio = encode(np.concatenate(parts), subtype="FLOAT")
        tables = score(source_rows({"audio": audio, "text": text}))
        return *(tables[name].to_pandas() for name in ("phones", "words")), tables[
            "utterances"
        ].to_pylist()[0]

    return read


@pytest.fixture(scope="module")
def sentence(clips, read):
    """Its text, its audio before, in and after a long word, that word's index, and its phones."""
    samples, text = clips[1]
    phones, words, _ = read(text, samples)
    index = (words.end_s - words.start_s)[1:-1].idxmax()
    cuts = (RATE * words.loc[index, ["start_s", "end_s"]].to_numpy(float)).astype(int)
    return text, np.split(samples, cuts), index, phones


def test_a_skipped_word_is_omitted(sentence, read):
    text, (before, _, after), index, _ = sentence
    phones, words, utterance = read(text, before, after)

    assert list(words.index[words.omitted]) == [index]
    assert words.score[index] == 0
    assert list(phones.mispronounced) == list(phones.word_index == index)
    assert set(phones.heard[phones.omitted]) == {"-"}
    assert np.isfinite(phones.filter(like="gop_")).all(axis=None)
    assert utterance["completeness_score"] == pytest.approx(10 - 10 / len(words))
    assert not utterance["mismatch"]


@pytest.mark.parametrize("extra", ["repeat", "aside", "cough", "pause", "microphone left on"])
def test_extra_sound_does_not_distort_the_words(sentence, clips, read, extra):
    text, (before, word, after), _, clean = sentence
    hush = noise(40 * RATE) / 300
    cough = np.r_[hush[:3000], noise(5000) * np.logspace(0, -2, 5000), hush[:3000]]
    parts = {
        "repeat": [before, word, hush[:4000], word, after],
        "aside": [before, word, clips[3][0][: 3 * RATE], hush[:2000], after],
        "cough": [before, word, cough, after],
        "pause": [before, word, hush[: 6 * RATE], after],
        "microphone left on": [hush[: 5 * RATE], before, word, after, hush, clips[4][0]],
    }[extra]

    phones, _, utterance = read(text, *parts)

    assert not phones.mispronounced[clean.gop_af > -3].any()
    assert abs(phones.score.mean() - clean.score.mean()) < 0.1
    assert (phones.end_s - phones.start_s).max() < 0.5
    assert not utterance["mismatch"]
    assert utterance["extra_phones"] > 0 or extra in ("cough", "pause")


@pytest.mark.parametrize("text", ["Nobody knows why fish sing.", "cat", "word " * 40])
def test_a_recording_of_something_else_is_marked_and_scores_low(clips, read, text):
    for samples in (clips[1][0], noise(4 * RATE)):
        _, words, utterance = read(text, samples)
        assert utterance["mismatch"]
        assert utterance["score"] <= 2
        assert words.score.mean() < 6


def test_a_long_reading_scores_as_its_sentences_do(clips, read):
    """One sentence of the text is not read."""
    spoken = [samples for number, (samples, _) in enumerate(clips) if number != 5]
    phones, words, utterance = read(" ".join(text for _, text in clips), *spoken)

    lengths = [len(text.split()) for _, text in clips]
    sentence = np.repeat(np.arange(len(clips)), lengths)
    assert utterance["duration_s"] > 90
    assert (words.omitted != (sentence == 5)).sum() <= 2
    ends_s = (
        np.cumsum([len(samples) * (number != 5) for number, (samples, _) in enumerate(clips)])
        / RATE
    )
    is_read = ~words.omitted
    assert (np.searchsorted(ends_s, words.start_s[is_read]) != sentence[is_read]).sum() <= 2
    assert phones.mispronounced[~phones.omitted].mean() < 0.015
    assert utterance["fluency_score"] > 8.5

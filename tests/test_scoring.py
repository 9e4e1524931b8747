"""The three stages together, with the default model."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import soundfile
import soxr
import torch

from gopray.columns import replace_columns
from gopray.measures import GOP_COLUMNS
from gopray.models.interface import Frames
from gopray.models.runtime import load_model
from gopray.models.spec import resolve_model
from gopray.schemas import TABLES
from gopray.substitutions import Simulation
from tests.builders import (
    CLIP,
    CLIP_TEXT,
    SPEECH,
    ask,
    encode,
    noise,
    read_rows,
    score_rows,
    source_rows,
)


def assert_same_phones(found, expected):
    numbers = [*GOP_COLUMNS, "score", "raw_score"]
    assert found.drop_columns(numbers) == expected.drop_columns(numbers)
    for name in numbers:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize(("batch_seconds", "precision"), [(7, "float32"), (200, "auto")])
def test_a_clip_scores_the_same_alone_and_in_any_batch(
    data, learner_rows, default_spec, batch_seconds, precision
):
    model = load_model(default_spec, torch.device("cpu"), batch_seconds, precision)
    clips = learner_rows.slice(0, 4)
    alone = pa.concat_tables(
        score_rows(clips.slice(row, 1), model, default_spec)["phones"] for row in range(4)
    )
    longer = replace_columns(read_rows(data / "LibriSpeech", limit=1), input_row=[99])
    mixed = pa.concat_tables(
        [clips.take([3, 1]), longer, clips.take([0, 2])], promote_options="default"
    )

    phones = score_rows(mixed, model, default_spec)["phones"]

    phones = phones.filter(pa.compute.field("split") == "test").sort_by("input_row")
    assert_same_phones(phones, alone)


def test_the_tables_pair_each_phone_and_word_with_its_rating(learner_rows, score):
    tables = score(learner_rows)
    rated = [word for row in learner_rows["labelled_words"].to_pylist() for word in row]
    labels = [label for word in rated for label in word["phones"]]
    phones, words = tables["phones"].to_pydict(), tables["words"].to_pydict()

    assert [table.schema for table in (tables["phones"], tables["words"])] == [*TABLES.values()][:2]
    assert phones["phone"] == [label["phone"].rstrip("012") for label in labels]
    assert phones["human_score"] == [label["human_score"] for label in labels]
    assert phones["word"] == [word["word"] for word in rated for _ in word["phones"]]
    assert (
        tables["utterances"]["human_fluency"].to_pylist()
        == learner_rows["extra.fluency"].to_pylist()
    )
    assert words["human_score"] == [word["human_score"] for word in rated]
    assert tables["utterances"]["human_score"] == learner_rows["human_score"]
    assert tables["utterances"]["age"] == learner_rows["extra.age"]
    unknown = {"simulated_from", "human_heard", "human_start_s", "human_end_s"}
    for table in (tables["phones"], tables["words"]):
        assert {name for name in table.column_names if table[name].null_count} <= unknown


def test_times_run_in_order_inside_the_clip(score):
    tables = score(source_rows({}))
    phones, words = tables["phones"].to_pydict(), tables["words"].to_pydict()
    assert all(np.greater_equal(phones["start_s"][1:], phones["end_s"][:-1]))
    assert all(np.less(phones["start_s"], phones["end_s"]))
    assert phones["end_s"][-1] <= tables["utterances"]["duration_s"][0].as_py()
    firsts = [phones["word_index"].index(word) for word in words["word_index"]]
    assert words["start_s"] == [phones["start_s"][first] for first in firsts]
    assert words["end_s"] == [phones["end_s"][first - 1] for first in [*firsts[1:], 0]]


def test_boundaries_are_near_those_that_people_marked(data, score):
    tables = score(read_rows(data / "timit", limit=10))
    (found,) = ask(tables, "FROM boundaries()")
    assert found["boundaries"] > 300
    assert found["within_25_ms"] > 0.7
    assert found["within_50_ms"] > 0.9


def test_another_model_can_give_the_boundaries(default_model, default_spec, tiny_xlsr, score):
    spec = resolve_model(tiny_xlsr)
    model, rows = load_model(spec, torch.device("cpu")), source_rows({})
    own, guided = (score(rows, align_model=guide) for guide in (None, model))
    for name in ("gop_af", "score"):
        assert guided["phones"][name] == own["phones"][name]
    for name in ("start_s", "gop_lpr"):
        assert guided["phones"][name] != own["phones"][name]

    def ctc_alone(waveforms):
        return [Frames(own.frame_s, own.logits) for own in default_model(waveforms)]

    bare = replace(
        default_spec, output=replace(default_spec.output, scorer_shape=None), calibration=None
    )
    spikes, guided = (
        score_rows(rows, ctc_alone, bare, align_model=own)["phones"]
        for own in (None, default_model)
    )
    assert guided["start_s"] == own["phones"]["start_s"] != spikes["start_s"]
    assert spikes["start_s"][1:] == spikes["end_s"][:-1]


def test_ipa_is_english_to_the_default_and_any_language_to_a_multilingual_model(score, tiny_xlsr):
    rows = source_rows(
        {"text": None, "phones": "ðə ˈtʃɪldɹən wɔːkt tə ðə pɑːɹk ˈæftɚ lʌntʃ"},
        {"text": "Tschüss, schön!", "phones": "tʃ y s | ʃ øː n"},
    )
    english = score(rows)
    assert english["phones"]["phone"].to_pylist()[:5] == ["DH", "AH", "CH", "IH", "L"]
    assert english["utterances"]["score"][0].as_py() > 8
    assert "multilingual --model" in english["rejects"]["detail"][0].as_py()

    spec = resolve_model(tiny_xlsr)
    model = load_model(spec, torch.device("cpu"))
    german = score_rows(rows.slice(1), model, spec)["phones"].to_pydict()
    assert german["phone"] == ["tʃ", "y", "s", "ʃ", "øː", "n"]
    assert german["word"] == ["TSCHÜSS"] * 3 + ["SCHÖN"] * 3
    assert set(german["heard"]) <= {"-", *spec.inventory.tokens}

    def says_it_with_u(waveforms):
        columns = [1 + spec.inventory.tokens.index(own) for own in ("tʃ", "u", "s", "ʃ", "øː", "n")]
        spoken = (
            20 * np.eye(1 + len(spec.inventory.tokens), dtype="f4")[np.c_[columns, [0] * 6].ravel()]
        )
        return [Frames(0.02, np.zeros((12, 41), "f4"), spoken)]

    heard = score_rows(rows.slice(1), says_it_with_u, spec)["phones"]["heard"]
    assert heard.to_pylist() == ["tʃ", "u", "s", "ʃ", "øː", "n"]


def test_bad_rows_are_rejected_and_their_neighbours_scored(score):
    bad = {
        "bad_audio": {"audio": b"not audio"},
        "missing_audio": {"audio_path": "absent.wav"},
        "empty_text": {"text": "..."},
        "unknown_word": {"text": "say 你好"},
        # Ten frames hold six phones, but not with the five blanks between them.
        "too_short": {"audio": encode(noise(3400)), "text": None, "phones": "S S S S S S"},
    }
    tables = score(source_rows({}, *bad.values(), {}))
    assert tables["rejects"]["reason"].to_pylist() == list(bad)
    assert tables["utterances"]["utt_id"].to_pylist() == ["u0", "u6"]
    expected = score(source_rows({}))["phones"]
    assert_same_phones(tables["phones"].slice(0, len(expected)), expected)
    assert [len(table) for table in score(source_rows(*bad.values())).values()] == [0, 0, 0, 5]


def test_logits_that_are_not_numbers_are_a_reject(default_spec):
    def broken(waveforms):
        return [Frames(0.02, np.full((100, 40), np.nan, np.float32)) for _ in waveforms]

    rejects = score_rows(source_rows({}), broken, default_spec)["rejects"]
    assert rejects["reason"].to_pylist() == ["bad_logits"]


def test_repeated_words_and_phones_each_have_a_row(score):
    tables = score(source_rows({"text": "the the bus stop"}))
    assert tables["words"]["word"].to_pylist() == ["THE", "THE", "BUS", "STOP"]
    assert tables["phones"]["phone"].to_pylist()[4:] == ["B", "AH", "S", "S", "T", "AA", "P"]
    assert tables["phones"]["phone_index"].to_pylist() == list(range(11))


@pytest.mark.parametrize(("gain", "rate"), [(0.5, 44_100), (1e-3, 16_000), (1e-5, 16_000)])
def test_lossless_and_quiet_variants_agree(score, gain, rate):
    samples = soxr.resample(soundfile.read(CLIP)[0] * gain, 16_000, rate)
    variant = encode(np.c_[samples, samples], rate, subtype="FLOAT")
    expected, found = (score(source_rows(row))["phones"] for row in ({}, {"audio": variant}))
    np.testing.assert_allclose(found["score"], expected["score"], atol=0.1)


def test_case_and_punctuation_change_no_score(score):
    texts = (CLIP_TEXT, CLIP_TEXT.upper().rstrip("."), f"“{CLIP_TEXT.lower()}”")
    first, *others = (score(source_rows({"text": text}))["phones"] for text in texts)
    assert others == [first, first]


def test_telephone_audio_is_scored_and_marked(score):
    telephone = soxr.resample(SPEECH, 16_000, 8000)
    stored = [encode(telephone, 8000), encode(soxr.resample(telephone, 8000, 48_000), 48_000)]
    utterances = score(source_rows({}, *({"audio": own} for own in stored)))["utterances"]
    assert utterances["narrowband"].to_pylist() == [False, True, True]
    assert min(utterances["score"].to_pylist()) > 7


def test_a_swapped_phone_is_flagged_and_noise_is_not(data, score):
    rows = read_rows(data / "LibriSpeech", limit=4)
    noisy = [soundfile.read(path)[0] for path in rows["audio_path"].to_pylist()]
    noisy = [encode(own + noise(len(own)) * own.std() / 2, subtype="FLOAT") for own in noisy]
    swaps = Simulation({"S": ["M"], "N": ["K"], "IY": ["AA"], "L": ["SH"]})
    phones = score(replace_columns(rows, audio=noisy), simulation=swaps)["phones"].to_pandas()
    flagged = phones.groupby(phones.simulated_from.notna()).mispronounced.mean()
    assert flagged[True] > 0.85
    assert flagged[False] < 0.02


def test_native_speech_is_rarely_doubted(data, score):
    phones = score(read_rows(data / "LibriSpeech", limit=12))["phones"].to_pydict()
    assert len(phones["phone"]) > 500
    assert np.mean(np.not_equal(phones["heard"], phones["phone"])) < 0.05
    assert np.mean(phones["mispronounced"]) < 0.02


def test_without_a_calibration_the_scores_are_null(default_model, default_spec):
    tables = score_rows(source_rows({}), default_model, replace(default_spec, calibration=None))
    phones = tables["phones"]
    assert phones["mispronounced"].null_count == len(phones) > phones["gop_af"].null_count == 0
    for name in ("phones", "words", "utterances"):
        assert tables[name]["score"].null_count == len(tables[name])

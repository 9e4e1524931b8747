import numpy as np
import pytest

from tests.builders import ask, run_tables


def test_a_shared_boundary_counts_once_and_a_pause_twice():
    times = [
        (0.1, 0.2, 0.125, 0.24),
        (0.2, 0.3, 0.24, 0.38),
        (0.5, 0.6, 0.5, 0.75),
        (0.6, 0.7, None, None),
    ]
    names = ("start_s", "end_s", "human_start_s", "human_end_s")
    phones = [
        dict(zip(names, own, strict=True), input_row=0, phone_index=index)
        for index, own in enumerate(times)
    ]
    (found,) = ask(run_tables(phones=phones), "SELECT * EXCLUDE (subset, split) FROM boundaries()")
    assert list(found.values()) == pytest.approx([5, 0.4, 0.6, 0.8, (25 + 40 + 80 + 0 + 150) / 5])


def test_each_aspect_is_set_against_its_own_ratings():
    values = np.random.default_rng(0).integers(0, 11, (20, 4)).astype(float)
    names = ("fluency_score", "human_fluency", "stress_score", "human_stress")
    rows = [dict(zip(names, own, strict=True), input_row=row) for row, own in enumerate(values)]
    found = ask(run_tables(words=rows, utterances=rows), "SELECT aspect, pcc FROM aspects()")
    expected = np.corrcoef(values.T)
    assert {row["aspect"]: row["pcc"] for row in found} == pytest.approx(
        {"sentence fluency": expected[0, 1], "word stress": expected[2, 3]}
    )


def test_marks_are_counted():
    words = [{"omitted": True, "guessed": True}, {"omitted": False, "guessed": True}]
    tables = run_tables(words=words, utterances=[{"mismatch": False, "narrowband": True}])
    counts = {row["mark"]: row["count"] for row in ask(tables, "FROM marks()")}
    assert counts == {"omitted": 1, "guessed": 2, "mismatch": 0, "narrowband": 1}

"""The tables that need no ratings, and the scripts without gopray."""

import duckdb
import pytest

from gopray.database import SQL_FOLDER
from gopray.evaluation.questions import QUESTIONS
from tests.builders import ask, rated_tables, run_tables, write_run

# Speaker, phone, what was heard, gop_af.
SAID = [
    *[("a", "TH", "S", -6)] * 2,
    ("a", "TH", "TH", 0),
    *[("a", "V", "W", -2)] * 3,
    *[("a", "K", "K", 0)] * 3,
    ("a", "ZH", "-", -9),
    *[("b", "TH", "TH", 0)] * 2,
    ("b", "TH", "F", -3),
]
ROWS = [
    dict(zip(("speaker", "phone", "heard", "gop_af"), said, strict=True))
    | {"input_row": row, "mispronounced": said[3] < -5}
    for row, said in enumerate(SAID)
]


def answer(query):
    return [tuple(row.values()) for row in ask(run_tables(phones=ROWS, utterances=ROWS), query)]


def test_confusions():
    assert answer("SELECT phone, heard, times, of_phone FROM confusions()") == [
        ("V", "W", 3, 1),
        ("TH", "S", 2, 2 / 6),
        ("TH", "F", 1, 1 / 6),
        ("ZH", "-", 1, 1),
    ]


def test_weakest_phones_leave_out_the_rare_and_the_faultless():
    assert answer("SELECT speaker, phone, mean_gop_af, worst_heard FROM weakest_phones()") == [
        ("a", "TH", -4, "S"),
        ("a", "V", -2, "W"),
        ("b", "TH", -1, "F"),
    ]


def test_flags_by_phoneme():
    assert answer("SELECT phone, flagged, heard_otherwise FROM phoneme_flags()") == [
        ("ZH", 1, 1),
        ("TH", pytest.approx(2 / 6), 0.5),
        ("V", 0, 1),
        ("K", 0, 0),
    ]


def test_the_sample_runs_from_the_worst_to_the_best():
    assert answer("SELECT input_row FROM sample_utterances(3)") == [(9,), (5,), (11,)]
    assert len(answer("FROM sample_utterances(24)")) == len(SAID)


def test_every_question_runs_in_plain_duckdb_without_deprecated_syntax(tmp_path):
    write_run(tmp_path, rated_tables())
    scripts = [path.read_text(encoding="utf-8") for path in sorted(SQL_FOLDER.glob("*.sql"))]
    strict = "SET table_function_identifier_conversion = 'DISABLE_IMPLICIT_STRING';"
    required = {"native": f"'{tmp_path}'", "cap": "0.01"}
    with duckdb.connect() as connection:
        connection.execute("\n".join([strict, f"SET VARIABLE run = '{tmp_path}';", *scripts]))
        for name, question in QUESTIONS.items():
            arguments = ", ".join(required[key] for key in question.parameters if key in required)
            rows = connection.execute(f"FROM {name}({arguments})").fetchall()
            assert rows or name in (
                "reject_reasons",
                "calibrated_agreement",
                "aspects",
                "boundaries",
            )

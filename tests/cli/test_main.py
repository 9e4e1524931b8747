"""The commands that need no Ray, and the refusals that come before it."""

import json

from gopray.calibration import Calibration
from gopray.errors import Advice
from tests.builders import CLIP, DEMO


def test_sql_sees_the_tables_and_macros(command, run):
    query = "SELECT count(*) AS n, is_wrong(min(human_score)) AS wrong FROM phones"
    assert json.loads(command("sql", run, query, "--json")[1]) == [{"n": 600, "wrong": True}]
    assert json.loads(command("sql", run, "FROM rejects", "--json")[1]) == []
    assert "600" in command("sql", run, query)[1]


def test_an_interruption_shows_our_advice_and_no_librarys_notes(command, run, monkeypatch):
    def interrupt(_):
        error = KeyboardInterrupt()
        error.add_note("when serializing list item 0")
        error.add_note(Advice("go on"))
        raise error

    monkeypatch.setattr("gopray.cli.sql.run", interrupt)
    status, _, printed = command("sql", run, "SELECT 1")
    assert (status, printed) == (130, "gopray: interrupted\ngopray: go on\n")


def test_calibrate_saves_a_new_file_only(command, run, tmp_path):
    path = tmp_path / "new/calibration.json"
    assert command("calibrate", run, "--out", path)[0] == 0
    assert Calibration.load(path, "test-model").fitted_on == "300 rated phones of train"
    assert "already exists" in command("calibrate", run, "--out", path)[2]


def test_a_mistake_gets_one_line_and_changes_nothing(command, run, tmp_path, wav2vec2_base):
    score = ["score", DEMO / "manifest.csv", "--out", tmp_path / "new"]
    before = sorted(tmp_path.rglob("*"))
    for arguments, message in [
        (["score", DEMO / "manifest.csv"], "--out"),
        ([*score, "--limit", "0"], "at least 1"),
        ([*score, "--alpha", "nan"], "from 0 to 1"),
        ([*score, "--column", "voice"], "ROLE=NAME"),
        ([*score, "--split", "test"], "no split named test"),
        ([*score, "--model", wav2vec2_base], "writes letters"),
        ([*score, "--model", tmp_path / "absent"], "is not a folder"),
        ([*score, "--calibration", tmp_path / "absent"], "cannot read"),
        ([*score[:-1], run], "already holds a run"),
        ([*score[:-1], tmp_path], "not an empty folder"),
        ([*score[:-1], "https://127.0.0.1/run"], "must be a folder, or in an object store"),
        (["score", tmp_path / "absent.csv", *score[2:]], "does not exist"),
        ([*score, "--seed", "1"], "need --simulate-errors"),
        ([*score, "--lexicon", DEMO / "manifest.csv"], "manifest.csv, line 1"),
        (["score", CLIP, *score[2:]], "use gopray check"),
        (["check", CLIP], "give the text"),
        (["export", tmp_path], "is not a run"),
        (["evaluate", tmp_path], "is not a run"),
        (["evaluate", run, "--by", "shoe"], "no utterance column named shoe; the columns are"),
        (["evaluate", run, "--table", "native_summary"], "needs --native"),
        (["evaluate", run, "--max-false-rejection", "0.1"], "needs --native"),
        (["evaluate", run, "--native", tmp_path], "is not a run"),
        (["evaluate", run, "--measure", "score"], "no calibration"),
        (["report", tmp_path], "is not a run"),
        (["report", run, "--out", f"{run}/run.json"], "is not a gopray report"),
        (["compare", run, tmp_path], "is not a run"),
        (["sql", run, "SELEC 1"], "syntax error"),
        (["sql", run, "SELECT nothing_here FROM phones"], "nothing_here"),
    ]:
        status, output, errors = command(*arguments)
        assert status != 0
        assert (output, errors.count("\n")) == ("", 1)
        assert message in errors
    assert sorted(tmp_path.rglob("*")) == before

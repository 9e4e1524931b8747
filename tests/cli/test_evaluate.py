import json
from pathlib import Path

import numpy as np
import pytest

from gopray.columns import replace_columns
from gopray.evaluation.questions import QUESTIONS
from tests.builders import rated_tables, run_tables, write_run


def changed(**columns):
    tables = rated_tables()
    filled = {name: [value] * 600 for name, value in columns.items()}
    return tables | {"phones": replace_columns(tables["phones"], **filled)}


def test_every_table_is_printed_with_its_data_and_matches_the_json(command, run):
    arguments = ["evaluate", run, "--native", run]
    tables = json.loads(command(*arguments, "--json")[1])["tables"]
    status, text, errors = command(*arguments)

    assert (status, errors) == (0, "")
    assert list(tables) == list(QUESTIONS)
    assert all(table["title"] in text for table in tables.values() if table["rows"])
    assert "fitted on the train split (exact search); measured on the test split" in text
    shown = next(line.split() for line in text.splitlines() if line.startswith("gop_af"))
    figures = tables["agreement"]["rows"][0]
    assert shown[2:6] == [f"{figures[name]:.3f}" for name in ("threshold", "mcc", "roc_auc", "pcc")]
    assert "see all with --table weakest_phones" in text


def test_the_papers_protocol_says_what_it_does(command, run):
    wanted = ["--table", "agreement", "--table", "regression", "--protocol", "parikh"]
    agreement, regression = json.loads(command("evaluate", run, *wanted, "--json")[1])[
        "tables"
    ].values()
    assert agreement["fitted_on"] == "all rated phones (percentile search)"
    assert agreement["rows"][0]["phones"] == 600
    assert (regression["fitted_on"], regression["measured_on"]) == (
        "the train split",
        "the test split",
    )


@pytest.mark.parametrize(
    ("tables", "note"),
    [
        (changed(human_score=None), "need rated phones"),
        (changed(human_score=2.0), "only one kind"),
        (changed(gop_af=0.1, gop_dnn=0.1, gop_margin=0.1), ""),
        (run_tables(), "no scored phones"),
    ],
    ids=["no ratings", "one class", "constant scores", "empty"],
)
def test_a_run_that_cannot_give_figures_gives_nulls_and_a_report(command, tmp_path, tables, note):
    run = Path(write_run(tmp_path / "run", tables, finished=False).folder)
    native = ["--native", Path(write_run(tmp_path / "native", tables).folder), "--by", "split"]

    status, output, _ = command("evaluate", run, *native, "--json")

    results = json.loads(output, parse_constant=pytest.fail)
    assert status == 0
    assert "unfinished" in results["notes"][0]
    assert note in " ".join(results["notes"])
    rows = [row for table in results["tables"].values() for row in table["rows"]]
    # A fit to each phone still learns that phone's mean rating from a constant score.
    rows = [row for row in rows if row.get("fit") != "per phone"]
    assert {row.get(name) for row in rows for name in ("mcc", "pcc", "threshold")} <= {None}
    assert command("report", run, *native)[0] == 0
    assert ">nan<" not in (run / "report.html").read_text().lower()


def test_a_run_that_has_not_written_its_first_rows_says_so(command, tmp_path):
    write_run(tmp_path, {}, finished=False)
    status, _, errors = command("evaluate", tmp_path)
    assert status == 1
    assert "is unfinished: its phones table has no files" in errors


def test_users_text_stays_text_in_the_terminal(command, tmp_path):
    reject = {"utt_id": "[bold]x\x1b[2J", "reason": "bad_audio", "detail": "", "input_row": 0}
    write_run(tmp_path, run_tables(rejects=[reject]))
    assert "[bold]x\\x1b[2J" in command("evaluate", tmp_path)[1]


def test_the_gate_fails_above_the_limit_and_when_it_has_nothing_to_judge(command, run, tmp_path):
    def gate(learners, native, limit):
        options = ["--table", "overview", "--max-false-rejection", limit]
        return command("evaluate", learners, "--native", native, *options)[::2]

    table = ["--native", run, "--table", "native_rejection", "--json"]
    rows = json.loads(command("evaluate", run, *table)[1])["tables"]["native_rejection"]["rows"]
    share = rows[0]["at_threshold"]
    assert gate(run, run, share) == (0, "")
    assert gate(run, run, np.nextafter(share, 0))[0] == 1
    flagging = Path(write_run(tmp_path / "flagging", changed(mispronounced=True)).folder)
    assert "`mispronounced` flags 100.000%" in gate(run, flagging, 0.9)[1]
    assert gate(run, Path(write_run(tmp_path / "empty", run_tables()).folder), 1)[0] == 1


def test_a_native_run_from_another_model_is_refused(command, run, tmp_path):
    other = Path(write_run(tmp_path / "other", rated_tables(), model={"id": "other"}).folder)
    status, _, errors = command("evaluate", run, "--native", other)
    assert status == 1
    assert "another model" in errors


def test_runs_are_compared_measure_by_measure(command, run, tmp_path):
    other = Path(write_run(tmp_path / "other", rated_tables(seed=1)).folder)
    rows = json.loads(command("compare", run, other, "--json")[1])["tables"]["agreement"]["rows"]
    alone = json.loads(command("evaluate", other, "--table", "agreement", "--json")[1])
    assert [row.pop("run") for row in rows] == [str(run), str(other)] * 3
    assert [row["mcc"] for row in rows[1::2]] == [
        row["mcc"] for row in alone["tables"]["agreement"]["rows"]
    ]
    assert f"{other}: fitted on the train split" in command("compare", run, other)[1]

"""`gopray report`: one HTML file that needs nothing else."""

import os
from pathlib import Path
from typing import Any

import jinja2

from gopray import __version__
from gopray.database import open_run
from gopray.errors import GoprayError
from gopray.evaluation.answers import Answer, Evaluation, Options
from gopray.evaluation.cells import cell
from gopray.files import exists, open_file
from gopray.report import charts
from gopray.report.samples import sample_utterances
from gopray.run import Run
from gopray.storage import write_bytes

# These bound the page's size, whatever the run's.
TABLE_ROWS = 200
TEXT_CHARACTERS = 120
OPENING = b'<!doctype html>\n<html lang="en" class="gopray-report">'


def write_report(run: Run, options: Options, out: str | None, with_audio: bool = True) -> str:
    record, out = run.read_record(), out or os.path.join(run.name, "report.html")
    _check_replaceable(out)
    with open_run(run) as connection:
        evaluation = Evaluation(connection, record, options)
        answers = {name: answer for name, answer in evaluation.answers().items() if answer.rows}
        page = _template().render(
            name=os.path.basename(run.folder),
            version=__version__,
            record=record,
            notes=evaluation.notes,
            measure=options.only_measure,
            headlines=_headlines(evaluation, answers),
            answers=answers,
            charts=_charts(evaluation, answers),
            samples=sample_utterances(connection, with_audio, record["selection"]["columns"]),
            with_audio=with_audio,
            table_rows=TABLE_ROWS,
        )
    write_bytes(out, page.encode(errors="replace"))
    return out


def _check_replaceable(path: str) -> None:
    if exists(path):
        with open_file(path) as file:
            if file.read(len(OPENING)) != OPENING:
                raise GoprayError(f"{path} exists and is not a gopray report; choose another --out")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def short(value: object, name: str = "") -> str:
        text = cell(name, value)
        return text if len(text) <= TEXT_CHARACTERS else text[:TEXT_CHARACTERS] + "…"

    environment.filters["cell"] = short
    return environment.get_template("page.html")


def _whole(evaluation: Evaluation, answers: dict[str, Answer], name: str) -> list[dict[str, Any]]:
    """A table's rows for the run as a whole, even where the page's tables are broken down."""
    if name in answers and evaluation.options.group_by:
        return evaluation.whole_rows(name)
    return answers[name].rows if name in answers else []


def _headlines(evaluation: Evaluation, answers: dict[str, Answer]) -> dict[str, str]:
    measure, splits = evaluation.options.only_measure, _whole(evaluation, answers, "overview")
    phones = sum(split["phones"] for split in splits)
    rejects = _whole(evaluation, answers, "reject_reasons")
    figures = {
        "utterances": cell("", sum(split["utterances"] for split in splits)),
        "phones": cell("", phones),
        "rejected rows": cell("", sum(reason["utterances"] for reason in rejects)),
    }
    for column, label in {"flagged": "flagged", "heard_otherwise": "heard otherwise"}.items():
        if splits and splits[0][column] is not None:
            share = sum(split[column] * split["phones"] for split in splits) / phones
            figures[f"phones {label}"] = cell(column, share)
    for row in _whole(evaluation, answers, "agreement"):
        if row["measure"] == measure:
            labels = {"pcc": "PCC", "mcc": "MCC", "roc_auc": "ROC AUC"}
            figures |= {f"{measure} {labels[key]}": cell(key, row[key]) for key in labels}
    for row in _whole(evaluation, answers, "native_summary"):
        column = "beaten" if row["flagged"] is None else "flagged"
        figures[f"native phones {column}"] = cell(column, row[column])
    return figures


def _charts(evaluation: Evaluation, answers: dict[str, Answer]) -> dict[str, str]:
    drawn, measure = {}, evaluation.options.only_measure
    agreement = _whole(evaluation, answers, "agreement")
    source = ("rated_distributions", ["protocol"]) if agreement else ("distributions", [])
    if histograms := evaluation.rows(*source):
        thresholds = {row["measure"]: row["threshold"] for row in agreement}
        drawn["violins"] = charts.violins(histograms, thresholds)
    if agreement and (points := evaluation.rows("curves", ["protocol"])):
        drawn["curves"] = charts.curves(points)
    at_threshold, otherwise = f"flagged by {measure}", "heard as something else"
    for name, series in {
        "phoneme_errors": {"flagged": at_threshold, "rated_wrong": "rated wrong"},
        "phoneme_flags": {"flagged": "flagged", "heard_otherwise": otherwise},
        "native_phonemes": {"at_threshold": at_threshold, "heard_otherwise": otherwise},
    }.items():
        if rows := _whole(evaluation, answers, name):
            drawn[name] = charts.phoneme_bars(rows, series)
    return drawn

"""Put the standard questions to a run, and say what each answer was fitted and measured on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from gopray.database import Connection, fetch, run_pattern
from gopray.errors import GoprayError
from gopray.evaluation.questions import QUESTIONS, Question
from gopray.run import Run

# What each protocol fits on, and what it measures on.
DATA = {
    "train-test": ("the train split", "the test split"),
    "speaker-folds": ("four of five speaker folds", "the fifth, each in turn"),
    "same-data": ("all rated phones", "the same phones, which flatters"),
}


@dataclass(frozen=True)
class Options:
    protocol: str | None = None
    search: str | None = None
    group_by: str | None = None
    only_measure: str = "gop_af"
    native: str | Path | None = None
    cap: float = 0.01


@dataclass(frozen=True)
class Answer:
    title: str
    fitted_on: str | None
    measured_on: str
    rows: list[dict[str, Any]]

    @property
    def basis(self) -> str:
        fitted = f"fitted on {self.fitted_on}; " if self.fitted_on else ""
        return f"{fitted}measured on {self.measured_on}"


@dataclass
class Evaluation:
    """Binds the options to a run's connection, as DuckDB variables of the same names."""

    connection: Connection
    record: dict[str, Any]
    options: Options = Options()

    def __post_init__(self) -> None:
        (facts,) = fetch(
            self.connection,
            """
            SELECT default_protocol() AS protocol, count(*) AS phones, count(score) AS scored,
                   count(human_score) AS rated, count(DISTINCT is_wrong(human_score)) AS classes,
                   protocol_search($1::VARCHAR, $2::VARCHAR) AS search
            FROM phones
            """,
            self.options.protocol,
            self.options.search,
        )
        self.default_protocol, self.is_rated = facts["protocol"], facts["rated"] > 0
        if self.options.protocol == "train-test" != self.default_protocol:
            raise GoprayError("the train-test protocol needs rated splits named train and test")
        if self.options.only_measure == "score" and not facts["scored"]:
            raise GoprayError("this run has no `score`, as its model had no calibration")
        protocol = self.options.protocol or self.default_protocol
        self.options = replace(self.options, protocol=protocol, search=facts["search"])
        self.notes = self._notes(facts)
        # The gate and the report's charts ask again for rows that a table has shown.
        self._fetch = cache(partial(fetch, self.connection))
        native = self.options.native and self._native_pattern(Run(self.options.native))
        for name, value in (asdict(self.options) | {"native": native}).items():
            self.connection.execute(f"SET VARIABLE {name} = ?", [value])

    def answer(self, name: str) -> Answer | None:
        """None if the run lacks what the question needs."""
        question = QUESTIONS[name]
        is_native = "native" in question.parameters
        if (question.fits and not self.is_rated) or (is_native and not self.options.native):
            return None
        rows = self.rows(name, question.parameters)
        if not self.options.group_by:
            rows = [{key: row[key] for key in row if key != "subset"} for row in rows]
        title = question.title.format(**asdict(self.options))
        return Answer(title, *self._data(name, question), rows)

    def answers(self, names: Sequence[str] = tuple(QUESTIONS)) -> dict[str, Answer]:
        return {name: answer for name in names if (answer := self.answer(name))}

    def whole_rows(self, name: str) -> list[dict[str, Any]]:
        """The answer's rows, not broken down."""
        return self.rows(name, [key for key in QUESTIONS[name].parameters if key != "group_by"])

    def rows(self, macro: str, parameters: Sequence[str]) -> list[dict[str, Any]]:
        arguments = ", ".join(f"{name} := getvariable('{name}')" for name in parameters)
        return self._fetch(f"FROM {macro}({arguments})")

    def _data(self, name: str, question: Question) -> tuple[str | None, str]:
        protocol, is_native = str(self.options.protocol), "native" in question.parameters
        if protocol == "parikh":
            protocol = self.default_protocol if question.fits == "curve" else "same-data"
        if is_native and protocol == "speaker-folds":
            protocol = "same-data"
        fitted_on, measured_on = DATA[protocol]
        if "search" in question.parameters:
            fitted_on += f" ({self.options.search} search)"
        if name == "calibrated_agreement":
            calibration = self.record.get("calibration")
            return calibration and calibration["fitted_on"], "each split"
        if is_native:
            both = f"the native run, and {measured_on}" if "cap" in question.parameters else None
            is_fitted = self.is_rated and "protocol" in question.parameters
            return fitted_on if is_fitted else None, both or "the native run"
        return (fitted_on, measured_on) if question.fits else (None, "the whole run")

    def _notes(self, facts: dict[str, Any]) -> list[str]:
        cases = [
            (
                not self.record.get("finished"),
                "The run is unfinished, so some rows are missing. Repeat its command to finish it.",
            ),
            (not facts["phones"], "The run has no scored phones."),
            (
                facts["phones"] and not facts["rated"],
                "Thresholds, MCC, ROC AUC and PCC need rated phones; this run has none.",
            ),
            (
                facts["classes"] == 1,
                "Thresholds, MCC and ROC AUC need phones rated wrong (under 0.5) and phones "
                "rated right; this run has only one kind.",
            ),
            (
                self.record.get("simulation"),
                "This run's errors are simulated: its reference phones were edited and labelled "
                "by gopray.",
            ),
        ]
        return [note for applies, note in cases if applies]

    def _native_pattern(self, native: Run) -> str:
        theirs = native.read_record()
        for what, value in {
            "model": lambda record: record["model"]["id"],
            "aligning model": lambda record: (record.get("align_model") or {}).get("id"),
            "alpha": lambda record: record["settings"]["alpha"],
            "calibration": lambda record: record["calibration"],
        }.items():
            if value(theirs) != value(self.record):
                raise GoprayError(
                    f"{native.name} was scored with another {what}, so this run's thresholds "
                    "do not apply to it; score both alike"
                )
        if not theirs.get("finished"):
            raise GoprayError(f"the native run {native.name} is unfinished; repeat its command")
        native.check_readable()
        return run_pattern(self.connection, native)


def check_false_rejection(evaluation: Evaluation, limit: float) -> None:
    """The release gate: the native run's own flags, and the learners' threshold, in any subset."""
    measure = evaluation.options.only_measure
    answers = evaluation.answers(["native_summary", "native_rejection"])
    shares = [("`mispronounced`", row["flagged"]) for row in answers["native_summary"].rows]
    if fitted := answers.get("native_rejection"):
        own = [row["at_threshold"] for row in fitted.rows if row["measure"] == measure]
        shares += [(f"the {measure} threshold", share) for share in own]
    known = [(share, name) for name, share in shares if share is not None]
    if not known:
        raise GoprayError("the gate needs native phones, and a calibration or a rated run")
    share, name = max(known)
    if share > limit:
        raise GoprayError(f"{name} flags {share:.3%} of native phones, over the limit {limit:.3%}")

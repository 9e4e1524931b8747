"""Every command's arguments. Nothing heavy is imported here, so that help is instant."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from gopray import __version__
from gopray.evaluation.questions import PROTOCOLS, QUESTIONS, SEARCHES
from gopray.measures import GOP_COLUMNS
from gopray.sources.roles import ROLES

EXPORTS = ("textgrid", "ctm", "csv")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> Parser:
    parser = Parser(prog="gopray", description="Score the pronunciation of every phone in speech.")
    parser.add_argument("--version", action="version", version=f"gopray {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    demo = command("demo", "score the bundled synthetic clips, and show what was found")
    demo.add_argument("--out", type=_folder, metavar="RUN", help="default: a temporary folder")

    check = command("check", "score one recording, and show its words and phones")
    add = check.add_argument
    add("audio", metavar="AUDIO", help="a file or URL, or - for standard input")
    add("text", metavar="TEXT", nargs="?", help="what should have been said")
    add("--phones", help="score against these, in ARPAbet or IPA, with | between words")
    add("--json", action="store_true", help="print JSON")
    _add_model_options(check)

    score = command("score", "score a corpus into Parquet tables")
    _add_source_options(score, "RUN", "all")
    _add_model_options(score)
    add = score.add_argument
    add("--batch-seconds", type=_number(float, 0.1), metavar="S", help="audio in a model batch")
    _add_cluster_options(score)
    add("--gpus", type=_number(int, 0), metavar="N", help="GPUs to use; default: all it can get")

    add = score.add_argument_group("simulated errors, for correct speech").add_argument
    add("--simulate-errors", action="store_true", help="edit some reference phones, and label them")
    add("--substitutions", type=Path, metavar="CSV", help="columns from, to; default: the paper's")
    add("--error-rate", dest="rate", type=_number(float, 1e-6, 1), help="of those phones (0.5)")
    add("--seed", type=_number(int, 0), metavar="N")

    evaluate = command("evaluate", "say how well a run's scores agree with its ratings, and more")
    _add_run_options(evaluate)
    _add_protocol_options(evaluate)
    _add_native_options(evaluate)
    add = evaluate.add_argument
    add("--table", action="append", choices=QUESTIONS, metavar="NAME", help="one of: %(choices)s")
    add(
        "--max-false-rejection",
        type=_number(float, 0, 1),
        metavar="SHARE",
        help="exit with status 1 if more of the native phones are flagged",
    )

    report = command("report", "write a run's tables and charts as one HTML file")
    _add_protocol_options(report)
    _add_native_options(report)
    add = report.add_argument
    add("run", metavar="RUN")
    add("--out", metavar="FILE", help="default: RUN/report.html")
    add("--no-audio", action="store_true", help="leave the speakers' recordings out")

    compare = command("compare", "set several runs' figures side by side")
    compare.add_argument("runs", nargs="+", metavar="RUN")
    compare.add_argument("--json", action="store_true", help="print JSON")
    _add_protocol_options(compare)

    sql = command("sql", "query a run's tables: phones, words, utterances and rejects")
    _add_run_options(sql)
    sql.add_argument("query", metavar="QUERY", help="DuckDB SQL")

    export = command("export", "write a run as Praat TextGrids, CTM and CSV")
    add = export.add_argument
    add("run", metavar="RUN")
    add("--format", action="append", type=str.lower, choices=EXPORTS, help="default: all three")
    add("--out", type=_folder, metavar="FOLDER", help="default: RUN/export")

    calibrate = command("calibrate", "fit `score` and `mispronounced` to a run's human ratings")
    add = calibrate.add_argument
    add("run", metavar="RUN")
    add("--out", type=Path, required=True, metavar="FILE", help="a new JSON file")
    add("--split", action="append", metavar="S", help="default: train if it is rated, else all")
    add("--per-phone", action="store_true", help="give each common phone its own threshold")

    recalibrate = command("recalibrate", "copy a run with another calibration, running no model")
    add = recalibrate.add_argument
    add("run", metavar="RUN")
    add("--calibration", type=Path, required=True, metavar="FILE", help="from `gopray calibrate`")
    add("--out", required=True, metavar="NEW_RUN", help="a new or empty folder")

    train = command("train", "train a phone head and a scorer over a speech encoder")
    _add_source_options(train, "MODEL", "those named train*, and rows with no split")
    _add_lexicon_option(train)
    _add_training_options(train)
    add = train.add_argument
    add("--native-hours", type=_number(float, 0), metavar="H", help="most unrated speech (3)")
    add("--learner-hours", type=_number(float, 0), metavar="H", help="most rated speech (all)")
    add("--transcripts", choices=("informed", "reference"), help="of learners (informed)")
    add("--tuned-layers", type=_number(int, 0), metavar="N", help="of the encoder, for a GPU (0)")
    add("--no-scorer", dest="with_scorer", action="store_false", help="train only a phone head")

    study = command("study", "train and measure the nine mixes of speech of Shi et al. 2023")
    _add_source_options(study, "FOLDER", "those named train*, and rows with no split")
    _add_training_options(study)
    add = study.add_argument
    add("--hours", type=_number(float, 1e-3), default=1.0, help="for the paper's 960 (1)")
    add("--learners", required=True, metavar="SOURCE", help="rated test speech, with ages")
    add("--native", required=True, metavar="SOURCE", help="native test speech")
    add("--native-limit", type=_number(int, 1), metavar="N", help="use only its first N rows")
    add("--boundaries", required=True, metavar="SOURCE", help="speech with people's boundaries")
    return parser


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    add, cache = parser.add_argument, Path.home() / ".cache" / "gopray"
    add("--cache", type=Path, default=cache, metavar="FOLDER", help="default: ~/.cache/gopray")
    add("--encoder", metavar="NAME", help="a Whisper or wav2vec2 checkpoint (whisper-small)")
    add("--layers", type=_layers, metavar="N,N", help="the encoder's layers to use (6,8,10)")
    add("--epochs", type=_number(int, 1), metavar="N")
    add("--seed", type=_number(int, 0), metavar="N")
    _add_cluster_options(parser)


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group().add_argument
    where("--address", help="a Ray cluster to use; default: start one on this machine")
    where("--cpus", type=_number(int, 1), metavar="N", help="cores to use here; default: all")


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="a folder from `gopray train`, or a phone-CTC checkpoint: NAME[@REVISION]")
    add("--align-model", metavar="MODEL", help="another model, or `default`, for the boundaries")
    add("--calibration", type=Path, metavar="FILE", help="from `gopray calibrate`")
    add("--alpha", type=_number(float, 0, 1), help="the margin's weight in gop_combined (0.5)")
    add("--precision", choices=("auto", "float32"), help="auto is int8 or float16, where faster")
    _add_lexicon_option(parser)


def _add_lexicon_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lexicon", metavar="FILE", help="a word and its phones on each line")


def _add_source_options(parser: argparse.ArgumentParser, out: str, default_splits: str) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a Hub dataset, a manifest, a Parquet file, or a folder; local, or a URL such as s3://",
    )
    kind, place = (str, "a folder or URL") if out == "RUN" else (_folder, "a folder")
    add("--out", type=kind, required=True, metavar=out, help=f"{place}: new, or this job's own")
    add("--split", action="append", metavar="S", help=f"repeatable; default: {default_splits}")
    add("--limit", type=_number(int, 1), metavar="N", help="use only the first N rows")
    add("--config", help="a Hub dataset's configuration")
    add("--revision", help="a Hub dataset's branch, tag or commit")
    add(
        "--column",
        type=_column,
        action="append",
        metavar="ROLE=NAME",
        help=f"the column that holds one of: {', '.join(ROLES)}",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the --out folder of `gopray score`")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_protocol_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--protocol", choices=PROTOCOLS, help="default: train-test if possible, else speaker-folds")
    add("--search", choices=SEARCHES, help="for thresholds; default: exact, unless parikh")
    add("--by", dest="group_by", metavar="COLUMN", help="an utterance column, or age_group")


def _add_native_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--native", metavar="RUN", help="a run of native speech, for false rejections")
    add("--cap", type=_number(float, 0, 1), metavar="SHARE", help="of native phones flagged (0.01)")
    add(
        "--measure",
        dest="only_measure",
        choices=(*GOP_COLUMNS, "score"),
        metavar="COLUMN",
        help="for the tables by phoneme: a GOP or score (gop_af)",
    )


def _number(kind: type, least: float, most: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not (least <= value <= most and math.isfinite(value)):
            limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    return number


def _folder(text: str) -> Path:
    if "://" in text:
        raise argparse.ArgumentTypeError(f"must be a folder on a mounted disk, not {text}")
    return Path(text)


def _column(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if role not in ROLES or not equals:
        raise argparse.ArgumentTypeError(f"must be ROLE=NAME, such as text=sentence, not {text}")
    return role, name


def _layers(text: str) -> tuple[int, ...]:
    return tuple(sorted({int(_number(int, 1)(part)) for part in text.split(",")}))

"""A run as Praat TextGrids, CTM and CSV files, written one part at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from praatio.utilities.textgrid_io import getTextgridAsStr

from gopray.errors import GoprayError
from gopray.results import Utterance, to_utterances
from gopray.run import Run
from gopray.schemas import TABLES

# A spreadsheet would run these as formulas. A dash alone, which is a deletion, is safe.
FORMULA = r"^([=+@\t\r\n]|-.)"
UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f\x7f/\\<>:"|?*%]|^[.\s-]')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
LONGEST_NAME_BYTES = 200


def export(run: Run, out: Path, formats: Sequence[str]) -> None:
    run.check_readable()
    outputs = {"textgrid": ["textgrids"], "ctm": ["words.ctm", "phones.ctm"]}
    outputs["csv"] = [f"{name}.csv" for name in TABLES]
    if taken := [name for own in formats for name in outputs[own] if (out / name).exists()]:
        raise GoprayError(f"{out / taken[0]} already exists; choose another --out, or delete it")
    out.mkdir(parents=True, exist_ok=True)
    for name in dict.fromkeys(formats):
        WRITERS[name](run, out)


def _utterances(run: Run) -> Iterator[tuple[dict[str, Any], Utterance]]:
    for tables in map(run.read_part, run.parts()):
        if tables.get("utterances"):
            rows = tables["utterances"].select(["utt_id", "input_row", "audio_start_s"])
            yield from zip(rows.to_pylist(), to_utterances(tables), strict=True)


def _write_csv(run: Run, out: Path) -> None:
    with ExitStack() as files:
        writers: dict[str, pyarrow.csv.CSVWriter] = {}
        for name, table in (own for part in run.parts() for own in run.read_part(part).items()):
            table = pa.table(
                [_as_text(column) for column in table.columns],
                _as_text(pa.array(table.column_names)).to_pylist(),
            )
            if name not in writers:
                writer = pyarrow.csv.CSVWriter(out / f"{name}.csv", table.schema)
                writers[name] = files.enter_context(writer)
            writers[name].write_table(table)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    return pc.replace_substring_regex(column, FORMULA, r"'\1")


def _write_ctm(run: Run, out: Path) -> None:
    with (
        (out / "words.ctm").open("w", encoding="utf-8") as words,
        (out / "phones.ctm").open("w", encoding="utf-8") as phones,
    ):
        for row, utterance in _utterances(run):
            for word in (word for word in utterance.words if not word.omitted):
                words.write(_ctm_line(row["utt_id"], word, word.word or "<unk>", 10))
                phones.writelines(
                    _ctm_line(row["utt_id"], own, own.phone, 2) for own in word.phones
                )


def _ctm_line(utt_id: str, span: Any, label: str, full_mark: int) -> str:
    name, label = (re.sub(r"\s|%|^;", _escape, text) for text in (utt_id, label))
    confidence = "" if span.score is None else f" {span.score / full_mark:.3f}"
    return f"{name} 1 {span.start_s:.3f} {span.end_s - span.start_s:.3f} {label}{confidence}\n"


def _escape(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())


def _write_textgrids(run: Run, out: Path) -> None:
    (out / "textgrids").mkdir()
    for row, utterance in _utterances(run):
        name = UNSAFE_IN_NAME.sub(_escape, row["utt_id"])
        name = name.encode()[:LONGEST_NAME_BYTES].decode(errors="ignore")
        name = f"%{name}" if WINDOWS_DEVICE.match(name) else name
        # Ids may differ only in case, or past the length that a file's name can have.
        while (path := out / "textgrids" / f"{name}.TextGrid").exists():
            name += f"#{row['input_row']}"
        path.write_text(_textgrid(utterance, row["audio_start_s"] or 0), encoding="utf-8")


def _textgrid(utterance: Utterance, offset_s: float) -> str:
    """Its times are those of the audio file, of which the utterance may be a segment."""
    read = [word for word in utterance.words if word.end_s > word.start_s]
    phones = [phone for word in read for phone in word.phones]
    end_s = round(offset_s + max([utterance.duration_s, *(word.end_s for word in read)]), 4)

    def tier(name: str, kind: str, entries: list[tuple[Any, ...]]) -> dict[str, Any]:
        return {"class": kind, "name": name, "xmin": 0, "xmax": end_s, "entries": entries}

    def intervals(name: str, spans: Sequence[Any], label: Callable[[Any], str]) -> dict[str, Any]:
        entries = [
            (round(offset_s + own.start_s, 4), round(offset_s + own.end_s, 4), label(own))
            for own in spans
        ]
        return tier(name, "IntervalTier", entries)

    def score(span: Any) -> str:
        return "" if span.score is None else f"{span.score:.2f}"

    omitted: dict[float, list[str]] = {}
    for word in (word for word in utterance.words if word.omitted):
        omitted.setdefault(round(offset_s + word.start_s, 4), []).append(word.word or "?")
    tiers = [
        intervals("words", read, lambda word: word.word or ""),
        intervals("phones", phones, lambda phone: phone.phone),
        intervals("heard", phones, lambda phone: phone.heard),
        intervals("word scores", read, score),
        intervals("phone scores", phones, score),
        tier("omitted", "TextTier", [(time, " ".join(own)) for time, own in omitted.items()]),
    ]
    grid = {"xmin": 0, "xmax": end_s, "tiers": tiers}
    return str(getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True))


WRITERS = {"textgrid": _write_textgrids, "ctm": _write_ctm, "csv": _write_csv}

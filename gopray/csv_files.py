"""CSV files, as editors and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gopray.errors import GoprayError
from gopray.files import read_text

DELIMITERS = ",;\t|"
# Spreadsheets may put a title, or Excel's "sep=;", above the header.
HEADER_SEARCH_LINES = 20
AUDIO_FILE = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4a|webm|sph)\b", re.IGNORECASE)


# The module's own limit is under an hour's reading.
csv.field_size_limit(1 << 24)


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def read_csv(path: str | Path, expected: set[str]) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows. The header is the first line with an `expected` heading."""
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter = _find_header(lines, expected)
    try:
        records = iter(list(_records(lines, start, delimiter, path)))
    except GoprayError:
        if delimiter != "\t":
            raise
        # Common Voice, like most programs that write tabs, does not escape its quotes.
        records = _records(lines, start, delimiter, path, csv.QUOTE_NONE)
    header = next(records, (0, []))[1]
    rows = []
    for line, cells in records:
        if len(cells) > len(header):
            raise GoprayError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings; "
                f"put quotes around a text that holds {delimiter!r}"
            )
        if cells != header:
            rows.append(cells + [""] * (len(header) - len(cells)))
    return [name or f"column_{number}" for number, name in enumerate(header, start=1)], rows


def _find_header(lines: list[str], expected: set[str]) -> tuple[int, str]:
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        for delimiter in DELIMITERS:
            names = {plain_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if len(names - {""}) > 1 and names & expected:
                return number, delimiter
    return 0, max(DELIMITERS, key="".join(lines[:1]).count)


def _records(
    lines: list[str], start: int, delimiter: str, path: str | Path, quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not blank, less any empty cells at its end."""
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    advice = 'put quotes around the whole cell, and write a quote inside it as ""'
    line = start + 1
    try:
        for record in reader:
            if any("\n" in cell and AUDIO_FILE.search(cell) for cell in record):
                raise GoprayError(f"{path}, line {line}: a quote swallows the next rows; {advice}")
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise GoprayError(f"{path}, line {line}: {error}; {advice}") from error

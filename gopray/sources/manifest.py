"""Manifests in CSV, TSV or JSON Lines, Common Voice's and NeMo's included: a row for each clip."""

import json
import os
import re
from collections.abc import Iterator

import pyarrow as pa

from gopray.csv_files import plain_name, read_csv
from gopray.errors import GoprayError
from gopray.files import exists, read_text
from gopray.sources.layout import find_layout
from gopray.sources.names import suffix
from gopray.sources.roles import ROLES
from gopray.sources.shard import Selection, Shard, rows_table, table_shards

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", *JSON_SUFFIXES)
# No leading zero and few enough digits, so that a code never loses any as a number.
INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})")
DECIMAL = re.compile(INTEGER.pattern + r"(\.[0-9]+)?")
SPACE_OR_COMMA = re.compile(r"[\s,]*")


def manifest_shards(file: str, selection: Selection, split: str | None) -> Iterator[Shard]:
    table = _read_json(file) if suffix(file) in JSON_SUFFIXES else _read_csv(file, selection)
    if not table.num_columns:
        raise GoprayError(f"{file} is empty; it needs the columns audio and text")
    folder = os.path.dirname(file)
    is_common_voice = {"client_id", "path"} <= set(map(plain_name, table.column_names))
    if is_common_voice and exists(f"{folder}/clips"):
        folder += "/clips"
    return table_shards(table, file, folder, selection.columns, split)


def _read_csv(file: str, selection: Selection) -> pa.Table:
    audio_names = {plain_name(selection.columns.get("audio", "audio")), *ROLES["audio"]}
    names, rows = read_csv(file, audio_names)
    schema = pa.schema([(name, pa.string()) for name in names])
    extras = find_layout(schema, selection.columns, file).extras if names else {}
    columns = {name: [row[index] or None for row in rows] for index, name in enumerate(names)}
    table = pa.table(columns, schema)
    for name in extras:
        table = table.set_column(names.index(name), name, table[name].cast(_type(columns[name])))
    return table


def _type(cells: list[str | None]) -> pa.DataType:
    values = {cell for cell in cells if cell}
    for pattern, kind in ((INTEGER, pa.int64()), (DECIMAL, pa.float64())):
        if values and all(map(pattern.fullmatch, values)):
            return kind
    return pa.string()


def _read_json(file: str) -> pa.Table:
    """One object after another, on one line each or not, or an array of them."""
    text, decoder, place = read_text(file), json.JSONDecoder(), 0
    rows = []
    while (gap := SPACE_OR_COMMA.match(text, place)) and gap.end() < len(text):
        try:
            value, place = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise GoprayError(f"{file}, line {error.lineno}: not JSON ({error.msg})") from error
        rows += value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        raise GoprayError(f'{file} should hold an object for each clip: {{"audio": …, "text": …}}')
    return rows_table(rows, file)

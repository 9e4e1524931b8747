"""Kaldi data folders: wav.scp and text, and perhaps segments, utt2spk, spk2age and spk2gender."""

import os
from collections.abc import Iterator
from typing import Any

from gopray.errors import GoprayError
from gopray.files import exists
from gopray.sources.shard import Selection, Shard, rows_table, table_shards
from gopray.sources.speechocean import read_annotations
from gopray.sources.text_files import read_keyed_lines

# The folders that a corpus is tried in, to find where its relative paths start from.
PROBES = 20


def kaldi_shards(splits: list[str], selection: Selection) -> Iterator[Shard]:
    annotations = read_annotations(os.path.dirname(splits[0]))
    for split in splits:
        if rows := [row | annotations.get(row["id"], {}) for row in _rows(split)]:
            table, name = rows_table(rows, split), os.path.basename(split)
            yield from table_shards(table, split, _root(split, rows), selection.columns, name)


def _root(split: str, rows: list[dict[str, Any]]) -> str:
    """Kaldi's paths start from wherever its recipe is run: most often two folders up."""
    parent = os.path.dirname(split)
    folders = [split, parent, os.path.dirname(parent), os.getcwd()]
    paths = [row["audio"] for row in rows[:PROBES] if row["audio"]]
    found = (own for path in paths for own in folders if exists(os.path.join(own, path)))
    return next(found, parent)


def _rows(split: str) -> list[dict[str, Any]]:
    speakers, ages, genders = (
        dict(read_keyed_lines(f"{split}/{name}")) if exists(f"{split}/{name}") else {}
        for name in ("utt2spk", "spk2age", "spk2gender")
    )
    texts, recordings = (_unique(f"{split}/{name}") for name in ("text", "wav.scp"))
    clips: dict[str, dict[str, Any]] = {name: {"audio": path} for name, path in recordings.items()}
    if exists(f"{split}/segments"):
        clips = {}
        for name, rest in _unique(f"{split}/segments").items():
            if len(fields := rest.split()) < 3:
                raise GoprayError(f"{split}/segments needs a recording, start and end for {name}")
            clips[name] = {"audio": recordings.get(fields[0]), "start": fields[1], "end": fields[2]}
    clips |= {name: {"audio": None} for name in sorted(texts.keys() - clips.keys())}
    rows = []
    for name, clip in clips.items():
        speaker = speakers.get(name, "")
        age = ages.get(speaker, "")
        own = {"gender": genders.get(speaker), "age": int(age) if age.isdecimal() else None}
        rows.append({"id": name, **clip, "text": texts.get(name, ""), "speaker": speaker, **own})
    return rows


def _unique(file: str) -> dict[str, str]:
    """The files are joined by their keys, so a repeated one could pair the wrong lines."""
    found: dict[str, str] = {}
    for key, rest in read_keyed_lines(file):
        if key in found:
            raise GoprayError(f"{file} has two lines for {key}; give each its own id")
        found[key] = rest
    return found

"""Folders of recordings with their texts or labels beside them: MFA's, TIMIT and L2-ARCTIC."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gopray.errors import GoprayError
from gopray.sources.labels import ERROR_MARK, Interval, read_tiers
from gopray.sources.names import AUDIO_SUFFIXES, split_in_name, stem
from gopray.sources.shard import Selection, Shard, rows_table, table_shards

# L2-ARCTIC keeps each kind of file in a folder of its own, within the speaker's.
KIND_FOLDER = re.compile(r"(^|/)(wavs?|audio|transcripts?|annotation|textgrid)(?=/[^/]*$)")
NO_TRANSCRIPT = re.compile(r"readme|licen[cs]e|notes|lexicon|dict|speakers|prompts", re.IGNORECASE)
TEXT_SUFFIXES = (".lab", ".txt")
LABEL_SUFFIXES = (".phn", ".textgrid")


def recording_shards(folder: str, names: list[str], selection: Selection) -> Iterator[Shard] | None:
    """None if no recording among the folder's files has a text or labels."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        base, ending = os.path.splitext(KIND_FOLDER.sub("", name).lstrip("/"))
        is_annotation = ending.lower() == ".textgrid" and "/annotation/" in f"/{name}"
        groups[base]["annotation" if is_annotation else ending.lower()] = name
    described = {*TEXT_SUFFIXES, *LABEL_SUFFIXES, "annotation"}
    if not any(own.keys() & AUDIO_SUFFIXES and own.keys() & described for own in groups.values()):
        return None
    # Unmarked phones are right only if someone was marking errors.
    is_marked = not any("annotation" in own for own in groups.values()) and any(
        ERROR_MARK.fullmatch(interval.label)
        for own in groups.values()
        if ".textgrid" in own
        for _, intervals in _tiers(folder, own[".textgrid"])
        for interval in intervals
    )
    rows = [row for base, own in groups.items() for row in _rows(folder, base, own, is_marked)]
    return table_shards(rows_table(rows, folder), folder, folder, selection.columns)


def _rows(
    folder: str, base: str, files: dict[str, str], is_marked: bool
) -> Iterator[dict[str, Any]]:
    text = next((files[ending] for ending in TEXT_SUFFIXES if ending in files), None)
    parent = os.path.basename(os.path.dirname(base))
    split = split_in_name(f"{os.path.dirname(base)}/.")
    row = {"id": os.path.basename(base), "speaker": parent, "split": split, "text_file": text}
    if parent.lower() == split:
        row["speaker"] = None
    clips: list[dict[str, Any]] = [row]
    if ".phn" in files:
        # Every TIMIT speaker has an SA1.
        name = "_".join(filter(None, (parent, row["id"])))
        row |= {"id": name, "text_file": None, "alignment_file": files[".phn"]}
    elif "annotation" in files or (is_marked and ".textgrid" in files):
        row["label_file"] = files.get("annotation") or files[".textgrid"]
    elif ".textgrid" in files and not text:
        clips = _from_textgrid(row, files[".textgrid"], _tiers(folder, files[".textgrid"]))
    recordings = [files[ending] for ending in AUDIO_SUFFIXES if ending in files]
    # A text with no recording becomes a reject, rather than going unmentioned.
    if not recordings and text and not NO_TRANSCRIPT.search(stem(text)):
        recordings = [f"{os.path.splitext(text)[0]}.wav"]
    yield from (clip | {"audio": recording} for recording in recordings for clip in clips)


def _from_textgrid(
    row: dict[str, Any], file: str, tiers: list[tuple[str, list[Interval]]]
) -> list[dict[str, Any]]:
    """Phones or words that are placed in time, or else a tier of utterances for each speaker."""
    named = dict(tiers)
    if "word" in named and "phone" not in named:
        return [row | {"text": " ".join(word.label for word in named["word"])}]
    utterances = [
        row | {"id": None, "speaker": speaker, "start": start, "end": end, "text": label}
        for speaker, intervals in tiers
        for start, end, label in intervals
    ]
    return utterances if utterances and "phone" not in named else [row | {"alignment_file": file}]


def _tiers(folder: str, name: str) -> list[tuple[str, list[Interval]]]:
    try:
        return read_tiers(f"{folder}/{name}")
    except GoprayError:
        # Its row will be read as labels, and rejected with the cause.
        return []

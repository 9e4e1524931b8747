"""A source's rows as `SOURCE` rows, with what the files that they name hold."""

import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gopray.audio.encoding import wav_bytes
from gopray.errors import GoprayError, Reason, Reject
from gopray.files import Unavailable, read_text
from gopray.measures import SENTENCE_ASPECTS
from gopray.sources.labels import heard_symbol, read_labels
from gopray.sources.layout import Layout
from gopray.sources.names import inside, stem
from gopray.sources.roles import ROLES
from gopray.text.spelling import parse_number


def source_records(
    layout: Layout, rows: pa.Table, file: str, folder: str, numbers: Sequence[int]
) -> list[dict[str, Any]]:
    """For the rows with these numbers in `file`, whose paths start from `folder`."""
    cells: dict[str, list[Any]] = {
        role: rows[name].to_pylist() if role in ("audio", "words") else layout.strings(rows, role)
        for role, name in layout.roles.items()
    }
    return [
        _record(dict.fromkeys(ROLES) | dict(zip(cells, row, strict=True)), file, folder, number)
        for number, row in zip(numbers, zip(*cells.values(), strict=True), strict=True)
    ]


def audio_of(cell: Any) -> tuple[bytes | None, str | None]:
    """The content and the name that an audio cell holds."""
    if not isinstance(cell, dict):
        return (cell, None) if isinstance(cell, bytes) else (None, cell)
    if cell.get("array") is not None and cell.get("sampling_rate"):
        return wav_bytes(cell["array"], cell["sampling_rate"]), cell.get("path")
    return cell.get("bytes"), cell.get("path")


def _record(row: dict[str, Any], file: str, folder: str, number: int) -> dict[str, Any]:
    content, name = audio_of(row["audio"])
    record = {role: row[role] for role in ("speaker", "split", "text", "phones", "phone_scores")}
    record |= {
        "utt_id": row["id"] or stem(name) or (f"{stem(file)}-{number}" if file else None),
        "audio": content,
        "audio_path": inside(folder, name) if content is None else file,
        "audio_row": None if content is None else number,
    }
    try:
        if content is None and (name or "").endswith("|"):
            record["audio_path"] = name
            raise Reject(
                Reason.AUDIO_COMMAND,
                "wav.scp gives a command, which gopray never runs; give the audio file's path",
            )
        record |= _segment(row)
        if record["audio_start_s"] is not None and record["utt_id"] and not row["id"]:
            record["utt_id"] += f"-{round(record['audio_start_s'] * 1000):07d}"
        for aspect in ("score", *SENTENCE_ASPECTS):
            record[f"human_{aspect}"] = parse_number(row[aspect], Reason.BAD_LABELS)
        record["labelled_words"] = [_rated_word(word or {}) for word in row.get("words") or ()]
        _read_files(record, row, folder)
    except Reject as reject:
        record |= {"reason": reject.reason, "detail": reject.detail}
    return record


def _segment(row: dict[str, Any]) -> dict[str, float | None]:
    start, end, duration = (
        parse_number(row[role], Reason.BAD_SEGMENT) for role in ("start", "end", "duration")
    )
    if start is None and (row["start"] or end is not None):
        raise Reject(Reason.BAD_SEGMENT, "the segment has no start; give one, in seconds")
    if end is None and duration:
        end = (start or 0) + duration
    # Kaldi writes -1 for the recording's end.
    return {"audio_start_s": start, "audio_end_s": None if end == -1 else end}


def _read_files(record: dict[str, Any], row: dict[str, Any], folder: str) -> None:
    reason = Reason.BAD_TEXT
    try:
        if not record["text"] and (place := inside(folder, row["text_file"])):
            record["text"] = " ".join(read_text(place).split())
        reason = Reason.BAD_LABELS
        if place := inside(folder, row["labels"] or row["alignment"]):
            span = record["audio_start_s"] or 0, record["audio_end_s"] or math.inf
            words, text = read_labels(place, bool(row["labels"]), *span)
            record["labelled_words"], record["text"] = words, record["text"] or text
    except Unavailable:
        raise
    except GoprayError as error:
        raise Reject(reason, str(error)) from error


def _rated_word(word: dict[str, Any]) -> dict[str, Any]:
    """From speechocean762's form."""
    phones, scores = word.get("phones") or [], word.get("phones-accuracy")
    phones = phones.split() if isinstance(phones, str) else phones
    if scores is not None and len(scores) != len(phones):
        raise Reject(
            Reason.BAD_LABELS,
            f"the word {word.get('text')!r} has {len(phones)} phones and {len(scores)} ratings; "
            "give its phones, with one rating each",
        )
    heard = {
        own.get("index"): own.get("pronounced-phone") or ""
        for own in word.get("mispronunciations") or ()
    }
    return {
        "word": word.get("text"),
        "phones": [
            {
                "phone": phone,
                "human_score": scores[index] if scores else None,
                "human_heard": heard_symbol(heard[index]) if index in heard else None,
            }
            for index, phone in enumerate(phones)
        ],
        "human_score": word.get("total"),
        "human_accuracy": word.get("accuracy"),
        "human_stress": word.get("stress"),
    }

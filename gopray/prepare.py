"""The prepare stage: decode the audio, and turn the text into reference phones."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gopray.audio import SAMPLE_RATE
from gopray.audio.decoding import decode, is_narrowband
from gopray.columns import build, carry_extras, to_lists
from gopray.errors import Reason, Reject
from gopray.schemas import PREPARED
from gopray.text.reference import Pronouncer, Slot

# No one speaks faster, and it bounds the alignment's memory whatever the text.
MAX_PHONES_PER_SECOND = 50
# A batch of long recordings is handed on in parts of about this much audio.
PART_SECONDS = 600
INPUTS = (
    *("audio", "audio_path", "audio_start_s", "audio_end_s"),
    *("text", "phones", "phone_scores", "labelled_words", "reason", "detail"),
)
OUTPUTS = ("reason", "detail", "duration_s", "narrowband", "words", "phones")


def prepare(
    batch: pa.Table, pronouncer: Pronouncer, part_seconds: float = PART_SECONDS
) -> Iterator[pa.Table]:
    """`SOURCE` rows to `PREPARED` rows."""
    rows, seconds = [], 0.0
    for number, record in enumerate(batch.select(INPUTS).to_pylist(), start=1):
        rows.append(_prepare_row(record, pronouncer))
        seconds += rows[-1].get("duration_s", 0)
        if seconds > part_seconds or number == len(batch):
            columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in OUTPUTS}
            nothing = np.empty(0, np.float32)
            columns["samples"] = to_lists([row.get("samples", nothing) for row in rows])
            own = batch.slice(number - len(rows), len(rows))
            rows, seconds = [], 0.0
            yield carry_extras(build(PREPARED, columns, own), own)


def prepare_all(batches: Iterable[pa.Table], pronouncer: Pronouncer) -> Iterator[pa.Table]:
    return (part for batch in batches for part in prepare(batch, pronouncer))


def too_few_frames(seconds: float) -> Reject:
    return Reject(
        Reason.TOO_SHORT,
        f"{seconds:.2f} s of audio cannot hold the text's phones; check that they belong together",
    )


def _prepare_row(row: dict[str, Any], pronouncer: Pronouncer) -> dict[str, Any]:
    try:
        if row["reason"]:
            raise Reject(row["reason"], row["detail"])
        slots = pronouncer.reference(
            row["text"], row["phones"], row["phone_scores"], row["labelled_words"]
        )
        audio = row["audio_path"] if row["audio"] is None else row["audio"]
        samples = decode(audio, row["audio_start_s"], row["audio_end_s"])
        seconds = len(samples) / SAMPLE_RATE
        phones = sum(len(word.pronunciations[0]) for slot in slots for word in slot[0])
        if phones > seconds * MAX_PHONES_PER_SECOND:
            raise too_few_frames(seconds)
    except Reject as reject:
        return {"reason": reject.reason, "detail": reject.detail}
    recording = {"samples": samples, "duration_s": seconds, "narrowband": is_narrowband(samples)}
    return recording | _lattice(slots)


def _lattice(slots: list[Slot]) -> dict[str, list[dict[str, Any]]]:
    words: list[dict[str, Any]] = []
    phones: list[dict[str, Any]] = []
    for slot, readings in enumerate(slots):
        for reading, word in ((n, word) for n, own in enumerate(readings) for word in own):
            for ids in word.pronunciations:
                labels = word.phone_labels or [{}] * len(ids)
                phones += [
                    {**label, "id": phone, "word_index": len(words), "is_first": place == 0}
                    for place, (phone, label) in enumerate(zip(ids, labels, strict=True))
                ]
            own = {"word": word.text, "guessed": word.guessed, "slot": slot, "reading": reading}
            words.append(word.labels | own)
    return {"words": words, "phones": phones}

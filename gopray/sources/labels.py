"""People's phone labels: Praat TextGrids, with L2-ARCTIC's error marks, and TIMIT's files."""

import io
import json
import os
import re
from bisect import bisect_right
from itertools import groupby
from typing import Any, NamedTuple

from praatio.utilities.textgrid_io import parseTextgridStr

from gopray.audio import SAMPLE_RATE
from gopray.errors import GoprayError
from gopray.files import exists, read_bytes, read_text
from gopray.phones import SYMBOLS, without_stress
from gopray.sources.names import suffix
from gopray.text.notation import ARPABET_SYMBOLS

PAUSE = re.compile(r"|sil|sp|spn|pau|epi|h#|<.*>|_", re.IGNORECASE)
# The correct phone, the one perceived, and substitution, addition or deletion.
ERROR_MARK = re.compile(r"\s*([^,]+?)\s*,\s*([^,]*?)\s*,\s*([sad])\s*", re.IGNORECASE)
TIER_NAME = re.compile(r"(?:.* - )?(phon(?:e|eme)|word)s?", re.IGNORECASE)
RIGHT, ACCENTED, WRONG = 2.0, 1.0, 0.0
# TIMIT labels a stop's closure apart from its release, which may be missing.
RELEASES = {"bcl": "b", "dcl": "d jh", "gcl": "g", "kcl": "k", "pcl": "p", "tcl": "t ch"}


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def read_tiers(place: str) -> list[tuple[str, list[Interval]]]:
    """A TextGrid's interval tiers, without their empty intervals. Those of phones and of words
    are named "phone" and "word"."""
    content = read_bytes(place)
    try:
        # Praat saves UTF-16 as soon as a label needs it.
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
        tiers = [
            (
                tier["name"].strip(),
                [Interval(float(a), float(b), label.strip()) for a, b, label in tier["entries"]],
            )
            for tier in parseTextgridStr(text, includeEmptyIntervals=False)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    except Exception as error:
        raise GoprayError(f"{place} is not a TextGrid; save it from Praat as text") from error
    return [
        (
            own[1].lower().replace("eme", "e") if (own := TIER_NAME.fullmatch(name)) else name,
            entries,
        )
        for name, entries in tiers
    ]


def read_labels(
    place: str, is_rated: bool, start_s: float, end_s: float
) -> tuple[list[dict[str, Any]], str]:
    """`LABELLED_WORD`s with times from `start_s`, and their text. If rated, unmarked is right."""
    if suffix(place) == ".phn":
        phones, words, text = _read_timit(place)
    else:
        tiers, text = read_tiers(place), ""
        if [name for name, _ in tiers].count("phone") != 1:
            names = ", ".join(name for name, _ in tiers)
            raise GoprayError(f"{place} needs one tier named phones; its tiers are {names}")
        phones, words = dict(tiers)["phone"], dict(tiers).get("word", [])
    words = [word for word in words if not PAUSE.fullmatch(word.label)]
    starts, labelled, pauses = [word.start for word in words], [], 0
    for phone in phones:
        middle = (phone.start + phone.end) / 2
        pauses += bool(PAUSE.fullmatch(phone.label))
        if start_s <= middle < end_s and (label := _phone_label(phone.label, is_rated)):
            if label["human_heard"] != SYMBOLS[0]:
                label |= {
                    "human_start_s": phone.start - start_s,
                    "human_end_s": phone.end - start_s,
                }
            labelled.append((max(bisect_right(starts, middle) - 1, 0) if words else pauses, label))
    found = [
        {"word": words[index].label.upper() if words else None, "phones": [own for _, own in group]}
        for index, group in groupby(labelled, key=lambda pair: pair[0])
    ]
    return found, text or " ".join(str(word["word"]) for word in found if words)


def heard_symbol(written: str) -> str:
    """An English phone, "-" for nothing, or "?" for any other sound."""
    if written.lower() in ("sil", "<del>"):
        return SYMBOLS[0]
    ids = ARPABET_SYMBOLS.get(without_stress(written), ())
    return SYMBOLS[ids[0] if len(ids) == 1 else -1]


def _phone_label(written: str, is_rated: bool) -> dict[str, Any] | None:
    """None for a pause, or for a sound that was added."""
    mark = ERROR_MARK.fullmatch(written)
    if PAUSE.fullmatch(mark[1] if mark else written) or (mark and mark[3].lower() == "a"):
        return None
    if not mark:
        return {"phone": written, "human_score": RIGHT if is_rated else None, "human_heard": None}
    # A star marks the right phone, said with a foreign accent.
    is_accent = without_stress(mark[2].rstrip("*")) == without_stress(mark[1])
    heard = SYMBOLS[0] if mark[3].lower() == "d" else heard_symbol(mark[2])
    return {"phone": mark[1], "human_score": ACCENTED if is_accent else WRONG, "human_heard": heard}


def _read_timit(place: str) -> tuple[list[Interval], list[Interval], str]:
    base, ending = os.path.splitext(place)
    words, text = (base + (own.upper() if ending.isupper() else own) for own in (".wrd", ".txt"))
    phones: list[Interval] = []
    closed = ""
    for start, end, label in _timit_intervals(place):
        if label in RELEASES.get(closed, "").split():
            phones[-1] = Interval(phones[-1].start, end, label)
        elif label != "q":
            phones.append(Interval(start, end, label[0] if label in RELEASES else label))
        closed = label
    sentence = " ".join(own.label for own in _timit_intervals(text)) if exists(text) else ""
    return phones, _timit_intervals(words) if exists(words) else [], sentence


def _timit_intervals(place: str) -> list[Interval]:
    lines = (line.split(maxsplit=2) for line in read_text(place).splitlines() if line.strip())
    try:
        return [
            Interval(int(a) / SAMPLE_RATE, int(b) / SAMPLE_RATE, c.strip()) for a, b, c in lines
        ]
    except ValueError as error:
        raise GoprayError(
            f"{place} should have a start, an end and a label on each line"
        ) from error

"""A bounded sample of utterances, with their phones and their audio."""

import base64
import io
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import soundfile

from gopray.audio import SAMPLE_RATE
from gopray.audio.decoding import decode
from gopray.database import Connection, fetch
from gopray.errors import GoprayError
from gopray.sources.corpus import stored_audio

UTTERANCES = 24
PHONES_EACH, SECONDS_EACH = 400, 60
# At a constant 32 kbit/s, the most audio that the sample can hold takes under 8 MB of the page.
MP3 = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.85}
# Where gop_af is the only score, it is shaded from 0 down to this.
WORST_GOP = -8


def sample_utterances(
    connection: Connection, with_audio: bool, columns: Mapping[str, str]
) -> list[dict[str, Any]]:
    utterances = fetch(connection, "FROM sample_utterances(?)", UTTERANCES)
    phones = fetch(
        connection,
        """
        SELECT *, coalesce(score / 2, 1 - least(gop_af / $3, 1)) AS quality
        FROM phones
        WHERE input_row IN (SELECT unnest($1::BIGINT[])) AND phone_index < $2
        ORDER BY input_row, phone_index
        """,
        [utterance["input_row"] for utterance in utterances],
        PHONES_EACH,
        WORST_GOP,
    )
    by_row = {row: list(own) for row, own in groupby(phones, itemgetter("input_row"))}
    for utterance in utterances:
        own = by_row[utterance["input_row"]]
        utterance["words"] = [list(word) for _, word in groupby(own, itemgetter("word_index"))]
        utterance["is_cut"] = len(own) == PHONES_EACH
        utterance["mp3"] = _mp3(utterance, columns) if with_audio else None
    return utterances


def _mp3(utterance: dict[str, Any], columns: Mapping[str, str]) -> str | None:
    """The recording in base64, or None if it is no longer where it was when it was scored."""
    path, row = utterance["audio_path"], utterance["audio_row"]
    start, end, seconds = (
        utterance[name] for name in ("audio_start_s", "audio_end_s", "duration_s")
    )
    if seconds > SECONDS_EACH:
        end, seconds = (start or 0) + SECONDS_EACH, SECONDS_EACH
    try:
        samples = decode(path if row is None else stored_audio(path, row, columns), start, end)
    except GoprayError:
        return None
    if abs(len(samples) - seconds * SAMPLE_RATE) > 2:
        return None
    stream = io.BytesIO()
    soundfile.write(stream, samples.clip(-1, 1), SAMPLE_RATE, **MP3)
    return base64.b64encode(stream.getvalue()).decode()

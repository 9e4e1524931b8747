"""The two ways in which input goes wrong: for the whole command, or for one row."""

from enum import StrEnum


class GoprayError(Exception):
    """A bad option, source, model or run. The message is one line for the user."""


class OutOfGpuMemory(GoprayError):
    """Not even the model and one clip fit."""


class Advice(str):
    """A note on an error that is for the user. Python and libraries add notes of their own."""


class Reason(StrEnum):
    """The stable codes of the rejects table."""

    MISSING_AUDIO = "missing_audio"
    BAD_AUDIO = "bad_audio"
    SILENT_AUDIO = "silent_audio"
    TOO_SHORT = "too_short"
    TOO_LONG = "too_long"
    EMPTY_TEXT = "empty_text"
    UNKNOWN_WORD = "unknown_word"
    UNKNOWN_PHONE = "unknown_phone"
    PHONES_MISMATCH = "phones_mismatch"
    BAD_TEXT = "bad_text"
    BAD_SEGMENT = "bad_segment"
    AUDIO_COMMAND = "audio_command"
    BAD_LABELS = "bad_labels"
    BAD_LOGITS = "bad_logits"
    CRASHED = "crashed"


class Reject(GoprayError):
    """One row cannot be scored. `detail` says what to do about it."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.reason})"


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__

"""What the names of files and columns say."""

import os
import re
from pathlib import PurePosixPath

from gopray.files import is_url

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm"),
    *(".sph", ".aif", ".aiff", ".au", ".caf", ".wma", ".amr", ".3gp", ".mka"),
)
NUMBERED_FILE = re.compile(r"(.+?)-\d{5}-of-\d{5}")
SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|validation|dev)(?![a-z])")


def stem(path: str | None) -> str:
    return os.path.splitext((path or "").replace("\\", "/").rpartition("/")[2])[0]


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def split_in_name(path: str) -> str | None:
    if numbered := NUMBERED_FILE.match(PurePosixPath(path).name):
        return numbered[1]
    words = SPLIT_WORD.findall(path.lower())
    return words[-1] if words else None


def inside(folder: str, name: str | None) -> str | None:
    """Where a file is that a list in `folder` names."""
    if not name:
        return None
    # Someone else's dataset may not send us to this machine's files, or to another host.
    if folder.startswith("hf://"):
        return f"{folder}/{name}"
    path = name if is_url(name) else os.path.join(folder, name.removeprefix("./"))
    # A manifest made on Windows divides its folders with backslashes.
    return path.replace("\\", "/") if "\\" in name and not os.path.exists(path) else path

"""The JSON files of runs, models and calibrations. Each carries a format version."""

import json
from pathlib import Path
from typing import Any

from gopray.errors import GoprayError, first_line
from gopray.files import read_bytes
from gopray.storage import write_bytes


def read_json(path: str | Path) -> dict[str, Any]:
    try:
        content = json.loads(read_bytes(path))
    except ValueError as error:
        raise GoprayError(f"{path} is not valid JSON: {first_line(error)}") from error
    if not isinstance(content, dict):
        raise GoprayError(f"{path} should hold a JSON object")
    return content


def read_document(path: str | Path, kind: str, version: int) -> dict[str, Any]:
    content = read_json(path)
    if content.pop("format", None) != f"gopray-{kind}":
        raise GoprayError(f"{path} does not describe a gopray {kind}")
    if (found := content.pop("format_version", None)) != version:
        raise GoprayError(
            f"{path} has format version {found} and this gopray reads {version}; upgrade gopray"
        )
    return content


def write_document(path: str | Path, kind: str, version: int, content: dict[str, Any]) -> None:
    document = {"format": f"gopray-{kind}", "format_version": version, **content}
    write_bytes(str(path), (json.dumps(document, indent=2, allow_nan=False) + "\n").encode())

"""A digest of each list of rows and the files that it names, to tell whether a corpus changed."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from gopray.errors import GoprayError
from gopray.files import Unavailable, ask, is_url
from gopray.sources.corpus import Read
from gopray.sources.names import inside

FILE_ROLES = ("audio", "text_file", "labels", "alignment")
# A web server has no listing, and would have to be asked about each file.
UNLISTED = ("http://", "https://")
VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime")
# For more files than this, listing their folder is quicker than asking about each.
FEW_FILES = 8
THREADS = 16


def stamp_reads(reads: Sequence[Read]) -> tuple[list[Read], dict[str, str]]:
    """The reads with their landmarks, and the digest of each file that lists rows."""
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    remote = _remote_stamps(file for read in reads for file in _files(read) if is_url(file))
    marked = []
    for read in reads:
        stamps = {own: remote.get(own) if is_url(own) else _stamp(own) for own in _files(read)}
        rows = read.shard.listed and read.shard.listed.to_pydict()
        digests[read.shard.file].update(repr((read.count, rows, [*stamps.values()])).encode())
        landmark = next((own for own in stamps if stamps[own]), None)
        marked.append(replace(read, shard=replace(read.shard, listed=None), landmark=landmark))
    return marked, {file: digest.hexdigest()[:16] for file, digest in digests.items()}


def _files(read: Read) -> list[str]:
    shard = read.shard
    if shard.listed is None:
        return [shard.file]
    roles = [role for role in FILE_ROLES if role in shard.layout.roles]
    cells = (cell for role in roles for cell in shard.listed[shard.layout.roles[role]].to_pylist())
    names = (cell.get("path") if isinstance(cell, dict) else cell for cell in cells)
    return [
        place for name in names if isinstance(name, str) and (place := inside(shard.folder, name))
    ]


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _remote_stamps(files: Iterable[str]) -> dict[str, str]:
    folders = defaultdict(set)
    for file in (file for file in files if not file.startswith(UNLISTED)):
        folders[file.rpartition("/")[0]].add(file)
    questions = [
        own for folder, files in folders.items()
        for own in ([(folder, True)] if len(files) > FEW_FILES else [(f, False) for f in files])
    ]  # fmt: skip
    with ThreadPoolExecutor(THREADS) as threads:
        return {k: v for found in threads.map(_answer, questions) for k, v in found.items()}


def _answer(question: tuple[str, bool]) -> dict[str, str]:
    place, is_folder = question

    def describe(filesystem: Any, path: str) -> dict[str, Any]:
        if not is_folder:
            return {place: filesystem.info(path)}
        listed = filesystem.ls(path, detail=True)
        return {f"{place}/{os.path.basename(own['name'])}": own for own in listed}

    try:
        entries = ask(place, describe)
    except Unavailable:
        raise
    except GoprayError:
        # Its rows will be rejected with the cause.
        return {}
    return {
        file: f"{entry['size']} {next((entry[key] for key in VERSION_KEYS if key in entry), '')}"
        for file, entry in entries.items()
    }

"""Files on a disk or behind an fsspec URL."""

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec

from gopray.errors import GoprayError, first_line

Result = TypeVar("Result")
RETRY_WAITS_S = (0.5, 2, 8, 20)


class Unavailable(GoprayError):
    """A server's fault, which may pass."""


def is_url(place: str | Path) -> bool:
    return "://" in str(place)


def retrying(attempt: Callable[[], Result]) -> Result:
    for wait in RETRY_WAITS_S:
        try:
            return attempt()
        except Unavailable:
            time.sleep(wait)
    return attempt()


@contextmanager
def reading(place: str | Path) -> Iterator[None]:
    """Turn a failure to read into a message that names the place. Its cause stays attached."""
    try:
        yield
    except GoprayError:
        raise
    except (
        FileNotFoundError,
        IsADirectoryError,
        PermissionError,
        ImportError,
        ValueError,
    ) as error:
        raise GoprayError(f"cannot read {place}: {describe(error)}") from error
    # Each remote filesystem has its own kinds of error.
    except Exception as error:
        if not is_url(place) and not isinstance(error, OSError):
            raise
        status = getattr(getattr(error, "response", None), "status_code", 500)
        may_pass = is_url(place) and status not in (400, 401, 403, 404)
        kind = Unavailable if may_pass else GoprayError
        raise kind(f"cannot read {place}: {describe(error)}") from error


def describe(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    return getattr(error, "strerror", None) or first_line(error)


def _filesystem(url: str) -> tuple[Any, str]:
    # Not fsspec.open, which would take brackets in a file's name for a pattern.
    filesystem, path = fsspec.url_to_fs(url)
    return filesystem, path


@contextmanager
def open_file(place: str | Path) -> Iterator[IO[bytes]]:
    with reading(place):
        filesystem, path = _filesystem(str(place)) if is_url(place) else (io, place)
        with filesystem.open(path, "rb") as stream:
            yield stream


def read_bytes(place: str | Path) -> bytes:
    def attempt() -> bytes:
        with open_file(place) as stream:
            return stream.read()

    return retrying(attempt)


def read_text(place: str | Path) -> str:
    """With every kind of line ending as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(place)), "utf-8-sig").read()
    except UnicodeError as error:
        raise GoprayError(f"{place} is not UTF-8 text; save it as UTF-8 (CSV UTF-8)") from error


def exists(place: str) -> bool:
    if not is_url(place):
        return os.path.exists(place)
    with reading(place):
        filesystem, path = _filesystem(place)
        return bool(filesystem.exists(path))


def list_files(folder: str) -> list[str]:
    """The files under a folder that are not hidden, in order, by their paths within it."""
    if is_url(folder):
        with reading(folder):
            filesystem, root = _filesystem(folder)
            start = len(root.rstrip("/")) + 1
            names = [name[start:] for name in filesystem.find(root) if not name.endswith("/")]
    else:
        names = list(_walk(folder, "", {os.path.realpath(folder)}))
    return sorted(
        name for name in names if name and "/." not in f"/{name}" and "__MACOSX/" not in name
    )


def _walk(folder: str, prefix: str, above: set[str]) -> Iterator[str]:
    """Links are followed, unless they lead back up."""
    with reading(folder):
        entries = list(os.scandir(folder))
    for entry in entries:
        if not entry.is_dir():
            yield prefix + entry.name
        elif entry.name[0] != "." and (target := os.path.realpath(entry)) not in above:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {target})


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)

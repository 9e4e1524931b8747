"""Files on a disk or behind an fsspec URL."""

import errno
import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec

from gopray.errors import GoprayError, first_line

RETRY_WAITS_S = (0.5, 2, 8, 20)
# What a network disk, or a machine short of something, answers for a file that is sound.
PASSING_ERRORS = {
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.EBUSY, errno.ENOTCONN),
    *(errno.ECONNRESET, errno.ECONNABORTED, errno.EHOSTDOWN, errno.EHOSTUNREACH),
    *(errno.ENETDOWN, errno.ENETUNREACH, errno.EMFILE, errno.ENFILE, errno.ENOMEM),
}
OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://")
REFUSALS = (400, 401, 403, 404, 410)
BUFFER_BYTES = 1 << 17


class Unavailable(GoprayError):
    """A server's or a disk's fault, which may pass."""


def is_url(place: str | Path) -> bool:
    return "://" in str(place)


def retrying[Result](attempt: Callable[[], Result]) -> Result:
    for wait in RETRY_WAITS_S:
        try:
            return attempt()
        except Unavailable:
            time.sleep(wait)
    return attempt()


def reading(place: str | Path) -> AbstractContextManager[None]:
    return failing_as(f"cannot read {place}", place)


@contextmanager
def failing_as(message: str, place: str | Path) -> Iterator[None]:
    """Turn a filesystem's failure into the message and its cause, which stays attached."""
    try:
        yield
    except GoprayError:
        raise
    # Each remote filesystem has its own kinds of error.
    except Exception as error:
        if not is_url(place) and not isinstance(error, OSError | ValueError):
            raise
        kind = Unavailable if _may_pass(error, is_url(place)) else GoprayError
        raise kind(f"{message}: {describe(error)}") from error


def _may_pass(error: Exception, is_remote: bool) -> bool:
    if not is_remote:
        return getattr(error, "errno", None) in PASSING_ERRORS
    if isinstance(error, PermissionError):
        return "expired" in str(error).lower()
    if isinstance(error, FileNotFoundError) and (cause := error.__cause__) is not None:
        # fsspec reports every failure to reach a web address as a missing file.
        return type(cause).__module__.startswith("aiohttp") and _status(cause) not in REFUSALS
    lasting = FileNotFoundError | FileExistsError | IsADirectoryError | ImportError | ValueError
    return not isinstance(error, lasting) and _status(error) not in REFUSALS


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None) or getattr(error, "status", None)


def describe(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    return getattr(error, "strerror", None) or first_line(error)


def filesystem_of(url: str) -> tuple[Any, str]:
    # Not fsspec.open, which would take brackets in a file's name for a pattern.
    # A remembered listing would hide what another process has written since.
    fresh = {"use_listings_cache": False} if url.startswith(OBJECT_STORES) else {}
    filesystem, path = fsspec.url_to_fs(url, **fresh)
    return filesystem, path


class _DiskFile(io.FileIO):
    """Remembers a failed read, which a decoder would take for the end of a damaged file."""

    fault: OSError | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            return super().readinto(buffer) or 0
        except OSError as error:
            self.fault = error
            return 0


@contextmanager
def open_file(place: str | Path) -> Iterator[IO[bytes]]:
    with reading(place):
        if is_url(place):
            filesystem, path = filesystem_of(str(place))
            with filesystem.open(path, "rb") as stream:
                yield stream
            return
        with io.BufferedReader(file := _DiskFile(place), BUFFER_BYTES) as stream:
            try:
                yield stream
            finally:
                if file.fault:
                    raise file.fault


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


def ask[Result](url: str, question: Callable[[Any, str], Result]) -> Result:
    """`question` is given the filesystem and the path."""

    def attempt() -> Result:
        with reading(url):
            return question(*filesystem_of(url))

    return retrying(attempt)


def exists(place: str) -> bool:
    if not is_url(place):
        return os.path.exists(place)
    return bool(ask(place, lambda filesystem, path: filesystem.exists(path)))


def list_files(folder: str) -> list[str]:
    """The files under a folder that are not hidden, in order, by their paths within it."""
    if is_url(folder):
        root, found = ask(folder, lambda filesystem, path: (path, filesystem.find(path)))
        names = [name[len(root.rstrip("/")) + 1 :] for name in found if not name.endswith("/")]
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

"""Writing to a disk or an object store, so that no reader meets half a file."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gopray.errors import GoprayError
from gopray.files import ask, failing_as, filesystem_of, is_url, reading, retrying

UNFINISHED_SUFFIX = ".tmp"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{UNFINISHED_SUFFIX}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _change[Result](
    place: str, here: Callable[[Path], Result], there: Callable[[Any, str], Result]
) -> Result:
    def attempt() -> Result:
        with failing_as(f"cannot write {place}", place):
            return there(*filesystem_of(place)) if is_url(place) else here(Path(place))

    return retrying(attempt)


def write_bytes(place: str, content: bytes) -> None:
    def here(path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as unfinished, unfinished.open("wb") as stream:
            stream.write(content)
            stream.flush()
            # Otherwise a power cut could leave the name without the content.
            os.fsync(stream.fileno())

    _change(place, here, lambda filesystem, path: filesystem.pipe_file(path, content))


def create(place: str, content: bytes) -> bool:
    """Write a file unless it exists. Of several that try at once, one is answered True."""

    def here(path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(content)

    def there(filesystem: Any, path: str) -> None:
        with filesystem.open(path, "xb") as stream:
            stream.write(content)

    try:
        _change(place, here, there)
    except GoprayError as error:
        if isinstance(error.__cause__, FileExistsError):
            return False
        raise
    return True


def publish(staged: str, place: str) -> None:
    def here(path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        os.replace(staged, path)

    _change(place, here, lambda filesystem, path: filesystem.cp_file(staged, path))
    remove(staged)


def remove(place: str) -> None:
    def there(filesystem: Any, path: str) -> None:
        with suppress(FileNotFoundError):
            filesystem.rm_file(path)

    _change(place, lambda path: path.unlink(missing_ok=True), there)


def remove_folder(folder: str) -> None:
    if not is_url(folder):
        shutil.rmtree(folder, ignore_errors=True)
    for name in names_in(folder):
        remove(f"{folder}/{name}")


def names_in(folder: str) -> list[str]:
    """What a folder holds now, in order. Nothing if it is missing."""
    try:
        if not is_url(folder):
            with reading(folder):
                return sorted(os.listdir(folder))
        root, found = ask(
            folder, lambda filesystem, path: (path, filesystem.ls(path, detail=False))
        )
    except GoprayError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return []
        raise
    return sorted(os.path.basename(name.rstrip("/")) for name in found if name.rstrip("/") != root)

"""One writer for a folder, on a disk or an object store.

The writer holds the highest-numbered lock file, and keeps rewriting it. One that has stopped is
replaced by creating the next number, which only one newcomer can do.
"""

import re
import secrets
import socket
import threading
import time
from contextlib import suppress
from itertools import count

import psutil

from gopray.errors import GoprayError
from gopray.files import read_bytes
from gopray.storage import create, names_in, remove, remove_folder, write_bytes

BEAT_S, SILENCE_S = 2.0, 20.0
LOCK_NAME = re.compile(r"lock-(\d+)")


class Lock:
    """Held inside a `with` block. The folder is the lock's own, and is removed with it."""

    def __init__(self, folder: str, subject: str) -> None:
        self.folder, self.subject = folder, subject
        self.owner = f"{socket.gethostname()} {psutil.Process().pid} {secrets.token_hex(8)}"
        self.released = threading.Event()
        self.heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> "Lock":
        last = self._last()
        if last:
            self._outwait(f"{self.folder}/lock-{last}")
        self.number, self.place = last + 1, f"{self.folder}/lock-{last + 1}"
        if not create(self.place, self.owner.encode()):
            raise self._busy(_read(self.place))
        self.heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.released.set()
        self.heart.join()
        with suppress(GoprayError):
            self.clear()
            remove_folder(self.folder)

    def check(self) -> None:
        """A writer that was asleep for long may have been replaced."""
        if self._last() != self.number or not _read(self.place).startswith(self.owner):
            raise GoprayError(f"another job has taken over {self.subject}, so this one has stopped")

    def clear(self) -> None:
        """Remove all else from the folder."""
        self.check()
        for name in names_in(self.folder):
            if not name.startswith(f"lock-{self.number}"):
                remove(f"{self.folder}/{name}")

    def _last(self) -> int:
        found = map(LOCK_NAME.fullmatch, names_in(self.folder))
        return max((int(match[1]) for match in found if match), default=0)

    def _outwait(self, place: str) -> None:
        first, deadline = _read(place), time.monotonic() + SILENCE_S
        while not _has_ended(first) and time.monotonic() < deadline:
            time.sleep(BEAT_S / 4)
            if (now := _read(place)) != first:
                raise self._busy(now or first)

    def _busy(self, holder: str) -> GoprayError:
        who = "process {1} on {0}".format(*holder.split()) if holder else "another job"
        return GoprayError(f"{who} is writing {self.subject}; wait for it, or choose another --out")

    def _beat(self) -> None:
        for beat in count():
            if self.released.wait(BEAT_S):
                return
            # The job itself will meet a full disk or a lost lock, and say so.
            with suppress(GoprayError):
                self.check()
                write_bytes(self.place, f"{self.owner} {beat}".encode())


def _read(place: str) -> str:
    try:
        return read_bytes(place).decode()
    except GoprayError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return ""
        raise


def _has_ended(holder: str) -> bool:
    """Known at once only of a process on this machine."""
    if not holder.startswith(f"{socket.gethostname()} "):
        return False
    try:
        return bool(psutil.Process(int(holder.split()[1])).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True

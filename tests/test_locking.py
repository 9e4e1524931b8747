import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gopray import locking
from gopray.errors import GoprayError
from gopray.locking import Lock


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(locking, "BEAT_S", 0.05)


def test_a_second_writer_is_refused_until_the_first_has_left(tmp_path):
    folder = str(tmp_path / "work")
    with Lock(folder, "the run") as first:
        with pytest.raises(GoprayError, match=r"process \d+ on .* is writing the run"):
            Lock(folder, "the run").__enter__()
        first.check()
    with Lock(folder, "the run") as second:
        second.check()
    assert not any(tmp_path.iterdir())


def test_of_many_heirs_to_a_dead_writer_one_gets_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "SILENCE_S", 1e9)
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        (tmp_path / "lock-1").write_text(f"{socket.gethostname()} {dead.pid} x")

    with ThreadPoolExecutor(8) as threads:
        tries = [threads.submit(Lock(str(tmp_path), "the run").__enter__) for _ in range(8)]

    (winner,) = [own.result() for own in tries if not isinstance(own.exception(), GoprayError)]
    winner.__exit__()


def test_a_silent_writer_is_replaced_and_stops_when_it_wakes(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "SILENCE_S", 0.2)
    asleep = Lock(str(tmp_path), "the run").__enter__()
    asleep.released.set()
    asleep.heart.join()

    with Lock(str(tmp_path), "the run") as heir:
        with pytest.raises(GoprayError, match="taken over"):
            asleep.check()
        asleep.__exit__()
        heir.check()

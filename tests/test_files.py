import errno
import io
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest

from gopray import files
from gopray.audio.decoding import decode
from gopray.errors import Reject
from gopray.files import Unavailable
from tests.builders import SPEECH, encode


@pytest.fixture
def failures(monkeypatch):
    """How many more reads past a file's start fail, as on a network disk."""
    left = [0]

    class Flaky(io.FileIO):
        def readinto(self, buffer):
            if self.tell() > 20_000 and left[0]:
                left[0] -= 1
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(memoryview(buffer)[:4096])

    monkeypatch.setattr(files, "_DiskFile", type("File", (files._DiskFile, Flaky), {}))
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    return left


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG"])
def test_a_disks_fault_is_retried_and_is_never_a_reject(tmp_path, failures, kind):
    (path := tmp_path / "clip").write_bytes(encode(np.tile(SPEECH, 3), format=kind))
    whole, failures[0] = decode(str(path)), 2
    assert np.array_equal(decode(str(path)), whole)
    assert failures == [0]

    failures[0] = 10**6
    with pytest.raises(Unavailable, match="Input/output error"):
        decode(str(path))


def test_a_web_servers_fault_is_no_reject_but_a_missing_file_is(failures):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(int(self.path[1:]))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for status, outcome in ((503, Unavailable), (404, Reject)):
            with pytest.raises(outcome):
                decode(f"http://127.0.0.1:{server.server_port}/{status}")
        server.shutdown()

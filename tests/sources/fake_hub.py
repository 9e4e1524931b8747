"""A loopback server that answers like the Hugging Face Hub, for one dataset or model."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

NAME = "owner/speech"
ROUTE = re.compile(
    rf"/(?:api/)?(?:datasets/|models/)?{NAME}(?:/(revision|tree|resolve|paths-info)/([^/]+)/?(.*))?"
)


def commit(revision):
    return hashlib.sha1(revision.encode()).hexdigest()


@contextmanager
def fake_hub(revisions, token=None, faults=None):
    """Serve `{revision: {path: bytes}}`. Yields the address, and the paths and sizes sent.

    With a token the dataset is gated. `faults` has, for a path, what each download of it meets
    in turn: 429, "drop" or None.
    """
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            route = ROUTE.fullmatch(unquote(urlsplit(self.path).path))
            if not route:
                return self.missing("RepoNotFound")
            action, wanted, path = route.groups()
            revision = next((r for r in revisions if (wanted or "main") in (r, commit(r))), None)
            if revision is None:
                return self.missing("RevisionNotFound")
            files = revisions[revision]
            if action == "resolve":
                if token and self.headers["Authorization"] != f"Bearer {token}":
                    return self.reply(401, b"{}", {"X-Error-Code": "GatedRepo"})
                return self.file(path, files.get(path), commit(revision))
            if action in ("tree", "paths-info"):
                return self.reply(200, json.dumps(self.entries(files, path, action)).encode())
            siblings = [{"rfilename": name} for name in files]
            info = {"id": NAME, "sha": commit(revision), "siblings": siblings}
            return self.reply(200, json.dumps(info).encode())

        do_HEAD = do_POST = do_GET

        def entries(self, files, folder, action):
            folders = {str(parent) for name in files for parent in PurePosixPath(name).parents}
            entries = [{"type": "directory", "path": name} for name in folders - {"."}]
            entries += [{"type": "file", "path": n, "size": len(files[n])} for n in files]
            is_deep = action == "paths-info" or "recursive=true" in self.path.lower()
            return [
                entry | {"oid": commit(entry["path"])}
                for entry in entries
                if PurePosixPath(folder)
                in PurePosixPath(entry["path"]).parents[: 9 if is_deep else 1]
            ]

        def file(self, path, content, revision):
            if content is None:
                return self.missing("EntryNotFound")
            headers = {"X-Repo-Commit": revision, "ETag": hashlib.sha1(content).hexdigest()}
            span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            if span:
                content = content[int(span[1]) : int(span[2] or len(content)) + 1]
            if self.command == "GET":
                fault = faults[path].pop(0) if (faults or {}).get(path) else None
                if fault == 429:
                    return self.reply(429, b"{}", {"Retry-After": 1})
                if fault == "drop":
                    headers["Content-Length"], content = len(content), content[: len(content) // 2]
                sent.append((path, len(content)))
            return self.reply(206 if span else 200, content, headers)

        def missing(self, code):
            self.reply(404, b"{}", {"X-Error-Code": code})

        def reply(self, status, body, headers=None):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()

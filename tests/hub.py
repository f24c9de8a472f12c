"""A stand-in for Hugging Face on the loopback address, with the model own/tiny."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "1" * 40


@contextmanager
def serving(folder):
    """Yield a server with its `address`, and the paths that it was `asked` for."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    tree = [
        {"type": "file", "path": name, "size": len(content), "oid": _sha1(content)}
        for name, content in files.items()
    ]
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            server.asked.append(path)
            if "own/silent" in path:
                ended.wait()
            elif "own/failing" in path:
                self.answer(500, b"")
            elif "own/tiny" not in path:
                self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
            elif "/resolve/" in path:
                self.answer(200, files[path.partition(f"{COMMIT}/")[2]])
            else:
                answer = tree if "/tree/" in path else {"id": "own/tiny", "sha": COMMIT}
                self.answer(200, json.dumps(answer).encode())

        do_HEAD = do_GET

        def answer(self, status, content, headers=None):
            self.send_response(status)
            usual = {"Content-Length": len(content), "ETag": _sha1(content)}
            for name, value in (usual | {"X-Repo-Commit": COMMIT} | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            ended.set()
            server.shutdown()


def environment(server, home):
    """Return the variables of a process that knows only this server, and downloads into `home`."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    return others | {
        "HF_ENDPOINT": server.address,
        "HF_HOME": str(home),
        "HF_HUB_ETAG_TIMEOUT": "3",
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


def _sha1(content):
    return hashlib.sha1(content).hexdigest()

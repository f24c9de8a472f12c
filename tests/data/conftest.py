"""A server on the loopback address, which commits faults on request."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mlbench.data.catalogue import transfer


class Handler(BaseHTTPRequestHandler):
    """Serves the server's files, after committing the faults queued, one a request."""

    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.server.files[self.path.rpartition("/")[2]]
        if fault == "drop":
            return
        if isinstance(fault, int):
            self.send_error(fault)
            return
        if fault in ("stall", "slow"):
            time.sleep(1)
        half = body[: len(body) // 2]
        sent = {
            "truncate": half,
            "stall-midway": half,
            "half": half,
            "html": b"<html>Sign in</html>",
            "wrong": body[::-1],
            "long": body * 3,
        }.get(fault, body)
        self.send_response(200)
        self.send_header(
            "Content-Length", len(body if fault in ("truncate", "stall-midway") else sent)
        )
        self.end_headers()
        self.wfile.write(sent)
        if fault == "stall-midway":
            time.sleep(1)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("MLBENCH_MIRROR")
    monkeypatch.setattr(transfer, "RETRY_PAUSES", (0, 0))
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(transfer, "_NOT_BEFORE", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

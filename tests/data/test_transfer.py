"""Downloads from servers that are busy, drop connections, compress, or use TLS and passwords."""

import gzip
import hashlib
import socket
import ssl
import subprocess
import time
import traceback
from base64 import b64encode
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench.data.catalogue import download, transfer
from mlbench.data.catalogue.download import FetchError, fetch
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile
from mlbench.data.storage import data_folder
from tests.writers import write

BODY = Random(0).randbytes(100_000).hex().encode()
PACKED = gzip.compress(BODY)


class RangeHandler(BaseHTTPRequestHandler):
    """Serves `server.body` with ranges. A request may first take a change from `server.faults`.

    Its keys are `status`, `headers`, `body`, `start` (in place of the range's) and `cut` (the
    number of bytes that are sent).
    """

    def do_GET(self):
        self.server.requests.append(self.headers)
        fault = self.server.faults.pop(0) if self.server.faults else {}
        body = fault.get("body", self.server.body)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        status, headers = 200, {"Accept-Ranges": "bytes", "ETag": tag}
        if "Range" in self.headers and self.headers.get("If-Range", tag) == tag:
            start = fault.get("start", int(self.headers["Range"][len("bytes=") : -1]))
            status = 206 if start < len(body) else 416
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            body = body[start:]
        self.send_response(fault.get("status", status))
        for name, value in (
            headers | {"Content-Length": len(body)} | fault.get("headers", {})
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: fault.get("cut")])

    def log_message(self, *_):
        pass


@pytest.fixture
def host(server):
    server.RequestHandlerClass, server.body = RangeHandler, BODY
    return server


def entry_at(*folders, name="a.txt", body=BODY):
    first, *others = (f"{folder}/{name}" for folder in folders)
    file = RemoteFile(name, first, hashlib.sha256(body).hexdigest(), len(body), tuple(others))
    return CatalogueEntry("toy", {"train": file})


def stored():
    paths = (data_folder() / "toy").iterdir()
    return {path.name: path.read_bytes() for path in paths if path.name != ".lock"}


def ranges(host):
    return [request["Range"] for request in host.requests]


@pytest.fixture
def waits(monkeypatch):
    """The pauses before requests, on a clock that only they move."""
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits))
    monkeypatch.setattr(transfer, "time", clock)
    return waits


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(host, waits, status, as_date):
    value = formatdate(time.time() + 90, usegmt=True) if as_date else "90"
    host.faults = [{"status": status, "headers": {"Retry-After": value}}]
    assert fetch(entry_at(host.url))
    assert list(filter(None, waits)) == [pytest.approx(90, abs=20 if as_date else 0)]


@pytest.mark.parametrize("value", ["soon", "-5", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_a_senseless_retry_after_is_passed_over(host, waits, value):
    host.faults = [{"status": 429, "headers": {"Retry-After": value}}]
    assert fetch(entry_at(host.url))
    assert (len(host.requests), sum(waits)) == (2, 0)


def test_a_long_retry_after_is_reported_and_spares_the_host_other_requests(host, waits):
    host.faults = [{"status": 429, "headers": {"Retry-After": "3600"}}]
    for name, cause in (("a.txt", "HTTP 429.*"), ("b.txt", "")):
        with pytest.raises(FetchError, match=f"{cause}try again in 60 minutes"):
            fetch(entry_at(host.url, name=name))
    assert (len(host.requests), sum(waits)) == (1, 0)


@settings(max_examples=15)
@given(st.lists(st.integers(1, 20_000), max_size=8))
def test_however_often_the_link_drops_each_byte_is_sent_once(host, cuts):
    (data_folder() / "toy/a.txt").unlink(missing_ok=True)
    host.faults, host.requests = [{"cut": cut} for cut in cuts], []
    fetch(entry_at(host.url))
    assert stored() == {"a.txt": BODY}
    assert ranges(host) == [None, *(f"bytes={sum(cuts[: n + 1])}-" for n in range(len(cuts)))]


def test_a_later_fetch_goes_on_from_a_failed_one(host):
    host.faults = [{"cut": 5000}, {"cut": 0}, {"cut": 0}]
    with pytest.raises(FetchError, match="goes on from byte 5,000"):
        fetch(entry_at(host.url))
    assert "a.txt" not in stored()
    assert fetch(entry_at(host.url))
    assert (ranges(host)[-1], stored()) == ("bytes=5000-", {"a.txt": BODY})


@pytest.mark.parametrize("least", [1, len(BODY)])
def test_a_later_fetch_goes_on_from_an_interrupted_one(host, least):
    reached = []

    def interrupt(done, _total):
        if done >= least:
            reached.append(done)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(entry_at(host.url), progress=interrupt)
    assert fetch(entry_at(host.url))
    assert (ranges(host), stored()) == ([None, f"bytes={reached[0]}-"], {"a.txt": BODY})


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([{"cut": 900}, {"start": 0, "status": 200}], [None, "bytes=900-"]),
        ([{"cut": 900}, {"start": 512}], [None, "bytes=900-"]),
        ([{"cut": 900}, {"start": 1024}], [None, "bytes=900-", None]),
        ([{"cut": 900, "body": BODY[::-1]}], [None, "bytes=900-"]),
        ([{"cut": 900, "body": BODY[::-1], "headers": {"ETag": ""}}], [None, "bytes=900-", None]),
    ],
    ids=["range ignored", "earlier part", "later part", "file changed", "changed with no tag"],
)
def test_parts_that_do_not_fit_are_never_joined(host, faults, expected):
    host.faults = faults
    fetch(entry_at(host.url))
    assert (ranges(host), stored()) == (expected, {"a.txt": BODY})


@pytest.mark.parametrize(("tag", "second"), [({}, "bytes=900-"), ({"ETag": 'W/"1"'}, None)])
def test_with_no_checksum_only_a_known_version_is_resumed(host, monkeypatch, tag, second):
    monkeypatch.setattr(download, "_fault_in_content", lambda *_: None)
    host.faults = [{"cut": 900, "headers": tag}]
    fetch(replace(entry_at(host.url), files={"train": RemoteFile("a.txt", f"{host.url}/a.txt")}))
    assert (ranges(host), stored()["a.txt"]) == ([None, second], BODY)


@pytest.mark.parametrize(
    ("name", "file", "sent"),
    [
        ("a.txt.gz", PACKED, PACKED),
        ("a.tgz", PACKED, PACKED),
        ("a.txt.gz", PACKED, gzip.compress(PACKED)),
        ("a.txt", BODY, PACKED),
    ],
    ids=["labelled", "labelled tgz", "compressed again", "compressed on the way"],
)
@pytest.mark.parametrize("cut", [None, 90_000])
def test_content_encoding_leaves_the_files_own_bytes(host, name, file, sent, cut):
    fault = {"body": sent, "headers": {"Content-Encoding": "gzip"}}
    host.body, host.faults = file, [fault | {"cut": cut}, fault]
    fetch(entry_at(host.url, name=name, body=file))
    assert stored() == {name: file}
    assert cut or len(host.requests) == 1


@pytest.mark.parametrize(("name", "file"), [("a.txt", BODY), ("a.gz", PACKED)], ids=["text", "gz"])
def test_a_compressed_reply_may_come_in_small_chunks(host, name, file):
    pieces = [PACKED[:3], PACKED[3:12], PACKED[12:], b""]
    sent = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
    headers = {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"}
    host.faults = [{"body": sent, "headers": headers}]
    fetch(entry_at(host.url, name=name, body=file))
    assert (len(host.requests), stored()) == (1, {name: file})


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_damaged_compressed_reply_is_explained(host, name):
    host.faults = [{"headers": {"Content-Encoding": "gzip"}}] * 3
    with pytest.raises(FetchError, match="compressed reply is damaged"):
        fetch(entry_at(host.url, name=name))
    assert stored() == {}


def test_the_addresses_are_tried_in_turn(host):
    entry = entry_at(f"{host.url}/first", f"{host.url}/second")
    host.faults = [{"status": 404}, {"status": 410}, {"status": 404}]
    with pytest.raises(FetchError, match=r"first/a.txt: HTTP 404.*; nor .*second/a.txt: HTTP 410"):
        fetch(entry)
    assert fetch(entry)
    assert stored() == {"a.txt": BODY}


@pytest.fixture
def secure(host, program, monkeypatch):
    """The same server under TLS. It drops its first `drops` connections in the handshake."""
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    subprocess.run(
        [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(Path("cert.pem").absolute()))
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 10)

    def accept():
        connection, address = host.socket.accept()
        host.handshakes += 1
        if host.handshakes <= host.drops:
            with connection:
                connection.recv(1 << 16)
                connection.shutdown(socket.SHUT_WR)
            raise OSError
        return context.wrap_socket(connection, server_side=True), address

    host.get_request, host.handshakes, host.drops = accept, 0, 0
    host.url = host.url.replace("http:", "https:")
    return host


def test_a_dropped_handshake_is_retried_and_is_no_bad_certificate(secure):
    secure.drops = 5
    with pytest.raises(FetchError, match="failed during the TLS handshake") as raised:
        fetch(entry_at(secure.url))
    assert "certificate" not in str(raised.value).replace(str(data_folder()), "")
    assert fetch(entry_at(secure.url))
    assert (secure.handshakes, stored()) == (6, {"a.txt": BODY})


def test_a_certificate_that_is_not_trusted_is_not_retried(secure, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(FetchError, match="certificate could not be verified"):
        fetch(entry_at(secure.url))
    assert secure.handshakes == 1


def test_a_password_is_sent_and_not_shown(host):
    host.faults = [{"status": 401}]
    with pytest.raises(FetchError, match=rf"http://\*\*\*@127.0.0.1:{host.server_port}/a.txt"):
        fetch(entry_at(host.url.replace("://", "://me:swordfish@")))
    assert host.requests[0]["Authorization"] == f"Basic {b64encode(b'me:swordfish').decode()}"


@pytest.mark.parametrize(
    "start",
    [
        "http://me:swordfish@",
        "HTTP://swordfish@",
        "http://me:a@swordfish@",
        "http://me:swordfish\N{EURO SIGN}@",
        # These are no valid addresses, so no request is made.
        "http://me:a/swordfish@",
        "http://me:swordfish#a@",
        "http://me:[swordfish@",
        "ftp://me:swordfish@",
        "http:/me:swordfish@",
        "me:swordfish@",
    ],
)
def test_no_spelling_of_a_mirror_shows_its_password(host, mlbench, monkeypatch, start):
    host.faults, mirror = [{"status": 401}] * 2, host.url.replace("http://", start)
    printed = mlbench("fetch", "flags", "--mirror", mirror, status=1).output
    monkeypatch.setenv("MLBENCH_MIRROR", mirror)
    with pytest.raises(FetchError) as raised:
        load_dataset("flags")
    assert f"***@127.0.0.1:{host.server_port}/flags/" in printed
    assert "swordfish" not in printed + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("line", ["url: 'URL", "url: [URL", "url: URL: x", "shape: {train: 'URL'}"])
def test_a_mistake_in_a_registry_shows_no_password(line):
    line = line.replace("URL", "http://me:swordfish@127.0.0.1")
    write(Path("datasets.yaml"), f"datasets:\n  a:\n    {line}\n")
    with pytest.raises(InputError, match=r"datasets\.yaml, line") as raised:
        load_dataset("a")
    assert "swordfish" not in str(raised.value)

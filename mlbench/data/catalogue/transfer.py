"""Getting one file's bytes from an address or a folder, with retries that resume."""

import gzip
import io
import os
import re
import secrets
import ssl
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import requests
import urllib3
from urllib3 import exceptions

# An address is tried once more after each of these pauses, in seconds.
RETRY_PAUSES = (1.0, 3.0)
TIMEOUT_SECONDS = 30.0
# A longer Retry-After is reported, and not waited for.
MAX_WAIT_SECONDS = 120.0
# This bounds a file whose size is not known.
MAX_DOWNLOAD_BYTES = 2**33
_CHUNK_BYTES = 2**16
# The time before which a host has asked for no request. It holds for the host's other files too.
_NOT_BEFORE: dict[str, float] = {}

# A position in a file, and the file's bytes from there on.
_Reply = tuple[int, Iterator[bytes]]


class Failure(Exception):
    """A try at a download failed. If it is `corrupt`, the bytes so far are of no use."""

    def __init__(self, cause: str, *, retry: bool = True, corrupt: bool = False) -> None:
        super().__init__(cause)
        self.retry, self.corrupt = retry, corrupt


class PartialFile:
    """The part of a download that has arrived, hidden beside its `target`.

    It outlives the process if its server offers ranges. A second file marks that, and holds the
    `validator`: the server's name for this version of the file. Without the folder's lock, others
    may be fetching the same file, so this process has a part of its own, which nobody goes on from.
    """

    def __init__(
        self, target: Path, expected_size: int | None, has_checksum: bool, has_lock: bool
    ) -> None:
        self.target, self.expected_size, self.has_checksum = target, expected_size, has_checksum
        self._has_lock = has_lock
        name = target.name if has_lock else secrets.token_hex(8)
        self.path = target.with_name(f".{name}.partial" if has_lock else f".{name}.part")
        self._mark = target.with_name(f".{name}.resume")
        self.validator = self._mark.read_text("latin-1") if self._mark.exists() else ""

    def size(self) -> int:
        """Return the number of bytes that have arrived."""
        return self.path.stat().st_size if self.path.exists() else 0

    def resumes_at(self) -> int:
        """Return where to go on from: the start, if nothing would show that the file changed."""
        return self.size() if self.has_checksum or self.validator else 0

    def begin(self, validator: str, is_resumable: bool) -> None:
        """Start again, on the version of the file that `validator` names."""
        self.discard()
        self.validator = validator if validator.isprintable() else ""
        if is_resumable and self._has_lock:
            self._mark.write_text(self.validator, "latin-1")

    def write(self, start: int, chunks: Iterable[bytes], report: Callable[[int], None]) -> None:
        """Write the chunks from `start` on, and report the file's size after each."""
        size = start
        with self.path.open("ab") as stream:
            stream.truncate(start)
            for chunk in chunks:
                stream.write(chunk)
                size += len(chunk)
                self._refuse_excess(size)
                report(size)
            stream.flush()
            os.fsync(stream.fileno())

    def discard(self) -> None:
        """Remove what has arrived."""
        self.path.unlink(missing_ok=True)
        self._mark.unlink(missing_ok=True)
        self.validator = ""

    def close(self) -> None:
        """Leave on disk only what a later process can go on from."""
        if not (self._mark.exists() and self.resumes_at()):
            self.discard()

    def _refuse_excess(self, size: int) -> None:
        if self.expected_size is not None and size > self.expected_size:
            cause = f"wrong checksum (more than the expected {self.expected_size} bytes arrived)"
            raise Failure(cause, corrupt=True)
        if size > MAX_DOWNLOAD_BYTES:
            cause = f"it is over {MAX_DOWNLOAD_BYTES:,} bytes long"
            raise Failure(cause, retry=False, corrupt=True)


def receive(
    place: str | Path,
    held: PartialFile,
    find_fault: Callable[[Path], str | None],
    report: Callable[[int], None],
) -> None:
    """Fill `held` from an address or a file until `find_fault` finds none, or raise a Failure."""
    pauses = [] if isinstance(place, Path) else list(RETRY_PAUSES)
    furthest = held.size()
    while True:
        start = 0
        try:
            with _open(place, held) as (start, chunks):
                held.write(start, chunks, report)
            fault = find_fault(held.path)
            if fault is None:
                return
            # With no checksum, a file that arrived in one piece is simply the wrong one.
            raise Failure(fault, retry=held.has_checksum or start > 0, corrupt=True)
        except Failure as failure:
            if failure.corrupt:
                held.discard()
            # A link that keeps dropping still gets there, if each try adds to the last.
            has_advanced = start > 0 and held.size() > furthest
            furthest = max(furthest, held.size())
            if not failure.retry or not (pauses or has_advanced):
                raise
            time.sleep(RETRY_PAUSES[0] if has_advanced else pauses.pop(0))


def _open(place: str | Path, held: PartialFile) -> AbstractContextManager[_Reply]:
    if isinstance(place, Path):
        held.discard()
        return nullcontext((0, _read_file(place)))
    return _open_url(place, held)


def _read_file(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise Failure(str(error.strerror).lower()) from None


@contextmanager
def _open_url(url: str, held: PartialFile) -> Iterator[_Reply]:
    """Ask for what `held` lacks. The server may send the whole file all the same."""
    start = held.resumes_at()
    is_gzip = held.target.name.lower().endswith((".gz", ".tgz"))
    # A range counts the bytes as they are sent, so these must be the file's own.
    headers = {"Accept-Encoding": "identity"} if start or is_gzip else {}
    if start:
        headers["Range"] = f"bytes={start}-"
        if held.validator:
            headers["If-Range"] = held.validator
    try:
        with _get(url, headers) as response:
            if start and response.status_code == 416:  # nothing is left to send
                yield start, iter(())
                return
            start = _start_of(response, start)
            if not start:
                held.begin(_validator(response), response.headers.get("Accept-Ranges") == "bytes")
            body = _body(response, is_gzip, start)
            yield start, iter(partial(body.read1, _CHUNK_BYTES), b"")
    except (exceptions.DecodeError, gzip.BadGzipFile, zlib.error, EOFError):
        raise Failure("the server's compressed reply is damaged", corrupt=True) from None
    except (requests.RequestException, exceptions.HTTPError) as error:
        raise _explained(error) from None


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    """Make one request, after any pause that the host has asked for."""
    try:
        host = urlsplit(url).netloc
        time.sleep(_wait_for(host))
        response = requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
    except ValueError:
        raise Failure("that is not a valid address", retry=False) from None
    status = response.status_code
    if status == 200 or ("Range" in headers and status in (206, 416)):
        return response
    response.close()
    cause, wait = f"HTTP {status} {response.reason}", None
    with suppress(exceptions.InvalidHeader):
        wait = urllib3.Retry().get_retry_after(response.raw)
    if wait:
        _NOT_BEFORE[host] = time.monotonic() + wait
        _wait_for(host, f"{cause}, and ")
    raise Failure(cause, retry=status >= 500 or status in (408, 429) or wait is not None)


def _wait_for(host: str, cause: str = "") -> float:
    """Return the seconds until the host may be asked again, or fail if they are too many."""
    wait = max(_NOT_BEFORE.get(host, 0) - time.monotonic(), 0)
    if wait > MAX_WAIT_SECONDS:
        raise Failure(
            f"{cause}the server asks for a pause, so try again in {wait / 60:.0f} minutes",
            retry=False,
        )
    return wait


def _start_of(response: requests.Response, asked: int) -> int:
    """Return the position in the file at which the response's body starts."""
    if response.status_code == 200:
        return 0
    found = re.match(r"bytes (\d{1,18})-", response.headers.get("Content-Range", ""))
    if not found or int(found[1]) > asked:
        raise Failure("the server sent the wrong part of the file", corrupt=True)
    return int(found[1])


def _validator(response: requests.Response) -> str:
    """Return what tells this version of the file from another. If-Range takes no weak tag."""
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


def _body(
    response: requests.Response, is_gzip: bool, start: int
) -> io.BufferedIOBase | urllib3.HTTPResponse:
    """Undo the compression that the server added, and not the file's own.

    Many servers label a .gz file `Content-Encoding: gzip` and send it as it is. A few compress
    it a second time, under the same label.
    """
    raw = response.raw
    raw.decode_content = not (is_gzip and "gzip" in raw.headers.get("Content-Encoding", "").lower())
    if raw.decode_content or start:
        return raw
    raw.auto_close = False
    body = io.BufferedReader(raw, _CHUNK_BYTES)
    inner = zlib.decompressobj(wbits=31).decompress(body.peek(), max_length=2)
    return gzip.GzipFile(fileobj=body) if inner == b"\x1f\x8b" else body


def _explained(error: Exception) -> Failure:
    """Put a library's error in our own words, since its text can hold the address's password."""
    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)

    def is_from(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if is_from(ssl.SSLCertVerificationError):
        return Failure("the server's certificate could not be verified", retry=False)
    if is_from(TimeoutError):
        return Failure(f"timed out after {TIMEOUT_SECONDS:g} s")
    if is_from(exceptions.ProxyError):
        return Failure("the connection to the proxy failed")
    if isinstance(error, exceptions.HTTPError):
        return Failure("the connection closed early, so the checksum cannot match")
    if is_from(ssl.SSLError):
        return Failure("the connection failed during the TLS handshake")
    return Failure("the connection failed")

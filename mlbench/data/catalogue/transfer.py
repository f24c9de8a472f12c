"""One request for a file's bytes, from the start or from part of the way through."""

import gzip
import io
import re
import ssl
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

import requests
import urllib3
from urllib3 import exceptions

from mlbench.data.catalogue.partial_file import CHUNK_BYTES, Failure, PartialFile, Reply

TIMEOUT_SECONDS = 30.0
MAX_WAIT_SECONDS = 120.0
# The time before which a host has asked for no request. It holds for the host's other files too.
_NOT_BEFORE: dict[str, float] = {}


@contextmanager
def open_url(url: str, held: PartialFile) -> Iterator[Reply]:
    """Ask for what `held` lacks. The server may send the whole file all the same."""
    start, is_gzip = held.resumes_at(), held.target.name.lower().endswith((".gz", ".tgz"))
    # A range counts the bytes as they are sent, so these must be the file's own.
    headers = {"Accept-Encoding": "identity"} if start or is_gzip else {}
    if start:
        headers["Range"] = f"bytes={start}-"
        if held.validator:
            headers["If-Range"] = held.validator
    try:
        with _get(url, headers) as response:
            if start and response.status_code == 416:
                yield start, iter(())
                return
            start = _start_of(response, start)
            if not start:
                held.begin(_validator(response), response.headers.get("Accept-Ranges") == "bytes")
            body = _body(response, is_gzip, start)
            yield start, iter(partial(body.read1, CHUNK_BYTES), b"")
    except (exceptions.DecodeError, gzip.BadGzipFile, zlib.error, EOFError):
        raise Failure("the server's compressed reply is damaged", spoilt=True) from None
    except (requests.RequestException, exceptions.HTTPError) as error:
        raise _explained(error) from None


def _get(url: str, headers: dict[str, str]) -> requests.Response:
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
    wait = max(_NOT_BEFORE.get(host, 0) - time.monotonic(), 0)
    if wait > MAX_WAIT_SECONDS:
        raise Failure(
            f"{cause}the server asks for a pause, so try again in {wait / 60:.0f} minutes",
            retry=False,
        )
    return wait


def _start_of(response: requests.Response, asked: int) -> int:
    if response.status_code == 200:
        return 0
    found = re.match(r"bytes (\d{1,18})-", response.headers.get("Content-Range", ""))
    if not found or int(found[1]) > asked:
        raise Failure("the server sent the wrong part of the file", spoilt=True)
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
    body = io.BufferedReader(raw, CHUNK_BYTES)
    inner = zlib.decompressobj(wbits=31).decompress(body.peek(), max_length=2)
    return gzip.GzipFile(fileobj=body) if inner == b"\x1f\x8b" else body


def _explained(error: Exception) -> Failure:
    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)

    def is_from(*kinds: type[BaseException]) -> bool:
        return any(isinstance(each, kinds) for each in causes)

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

"""Writing, naming and hashing files."""

import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from mlbench._utils.errors import InputError
from mlbench._utils.files.kinds import Kind
from mlbench._utils.files.replacing import real_path, require_replaceable


@contextmanager
def write_atomically(path: Path, kind: Kind | None = None) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes replace `path` only if the block finishes.

    An output for the user has a `kind`, and replaces no input and no file of another kind. Only
    mlbench's own stores, such as records and caches, have none: mlbench makes up their names, and
    must be able to rewrite one that it has read or found damaged.
    """
    target = path
    if kind is not None:
        require_replaceable(path, kind)
        target = real_path(path)  # a link stays, and leads to the new output
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile: its files are private to one user, and results are often shared.
    partial = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if kind is not None:
            require_replaceable(path, kind)  # the block may have read it since
        partial.replace(target)
    except OSError as error:
        if error.filename is None or error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: bytes | str, kind: Kind | None = None) -> None:
    """Write a whole file as `write_atomically` does. Text is written as UTF-8."""
    with write_atomically(path, kind) as stream:
        stream.write(content.encode(errors="replace") if isinstance(content, str) else content)


def expand_home(text: str) -> Path:
    """Expand a leading ~. Unlike Path's own method, this leaves an unknown user as written."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def file_sha256(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def json_sha256(value: Any) -> str:
    """Hash plain values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def source_sha256(*parts: str) -> str:
    """Hash the code of the named modules and packages of mlbench, whatever its line endings."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for part in parts:
        files = sorted((root / part).rglob("*.py")) or [root / f"{part}.py"]
        for path in files:
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def safe_file_name(text: str) -> str:
    """Turn any text into one short path component that is valid on every platform."""
    return re.sub(r"[^A-Za-z0-9=-]+", "_", text).strip("_-")[:60] or "_"


def distinct_file_names(texts: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Give each text a safe name, with its position if that is taken, in any case."""
    names, used = [], set(taken)
    for position, text in enumerate(texts, start=1):
        name = safe_file_name(text)
        while name.casefold() in used:
            name += f"-{position}"
        names.append(name)
        used.add(name.casefold())
    return names


def require_writable(folder: Path) -> None:
    """Fail now, and not after the first run has been computed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}). Choose another folder."
        ) from None

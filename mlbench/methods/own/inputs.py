"""The files that a user's method reads, such as its configuration or its weights.

A method may read a file once and keep what it found. So this process remembers what each piece of
code has read, and every later run of that code counts as having read the same content.
"""

import os
import stat
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path

from platformdirs import user_cache_path

from mlbench._utils.files.replacing import listening
from mlbench._utils.files.writing import file_sha256

# Each file's SHA-256 at the time when it was read, or None if it was not there.
Inputs = dict[Path, str | None]

_LIBRARY_FOLDERS = (
    Path(__file__).parents[2],
    Path(sysconfig.get_path("stdlib")),
    Path(sys.prefix, "share"),
    *map(Path, ("/proc", "/sys", "/dev", "/usr/lib", "/usr/share")),
)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages", ".dist-info", ".egg-info")
# By the working folder, and by a name and hash of the code that read them.
_remembered: dict[tuple[Path, str, str], Inputs] = {}
# When each file that a method wrote was last modified. If someone edits it, it becomes an input.
_outputs: dict[Path, int] = {}


@contextmanager
def watching_inputs(code: Mapping[str, str]) -> Iterator[None]:
    """Remember the files that the block reads as inputs of `code`, which has hashes by name."""
    read: Inputs = {}
    written: set[Path] = set()

    def notice(path: Path, is_written: bool) -> None:
        path = _source_of(Path(os.path.normpath(path)))
        if is_written:
            written.add(path)
        elif path not in read and path not in written and _is_input(path):
            read[path] = None  # first, because hashing opens the file too
            read[path] = content_hash(path)

    memories = [_memory_of(name, sha256) for name, sha256 in code.items()]
    if not memories:
        yield
        return
    try:
        with listening(notice):
            yield
    finally:
        # What the method writes, or reads and then removes, is its own working material.
        removed = [path for path in read if read[path] and not path.exists()]
        for path in written:
            with suppress(OSError, ValueError):
                _outputs[path] = path.stat().st_mtime_ns
        for memory in memories:
            memory.update(read)
            for path in (*written, *removed):
                memory.pop(path, None)


def inputs_of(code: Mapping[str, str]) -> Inputs:
    """Return what this code has read in this process, with the content that it last found."""
    inputs: Inputs = {}
    for name, sha256 in code.items():
        inputs |= _memory_of(name, sha256)
    return inputs


def forget_inputs(code: Mapping[str, str]) -> None:
    """Forget what this code has read, because a fresh copy of it takes its place."""
    for name, sha256 in code.items():
        _memory_of(name, sha256).clear()


def changed_inputs(inputs: Inputs) -> list[Path]:
    """List the files that no longer hold what was read."""
    return [path for path, sha256 in inputs.items() if content_hash(path) != sha256]


def without_code(inputs: Inputs, code_files: Iterable[str]) -> Inputs:
    """Leave out the Python files that a hash of the code covers. They are named as imported."""
    endings = tuple(f"/{name}" for name in code_files)
    return {path: sha for path, sha in inputs.items() if not path.as_posix().endswith(endings)}


def content_hash(path: Path) -> str | None:
    """Return a file's SHA-256, or None if there is no such file to read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return file_sha256(path)
    return None


def _memory_of(name: str, sha256: str) -> Inputs:
    return _remembered.setdefault((Path.cwd(), name, sha256), {})


def _source_of(path: Path) -> Path:
    """An import opens only the bytecode if that is current, but it depends on the source."""
    if path.suffix == ".pyc":
        with suppress(ValueError):
            return Path(source_from_cache(path))
    return path


def _is_input(path: Path) -> bool:
    """Tell whether a file that was opened for reading can bear on a method's scores."""
    # Tracebacks quote the main script and look for the likes of <string>, but no score needs them.
    if path.name.startswith("<") or str(path) == getattr(sys.modules["__main__"], "__file__", None):
        return False
    # An import tries each entry of sys.path as an archive.
    if str(path) in sys.path or _is_library_or_cache(path):
        return False
    try:
        status = path.stat()
    except (OSError, ValueError):
        return True  # its absence matters too, since the method would use it if it appeared
    return stat.S_ISREG(status.st_mode) and _outputs.get(path) != status.st_mtime_ns


def _is_library_or_cache(path: Path) -> bool:
    here = Path.cwd()
    for folder in (*_LIBRARY_FOLDERS, user_cache_path()):
        # The user's project may itself lie in such a folder.
        is_in_project = here.is_relative_to(folder) and path.is_relative_to(here)
        if path.is_relative_to(folder) and not is_in_project:
            return True
    for folder in path.parents:
        if here.is_relative_to(folder):
            break
        is_cache = folder.name.startswith((".", "__")) and "cache" in folder.name
        if is_cache or folder.name.endswith(_PACKAGE_FOLDERS):
            return True
    return False

"""The files that a record names, such as those that a user's method read, and whether they changed.

Records and models are shared. So a file near the working folder is named by its path from there,
and any other gets a private name: a digest of its path, which only a small file in this machine's
data folder turns back into it.
"""

import hashlib
import os
import re
import warnings
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path

from mlbench._utils.files.writing import write_file
from mlbench.data.storage import data_folder
from mlbench.methods.own.inputs import (
    changed_inputs,
    content_hash,
    inputs_of,
    watching_inputs,
    without_code,
)
from mlbench.methods.own.method import OwnMethod
from mlbench.methods.spec import MethodSpec
from mlbench.notes.runs import method_file_changed
from mlbench.runs.records.current import unfindable_modules
from mlbench.runs.records.record import Record

_PRIVATE_NAME = re.compile(r"<([0-9a-f]{16})>/.*", re.DOTALL)


def relative_name(path: Path) -> str | None:
    """Return the path from the working folder, unless that would show whose machine this is."""
    here, home = Path.cwd(), Path.home()
    path = Path(os.path.normpath(path.absolute()))
    if path.anchor != here.anchor:
        return None
    shared = Path(os.path.commonpath([here, path]))
    if shared == Path(here.anchor) or shared in home.parents:
        return None
    relative = Path(os.path.relpath(path, here))
    return None if home.name in relative.parent.parts else relative.as_posix()


def private_name(path: Path) -> str:
    """Return a name that only this machine can turn back into the path."""
    spelt = os.fsencode(os.path.normpath(path.absolute()))
    digest = hashlib.sha256(spelt).hexdigest()[:16]
    # With a read-only data folder the file is not found again, as on another machine.
    with suppress(OSError):
        if not _pointer(digest).is_file():
            write_file(_pointer(digest), spelt)
    return f"<{digest}>/{path.name}"


def path_named(name: str) -> Path | None:
    """Return the path that a name stands for here, or None if it is private to another machine."""
    private = _PRIVATE_NAME.fullmatch(name)
    if private is None:
        return Path(name).absolute()
    pointer = _pointer(private[1])
    return Path(os.fsdecode(pointer.read_bytes())) if pointer.is_file() else None


def find_named(name: str, holder: Path | None) -> Path | None:
    """Find an existing file by a name that was stored in `holder`, a record's or a model's file.

    The command that stored the name may have run in another folder, most likely one above `holder`.
    """
    if holder is None or _PRIVATE_NAME.fullmatch(name):
        path = path_named(name)
        return path if path is not None and path.exists() else None
    here, above = Path.cwd(), list(holder.resolve().parents)
    folders = [here, *above] if here in above else [*above, here]
    for folder in folders:
        if (folder / name).exists():
            return Path(os.path.normpath(folder / name))
    return None


def _pointer(digest: str) -> Path:
    """Return the file that holds the path behind a private name."""
    return data_folder() / ".places" / digest


def watching_method(method: MethodSpec) -> AbstractContextManager[None]:
    """Count the files that a block reads as inputs of the method, if it has the user's code."""
    return watching_inputs(_code_of(method))


def _code_of(method: MethodSpec) -> dict[str, str]:
    """Two estimators that share a function also share whatever it has read and cached."""
    code = method.code_hashes()
    for part in method.parts:
        if isinstance(part, OwnMethod):
            code |= {f"function {sha256}": sha256 for sha256 in part.function_hashes}
    return code


def files_of(method: MethodSpec) -> dict[str, str | None]:
    """Name the files that the method has read in this process, each with the content it found."""
    inputs = without_code(inputs_of(_code_of(method)), method.own_files())
    for path in changed_inputs(inputs):
        warnings.warn(method_file_changed(path.name), stacklevel=2)
    named = {relative_name(path) or private_name(path): sha for path, sha in inputs.items()}
    return dict(sorted(named.items()))


class FileChecker:
    """Compares records' `files` with the disk. It hashes a file once, for all the records."""

    def __init__(self) -> None:
        self._hash = cache(content_hash)

    def would_read_the_same(self, run: Record) -> bool:
        """Tell whether a run that started here and now would find every file as this one did."""
        for name, sha256 in run.files.items():
            path = path_named(name)
            if path is None or self._hash(path) != sha256:
                return False
        return True

    def changes(self, run: Record) -> dict[str, str]:
        """Name the run's files that are `changed`, or `absent` from this machine."""
        changes = {}
        for name, sha256 in run.files.items():
            # A file that was not there can only be looked for where the method would look.
            path = find_named(name, run.path if sha256 else None)
            if path is not None and self._hash(path) != sha256:
                changes[name] = "changed"
            elif path is None and sha256 is not None:
                changes[name] = "changed" if _was_deleted(name, run) else "absent"
        return changes


def _was_deleted(name: str, run: Record) -> bool:
    """Tell a file that has gone from beside its method from one that a job was never given."""
    has_module = any(module != "mlbench" and not module.startswith("<") for module in run.code)
    return has_module and not unfindable_modules([run]) and path_named(name) is not None

"""The files that a user's method read, as its record names them, and whether they changed."""

import warnings
from contextlib import AbstractContextManager
from functools import cache

from mlbench.data.places import find_named, path_named, private_name, relative_name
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


def watching_method(method: MethodSpec) -> AbstractContextManager[None]:
    """Count the files that a block reads as inputs of the method, if it has the user's code."""
    return watching_inputs(_code_of(method))


def _code_of(method: MethodSpec) -> dict[str, str]:
    """Two estimators that share a function also share whatever it has read and cached."""
    code = method.own_code_hashes()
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

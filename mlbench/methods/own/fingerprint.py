"""Telling whether an estimator has changed when it has no file, as in a notebook."""

import copyreg
import dis
import hashlib
import secrets
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from mlbench.methods.own.code import is_covered, is_importable, is_installed

# Python and scikit-learn put these in a class, and they say nothing of what it computes.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__"),
    *("__annotations__", "__annotate_func__", "__dataclass_fields__", "_abc_impl"),
}


class Fingerprint:
    """A hash of an object's values and code, which is the same in any process.

    A class or function that can be imported enters by its name, and its module joins `modules`,
    whose files the caller hashes. Any other enters by its bytecode and the globals that it uses,
    so a cell's comments and place do not count. With `as_loaded`, so do those of the user's
    uninstalled modules, whose files can be newer than what is in memory.
    """

    def __init__(self, value: object, as_loaded: bool = False) -> None:
        self.modules: set[str] = set()
        self._as_loaded = as_loaded
        self._open: list[int] = []
        self._done: dict[int, tuple[object, str]] = {}
        self.sha256 = self._hash(value)

    def _hash(self, value: Any) -> str:
        if type(value) in (type(None), bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) in self._open:
            return f"cycle {self._open[::-1].index(id(value))}"
        if id(value) not in self._done:
            self._open.append(id(value))
            digest = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                digest.update(hashlib.sha256(part.encode(errors="replace")).digest())
            self._open.pop()
            # The value is held, so that no other can take its id.
            self._done[id(value)] = value, digest.hexdigest()
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> Iterator[str]:
        if type(value) in (set, frozenset):
            yield from sorted(map(self._hash, value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (str(value.dtype), str(value.shape))
            yield hashlib.sha256(value.tobytes()).hexdigest()
        else:
            yield from map(self._hash, self._contents(value))

    def _contents(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return [each for pair in value.items() for each in pair]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__]
        if callable(value) and self._is_named(value):
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            own = {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING}
            return [value.__qualname__, value.__bases__, sorted(own.items())]
        if isinstance(value, FunctionType):
            return self._function_contents(value)
        if isinstance(value, CodeType):
            steps = dis.get_instructions(value)
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return [[(step.opname, step.argval) for step in steps], arguments]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        return _as_pickle_sees(value)

    def _function_contents(self, function: FunctionType) -> list[Any]:
        used = {}
        for step in _instructions(function.__code__):
            if step.opname == "IMPORT_NAME":
                self.modules.add(step.argval)
            elif (
                step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__
            ):
                used[step.argval] = function.__globals__[step.argval]
        cells = [_content_of(cell) for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return [function.__code__, defaults, cells, used, vars(function)]

    def _is_named(self, value: Any) -> bool:
        """Whether its name is enough, since the hash of its module's files covers its code."""
        module = import_home(value)
        if module is None:
            return False
        self.modules.add(module)
        return not self._as_loaded or not is_users(module)


def import_home(value: Any) -> str | None:
    """Return the module from which another process could import this class or function."""
    module = getattr(value, "__module__", None)
    if not isinstance(module, str) or module == "__main__":
        return None
    found: Any = sys.modules.get(module)
    for name in str(getattr(value, "__qualname__", "")).split("."):
        found = getattr(found, name, None)
    return module if found is value and (is_covered(module) or is_importable(module)) else None


def is_users(module: str) -> bool:
    """Whether the module is a file of the user's own, and no installed library."""
    return not is_covered(module) and is_importable(module) and not is_installed(module)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _content_of(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been assigned yet
        return None


def _as_pickle_sees(value: Any) -> list[Any]:
    """List what would rebuild the object. If nothing can, it never counts as unchanged."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a user's object can raise anything
        return [secrets.token_hex()]
    if isinstance(reduced, str):
        return [reduced]
    return [list(each) if isinstance(each, Iterator) else each for each in reduced]

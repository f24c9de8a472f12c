"""Telling whether an estimator has changed when it has no file, as in a notebook."""

import copyreg
import dis
import hashlib
import secrets
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from mlbench.methods.own.code import is_covered, is_importable, is_library, is_users

# Python and scikit-learn put these in a class, and they say nothing of what it computes.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__"),
    *("__annotations__", "__annotate_func__", "__dataclass_fields__", "_abc_impl"),
}
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")


class Fingerprint:
    """A hash of an object's values and code, which is the same in any process.

    A library's class or function enters by its name. The user's own enters by its bytecode and
    the globals that it uses, as they are in memory, so comments and a cell's place do not count.
    `modules` lists the modules that were met, and `functions` the hashes of the user's functions.
    It `is_repeatable` unless some value could not be hashed, and so counts as always changed.
    """

    def __init__(self, value: object) -> None:
        self.modules: set[str] = set()
        self.functions: set[str] = set()
        self.is_repeatable = True
        # The ids of the values that are being hashed, outermost first, and of those that are done.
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
            if isinstance(value, FunctionType) and not is_library(value.__module__ or "__main__"):
                self.functions.add(digest.hexdigest())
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
        """List the values that determine this one."""
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return list(chain.from_iterable(value.items()))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__]
        if callable(value) and self._is_named(value):
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            own = [(name, item) for name, item in vars(value).items() if name not in _BOOKKEEPING]
            return [value.__qualname__, value.__bases__, sorted(own)]
        if isinstance(value, FunctionType):
            return self._function_contents(value)
        if isinstance(value, CodeType):
            return _code_contents(value)
        contents = _wrapped_functions(value) or _as_pickle_sees(value)
        if contents is None:
            self.is_repeatable = False
            return [secrets.token_hex()]
        return contents

    def _function_contents(self, function: FunctionType) -> list[Any]:
        """List a function's code, its defaults, and the variables and globals that it reads."""
        steps = list(_instructions(function.__code__))
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        used = {}
        for step in steps:
            if step.opname == "IMPORT_NAME":
                self.modules.add(step.argval)
            elif step.opname in _GLOBAL_LOADS and step.argval in function.__globals__:
                used[step.argval] = _with_attributes(function.__globals__[step.argval], names)
        cells = [_content_of(cell) for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return [function.__code__, defaults, cells, used, vars(function)]

    def _is_named(self, value: Any) -> bool:
        """Whether its name is enough, since its library's version covers its code."""
        module = import_home(value)
        if module is None:
            return False
        self.modules.add(module)
        return not is_users(module)


def import_home(value: Any) -> str | None:
    """Return the module from which another process could import this class or function."""
    module = getattr(value, "__module__", None)
    if not isinstance(module, str) or module == "__main__":
        return None
    found: Any = sys.modules.get(module)
    for name in str(getattr(value, "__qualname__", "")).split("."):
        found = getattr(found, name, None)
    return module if found is value and (is_covered(module) or is_importable(module)) else None


def _with_attributes(value: Any, names: list[str], above: tuple[ModuleType, ...] = ()) -> Any:
    """Pair one of the user's modules with what a function can read of it, as in `config.ALPHA`."""
    if not isinstance(value, ModuleType) or value in above or not is_users(value.__name__):
        return value
    found = {name: vars(value)[name] for name in names if name in vars(value)}
    return value, {name: _with_attributes(found[name], names, (*above, value)) for name in found}


def _code_contents(code: CodeType) -> list[Any]:
    """List what compiled code does, without its file and its line numbers."""
    steps = []
    for step in dis.get_instructions(code):
        # `dis` does not resolve every constant, such as the names of a call's keywords.
        argument = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        steps.append((step.opname, argument))
    arguments = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    return [steps, arguments, code.co_flags, code.co_exceptiontable]


def _wrapped_functions(value: Any) -> list[Any]:
    """List the functions behind a property, a static method or the like; or none."""
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    return []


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


def _as_pickle_sees(value: Any) -> list[Any] | None:
    """List what would rebuild the object, or return None if nothing can."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a user's object can raise anything
        return None
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]

"""Importing the user's modules as a new process would, however long this one has run."""

import re
import sys
import traceback
from contextlib import redirect_stdout
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

from mlbench._utils.errors import InputError
from mlbench.methods.own.code import OwnCode, is_covered, is_users
from mlbench.methods.own.inputs import changed_inputs, forget_inputs, inputs_of, watching_inputs

# What was added to sys.path for being the current folder.
_current_folder: set[str] = set()
# Each module that was asked for, with the version of its files.
_imported: dict[str, tuple[object, ModuleType]] = {}
_our_copies: WeakSet[ModuleType] = WeakSet()


def look_in(folder: Path) -> None:
    """Let the user's modules be found there, after the installed ones."""
    _current_folder.discard(str(folder))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def look_in_current_folder() -> None:
    """Let them be found in the current folder, and no longer in one that was current before."""
    for folder in _current_folder.intersection(sys.path):
        sys.path.remove(folder)
    _current_folder.clear()
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
        _current_folder.add(folder)
    invalidate_caches()


def import_users_module(name: str) -> Any:
    """Import an installed module, or else one in the current folder."""
    if not all(part.isidentifier() for part in name.split(".")) or name.endswith(".py"):
        raise InputError(
            f"'{name}' is not a module's name. For my_method.py in the current folder, or on "
            "PYTHONPATH, write my_method:MyEstimator."
        )
    look_in_current_folder()
    # Python would take bytecode for current after an edit that kept the file's size and second.
    wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with redirect_stdout(sys.stderr):
            return _import_as_on_disk(name) if is_users(name) else _import_installed(name)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module '{name}'. Install it, or run mlbench in its folder."
            ) from None
        raise InputError(f"Importing {name} failed: {describe_error(error)}.") from None
    finally:
        sys.dont_write_bytecode = wrote


def _import_installed(name: str) -> ModuleType:
    if name in sys.modules or is_covered(name):
        return import_module(name)
    with watching_inputs({name: OwnCode.of(name).sha256()}):
        return import_module(name)


def _import_as_on_disk(name: str) -> ModuleType:
    """Import the files as they are now, since a run's identity is taken from them.

    Copies that the user has imported may be older, or changed in memory. They are left in place.
    """
    code = OwnCode.of(name)
    hashes = {name: code.sha256()}
    version = hashes[name], Path.cwd()
    is_loaded = name in _imported and _imported[name][0] == version and name in sys.modules
    # The loaded copy may have kept what it read from a file that has changed since.
    if is_loaded and not changed_inputs(inputs_of(hashes)):
        return _imported[name][1]
    forget_inputs(hashes)
    packages = {re.split("[/.]", path)[0] for path in code.local}

    def loaded() -> dict[str, ModuleType]:
        modules = sys.modules.copy().items()
        return {each: module for each, module in modules if each.partition(".")[0] in packages}

    before = loaded()
    for each in before:
        del sys.modules[each]
    try:
        with watching_inputs(hashes):
            _imported[name] = version, import_module(name)
    finally:
        _our_copies.update(loaded().values())
        sys.modules.update({each: old for each, old in before.items() if old not in _our_copies})
    return _imported[name][1]


def describe_error(error: BaseException) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent
        and "importlib" not in frame.filename
    ]
    place = f"{Path(frames[0].filename).name}, line {frames[0].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"

"""Finding the user's estimator from text such as `my_module:MyEstimator`.

Their modules are imported as a new process would import them, however long this one has run.
"""

import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

from sklearn.base import clone

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.openmp import names_openmp, openmp_remedy
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.introspection import is_users_own
from mlbench.methods.own.code import OwnCode, is_covered, is_users
from mlbench.methods.own.inputs import changed_inputs, forget_inputs, inputs_of, watching_inputs

# What was added to sys.path for being the current folder.
_current_folder: set[str] = set()
# Each module that was asked for, with the version of its files.
_imported: dict[str, tuple[object, ModuleType]] = {}
# The modules that were imported here, and not by the user.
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
    folder = str(Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
        _current_folder.add(folder)
    invalidate_caches()


def _import_users_module(name: str) -> Any:
    """Import an installed module, or else one in the current folder."""
    if not all(part.isidentifier() for part in name.split(".")) or name.endswith(".py"):
        raise InputError(
            f"'{name}' is not a module's name. For my_method.py in the current folder, or on "
            "PYTHONPATH, write my_method:MyEstimator."
        )
    look_in_current_folder()
    # Python would take bytecode for current after an edit that kept the file's size and second.
    earlier_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            return _import_as_on_disk(name) if is_users(name) else _import_installed(name)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module '{name}'. Install it, or run mlbench in its folder."
            ) from None
        remedy = f" {openmp_remedy()}" if names_openmp(error) else ""
        raise InputError(f"Importing {name} failed: {_describe_error(error)}.{remedy}") from None
    finally:
        sys.dont_write_bytecode = earlier_setting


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
    earlier = _loaded_modules(packages)
    for module_name in earlier:
        del sys.modules[module_name]
    try:
        with watching_inputs(hashes):
            _imported[name] = version, import_module(name)
    finally:
        _our_copies.update(_loaded_modules(packages).values())
        for module_name, module in earlier.items():
            if module not in _our_copies:
                sys.modules[module_name] = module
    return _imported[name][1]


def _loaded_modules(packages: set[str]) -> dict[str, ModuleType]:
    modules = sys.modules.copy()
    return {name: modules[name] for name in modules if name.partition(".")[0] in packages}


def _describe_error(error: BaseException) -> str:
    """Give an error with the first line of the user's code that led to it."""
    description = f"{type(error).__name__}: {error}"
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if file.parent != Path(__file__).parent and "importlib" not in frame.filename:
            return f"{file.name}, line {frame.lineno}: {description}"
    return description


class EstimatorSource:
    """An estimator's class, a function that returns one, or a configured instance.

    `reference` names it in messages. The settings in `held` are never searched.
    """

    def __init__(self, reference: str, target: Any, held: Sequence[str] = ()) -> None:
        self.reference = reference
        self.target = target
        self.held = held
        estimator = self.create()
        needed = ("fit", "predict", "get_params", "set_params")
        lacking = [name for name in needed if not hasattr(estimator, name)]
        if lacking:
            raise InputError(
                f"{reference} is not a scikit-learn estimator: it has no {', '.join(lacking)}. "
                "Derive it from sklearn.base.BaseEstimator, and give it fit and predict."
            )
        try:
            estimator.get_params()
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            raise InputError(
                f"{reference} cannot list its settings ({type(error).__name__}: {error}). Its "
                "__init__ must store each argument under the argument's own name."
            ) from None

    def create(self) -> Any:
        """Make a new estimator with its default settings."""
        try:
            if hasattr(self.target, "get_params") and not isinstance(self.target, type):
                return clone(self.target)
            return self.target()
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            raise InputError(
                f"{self.reference} could not be made with no arguments ({_describe_error(error)}). "
                "Give each a default, or name a function that returns the estimator."
            ) from None

    def search_space(self) -> Any:
        """Return the `search_space` of the named object, or else of the estimator that it gives."""
        own = None if isinstance(self.target, type) else _users_space(self.target)
        space = own or _users_space(self.create())
        if self.held and isinstance(space, Mapping):
            return {name: values for name, values in space.items() if name not in self.held}
        return space


def _users_space(holder: Any) -> Any:
    """Ignore a space that comes from a built-in method, since only what the user lists is tuned."""
    is_inherited = (
        isinstance(holder, MultiLabelClassifier)
        and "search_space" not in vars(holder)
        and not is_users_own(holder, "search_space")
    )
    return {} if is_inherited else getattr(holder, "search_space", {})


class Reference(str):
    """A setting's value `module:name`, which stands for the user's estimator."""

    def create(self) -> Any:
        """Make the estimator, with the search space that the user gave it."""
        source = import_source(str(self))
        estimator = source.create()
        space = source.search_space()
        if space:
            estimator.__dict__["search_space"] = space
        return estimator


def import_source(reference: str) -> EstimatorSource:
    """Find the object that `module:name` stands for."""
    module_name, _, attribute = reference.partition(":")
    target = _import_users_module(module_name)
    for part in attribute.split("."):
        if not hasattr(target, part):
            public = getattr(target, "__all__", None) or [
                name for name, value in vars(target).items() if callable(value)
            ]
            raise unknown_name(f"name in {module_name}", part, public)
        target = getattr(target, part)
    return EstimatorSource(reference, target)

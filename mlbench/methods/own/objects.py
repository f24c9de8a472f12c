"""Methods that Python gives as classes and instances, and not as text."""

import inspect
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import cloudpickle
from sklearn.base import clone

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.estimator.params import as_python
from mlbench.methods.own.code import installed_versions, is_covered, is_installed, is_users
from mlbench.methods.own.fingerprint import Fingerprint, import_home
from mlbench.methods.own.loading import EstimatorSource
from mlbench.methods.own.method import OwnMethod
from mlbench.methods.registry import built_in_name
from mlbench.methods.spec import MethodSpec, check_spec, parse_methods, without_repeats
from mlbench.notes.training import worker_has_other_code

_PLAIN = bool | int | float | str | None
_CACHED_FUNCTION = type(lru_cache(print))
# In a worker, by fingerprint: whether an estimator was rebuilt as the user has it, before any run
# could change its modules.
_is_as_given: dict[str, bool] = {}


class EstimatorObject(OwnMethod):
    """An estimator in this process's memory. It travels to a worker by value, if it must."""

    def __init__(self, source: EstimatorSource, name: str, in_process: bool) -> None:
        super().__init__(source.reference)
        self.source = source
        self._pickled = b"" if in_process else _pickled(source)
        found = Fingerprint(vars(source))
        self.modules = sorted(filter(is_users, found.modules))
        self._as_given, self._is_repeatable = found.sha256, found.is_repeatable
        self.function_hashes = found.functions
        self._refers_to_mlbench = any(each.partition(".")[0] == "mlbench" for each in found.modules)
        libraries = sorted(each for each in found.modules if not is_covered(each))
        versions = [installed_versions(each) for each in libraries if is_installed(each)]
        self._fingerprints = {f"<{name}>": Fingerprint([found.sha256, versions]).sha256}

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker passes it on unopened, since only its child has the user's modules."""
        read_again = ("source", "_codes", "_hashes")
        state = {name: value for name, value in vars(self).items() if name not in read_again}
        return object.__new__, (EstimatorObject,), state

    @cached_property
    def source(self) -> EstimatorSource:
        is_first_import = not any(module in sys.modules for module in self.modules)
        try:
            source = pickle.loads(self._pickled)
        except Exception as error:  # a user's object can raise anything
            raise InputError(
                f"It cannot be rebuilt in a worker process ({type(error).__name__}: {error}). "
                "Define it in a module, or run it in-process."
            ) from None
        if not self.modules or Fingerprint(vars(source)).sha256 == self._as_given:
            _is_as_given.setdefault(self._as_given, True)
            return source
        if is_first_import and self._is_repeatable:
            _is_as_given[self._as_given] = False
        difference = worker_has_other_code(self.modules)
        if self._as_given not in _is_as_given:
            # Another method may have filled a cache in them, so the difference proves nothing.
            warnings.warn(difference, stacklevel=2)
        elif not _is_as_given[self._as_given]:
            raise InputError(difference)
        return source

    @property
    def uses_mlbench(self) -> bool:
        return self._refers_to_mlbench or super().uses_mlbench

    def code_hashes(self) -> dict[str, str]:
        return super().code_hashes() | self._fingerprints


class _Pickler(cloudpickle.Pickler):
    """cloudpickle sends a cached function by name, which a worker cannot find in a notebook."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED_FUNCTION) and import_home(value) is None:
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _pickled(source: EstimatorSource) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(source)
        return stream.getvalue()
    except Exception as error:  # a user's object can raise anything
        raise InputError(
            f"{source.reference} cannot be sent to a worker process ({type(error).__name__}: "
            f"{error}). Run it with {option('in-process', True)}."
        ) from None


def specs_of(methods: object, in_process: bool = False) -> list[MethodSpec]:
    """Read a name, class or instance, a list of them, or a dict of them by their names."""
    if isinstance(methods, Mapping):
        named = [(_checked_name(name), method) for name, method in methods.items()]
    elif isinstance(methods, Iterable) and not isinstance(methods, str) and not _fits(methods):
        named = [(None, method) for method in methods]
    else:
        named = [(None, methods)]
    if not named:
        raise InputError('methods is empty. Give at least one, such as "ml-fro".')
    specs = [spec for name, method in named for spec in _specs(method, name, in_process)]
    hashes: dict[str, dict[str, str]] = {}
    for spec in specs:
        if hashes.setdefault(spec.name, spec.code_hashes()) != spec.code_hashes():
            raise InputError(f"Two methods are named '{spec.name}'. Name each, in a dict.")
    return without_repeats(specs)


def _checked_name(name: object) -> str | None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A method's name must be some text, but it is {name!r}.")
    return name


def _fits(value: object) -> bool:
    return hasattr(value, "fit")


def _specs(method: Any, name: str | None, in_process: bool) -> list[MethodSpec]:
    if isinstance(method, str):
        specs = parse_methods([method])
    elif _fits(method) or callable(method):
        specs = [_spec_of_object(method, name, in_process)]
    else:
        raise InputError(
            f"methods takes names, and estimators or their classes, but got {method!r:.80}."
        )
    if name is not None and len(specs) > 1:
        raise InputError(f"'{method}' is several methods, so they cannot all be named '{name}'.")
    return [replace(spec, name=name or spec.name) for spec in specs]


def _spec_of_object(target: Any, name: str | None, in_process: bool) -> MethodSpec:
    is_instance = _fits(target) and not isinstance(target, type)
    kind = type(target) if is_instance or not hasattr(target, "__qualname__") else target
    home = import_home(kind)
    source = EstimatorSource(f"{home}:{kind.__qualname__}" if home else kind.__name__, target)
    changed = _changed_settings(source.create()) if is_instance else {}
    # A space that was put on the instance is meant to be searched, whatever its settings are.
    own_space = getattr(target, "__dict__", {}).get("search_space") if is_instance else None
    changed = {key: value for key, value in changed.items() if key not in (own_space or ())}
    fixed = {key: value for key, value in sorted(changed.items()) if isinstance(value, _PLAIN)}
    settings = [f"{key}={value}" for key, value in fixed.items()]
    is_plain = len(fixed) == len(changed) and own_space is None

    if ours := built_in_name(kind):
        if is_plain:
            return parse_methods([ours], settings, ours=True)[0]
        own_space = target.get_search_space()
    if is_instance:
        target = clone(target)  # what it has learnt is no part of the method
        if own_space is not None:
            target.search_space = own_space
        source = EstimatorSource(source.reference, target, held=sorted(changed.keys() - fixed))
    suffix = f":{','.join(settings)}" if settings else ""
    name = name or f"{kind.__name__}{suffix}"
    method = EstimatorObject(source, name, in_process)
    spec = MethodSpec(name, f"{source.reference}{suffix}", method, fixed)
    try:
        check_spec(spec)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return spec


def _changed_settings(estimator: Any) -> dict[str, Any]:
    """Find the settings, nested ones too, that differ from the defaults of their classes."""
    settings = estimator.get_params()
    # Cached for this call alone, since a class can be edited in place.
    defaults_of: Callable[[type], dict[str, Any]] = cache(_defaults)
    changed = {}
    for key, value in settings.items():
        parent, _, own_name = key.rpartition("__")
        owner = settings.get(parent) if parent else estimator
        value = as_python(value)
        defaults = defaults_of(type(owner))
        if own_name in defaults:
            is_changed = not _same(value, defaults[own_name])
        else:
            # It is one of **kwargs, or else a pipeline's step, which `steps` covers.
            is_changed = isinstance(value, _PLAIN)
        if is_changed:
            changed[key] = value
    return changed


def _defaults(kind: type) -> dict[str, Any]:
    """Return a class's default settings. Its signature lacks those that go to a parent."""
    try:
        return dict(kind().get_params(deep=False))
    except Exception:  # it may need arguments, and the user's code can raise anything
        return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def _same(value: Any, default: Any) -> bool:
    """Unlike `==`, this tells 1 from 1.0, which are a count and a share to some settings."""
    return Fingerprint(value).sha256 == Fingerprint(default).sha256

"""A method that is the user's own estimator: one that is imported, or one in memory."""

import io
import pickle
import sys
import warnings
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import Any

import cloudpickle

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.estimator.adapter import adapt
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.methods.own.code import OwnCode, installed_versions, is_covered, is_installed, is_users
from mlbench.methods.own.fingerprint import Fingerprint, import_home
from mlbench.methods.own.importing import EstimatorSource, import_source
from mlbench.notes.training import worker_has_other_code

_CACHED_FUNCTION = type(lru_cache(print))
# In a worker, by fingerprint: whether an estimator was rebuilt as the user has it, before any run
# could change its modules.
_is_as_given: dict[str, bool] = {}


class OwnMethod:
    """An estimator at `module:name`, which is imported when it is first needed."""

    # Nothing is known of its time, and it is safer to start it early.
    effort = 100

    def __init__(self, reference: str) -> None:
        self.reference = reference
        # For an estimator that no module's hash stands for, those of the user's functions in it.
        self.function_hashes: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker imports it afresh."""
        return _imported_once, (self.reference,)

    @property
    def summary(self) -> str:
        return f"the estimator {self.reference}"

    @cached_property
    def source(self) -> EstimatorSource:
        return import_source(self.reference)

    def build(self, settings: dict[str, Any]) -> MultiLabelClassifier:
        return adapt(self.source, settings)

    @cached_property
    def modules(self) -> list[str]:
        """The modules whose files are part of a run's identity."""
        return [self.source.reference.partition(":")[0]]

    @cached_property
    def _codes(self) -> dict[str, OwnCode]:
        return {module: OwnCode.of(module) for module in self.modules}

    @property
    def uses_mlbench(self) -> bool:
        """Whether its code imports mlbench, and so may use any built-in method."""
        return any(code.imports_mlbench for code in self._codes.values())

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {module: code.sha256() for module, code in self._codes.items()}

    def code_hashes(self) -> dict[str, str]:
        """Hash the code that it runs, by its module's name."""
        return self._hashes

    def own_files(self) -> dict[str, bytes]:
        """Return the files that it needs and that are not installed, by their relative paths."""
        files: dict[str, bytes] = {}
        for code in self._codes.values():
            files |= code.local
        return files


@cache
def _imported_once(reference: str) -> OwnMethod:
    return OwnMethod(reference)


class EstimatorObject(OwnMethod):
    """An estimator in this process's memory. It travels to a worker by value, if it must."""

    def __init__(self, source: EstimatorSource, name: str, in_process: bool) -> None:
        super().__init__(source.reference)
        self.source = source
        self._pickled = b"" if in_process else _pickled(source)
        fingerprint = Fingerprint(vars(source))
        modules = sorted(fingerprint.modules)
        self.modules = [module for module in modules if is_users(module)]
        self.function_hashes = fingerprint.functions
        self._as_given = fingerprint.sha256
        self._is_repeatable = fingerprint.is_repeatable
        self._refers_to_mlbench = any(module.partition(".")[0] == "mlbench" for module in modules)
        libraries = [
            module for module in modules if not is_covered(module) and is_installed(module)
        ]
        versions = [installed_versions(library) for library in libraries]
        self._fingerprints = {f"<{name}>": Fingerprint([fingerprint.sha256, versions]).sha256}

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker passes it on unopened, since only its child has the user's modules."""
        read_again = ("source", "_codes", "_hashes")
        state = {name: value for name, value in vars(self).items() if name not in read_again}
        return object.__new__, (EstimatorObject,), state

    @cached_property
    def source(self) -> EstimatorSource:
        """In a worker, rebuild the estimator, and check that it got the code that the user has."""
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

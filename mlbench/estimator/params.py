"""Setting, seeding and reporting the parameters of any estimator."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

Estimator = TypeVar("Estimator")


def with_params(estimator: Estimator, params: Mapping[str, Any]) -> Estimator:
    """Return a copy with these parameters, which may be nested, as in `ridge__alpha`."""
    # A default or a value may be an estimator, which each fit must have to itself.
    copy: Any = deepcopy(estimator)
    copy.set_params(**{name: clone(value, safe=False) for name, value in params.items()})
    return copy


def set_seed(estimator: Any, seed: int, fixed: Collection[str] = ()) -> None:
    """Give the seed to every `random_state`, nested ones too, that is not among the fixed."""
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    estimator.set_params(**{name: seed for name in names if name not in fixed})


def plain_params(estimator: Any) -> dict[str, Any]:
    """Return the parameters, nested ones too, in forms that JSON can hold."""
    return {name: plain(value) for name, value in estimator.get_params().items()}


def as_python(value: Any) -> Any:
    """Turn a NumPy scalar into Python's, and leave any other value as it is."""
    return value.item() if isinstance(value, np.generic) else value


def plain(value: Any) -> Any:
    """Keep numbers and text. Other objects are named, since their repr can hold an address."""
    value = as_python(value)
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return getattr(value, "__name__", type(value).__name__)

"""Looking into any estimator, ours or the user's: its parameters, its methods and its last fit."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from mlbench._utils.arrays import Array
from mlbench.data.labels import Labels

Estimator = TypeVar("Estimator")

# A record keeps so many points of a solver's history.
MOST_HISTORY = 200


def with_params(estimator: Estimator, params: Mapping[str, Any]) -> Estimator:
    """Return a copy with these parameters, which may be nested, as in `ridge__alpha`."""
    # A default or a value may be an estimator, which each fit must have to itself.
    copy: Any = deepcopy(estimator)
    copy.set_params(**{name: clone(value, safe=False) for name, value in params.items()})
    return copy


def plain_params(estimator: Any) -> dict[str, Any]:
    """Return the parameters, nested ones too, in forms that JSON can hold."""
    return {name: plain_value(value) for name, value in estimator.get_params().items()}


def plain_value(value: Any) -> Any:
    """Keep numbers and text. Other objects are named, since their repr can hold an address."""
    value = as_python(value)
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain_value(item) for key, item in value.items()}
    return getattr(value, "__name__", type(value).__name__)


def as_python(value: Any) -> Any:
    """Turn a NumPy scalar into Python's, and leave any other value as it is."""
    return value.item() if isinstance(value, np.generic) else value


def is_users_own(estimator: object, attribute: str) -> bool:
    """Tell whether the class that defines this attribute is from outside mlbench."""
    owner = next(cls for cls in type(estimator).__mro__ if attribute in vars(cls))
    return not owner.__module__.startswith("mlbench.")


def takes_mask(estimator: Any) -> bool:
    """Tell whether an estimator can learn from partly known labels, as its `fit` shows."""
    return "mask" in inspect.signature(estimator.fit).parameters


def mask_argument(estimator: Any, labels: Labels) -> dict[str, Array]:
    """Return the keyword that gives the user's `fit` its own copy of the mask, if it takes one."""
    parameter = inspect.signature(estimator.fit).parameters.get("mask")
    if parameter is None:
        return {}
    if labels.mask is not None:
        return {"mask": labels.mask.copy()}
    is_required = parameter.default is parameter.empty
    return {"mask": np.ones(labels.shape, bool)} if is_required else {}


def fit_summary(estimator: Any) -> dict[str, Any]:
    """Return what a record says of a fit. An attribute of any other type counts as absent."""

    def read(attribute: str, kind: type) -> Any:
        value = as_python(getattr(estimator, attribute, None))
        return value if isinstance(value, kind) else None

    return {
        "iterations": read("n_iter_", int),
        "converged": read("converged_", bool),
        "sampling": read("sampling_", str),
        "history": _history(getattr(estimator, "history_", ())),
    }


def _history(history: Any) -> list[list[float]]:
    """Read objectives, or pairs of an iteration and its objective, and thin a long list out."""
    try:
        points = np.array(history, dtype=float)
    except (TypeError, ValueError):
        return []
    if points.ndim == 1:
        points = np.column_stack([np.arange(1, len(points) + 1), points])
    if points.shape[1:] != (2,):
        return []
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) > MOST_HISTORY:
        # The objective falls fastest at first, so that is where most points stay.
        kept = np.geomspace(1, len(points), MOST_HISTORY).round().astype(int) - 1
        points = points[np.unique(kept)]
    return [[int(iteration), objective] for iteration, objective in points.tolist()]

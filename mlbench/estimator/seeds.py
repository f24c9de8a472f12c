"""Seeding estimators, some of which count their seeds from 1."""

import warnings
from collections.abc import Collection
from typing import Any

from mlbench.notes.methods import seed_replaced

# The largest seed that every library takes. Seed 1 would make two repeats the same.
SEED_IN_PLACE_OF_ZERO = 2**31 - 1


def set_seed(estimator: Any, seed: int, fixed: Collection[str] = ()) -> None:
    """Give the seed to every `random_state`, nested ones too, that is not among the fixed."""
    estimator.set_params(**{name: seed for name in _seeds(estimator) if name not in fixed})


def seeds_to_retry(estimator: Any, error: ValueError) -> dict[str, int]:
    """Return the settings for another fit, if this one was refused for a `random_state` of 0."""
    zeros = [name for name, seed in _seeds(estimator).items() if seed == 0]
    if not zeros or "random_state" not in str(error):
        return {}
    warnings.warn(seed_replaced(SEED_IN_PLACE_OF_ZERO), stacklevel=3)
    return dict.fromkeys(zeros, SEED_IN_PLACE_OF_ZERO)


def _seeds(estimator: Any) -> dict[str, Any]:
    params = estimator.get_params()
    return {name: params[name] for name in params if name.split("__")[-1] == "random_state"}

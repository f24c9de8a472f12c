"""Reporting how far an estimator's solver got."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mlbench.estimator.introspection import as_python
from mlbench.notes.training import did_not_converge
from mlbench.solvers.optimisation import Solution

# A record keeps so many points of a solver's history.
MOST_HISTORY = 200


def record_convergence(estimator: Any, solution: Solution) -> None:
    """Set `objective_`, `n_iter_` and `converged_`, and warn if the solver did not converge."""
    estimator.objective_ = float(solution.objective)
    # As in scikit-learn, a closed form counts as one iteration.
    estimator.n_iter_ = max(int(solution.iterations), 1)
    estimator.converged_ = bool(solution.converged)
    if not solution.converged:
        note = did_not_converge(
            type(estimator).__name__, int(solution.iterations), hasattr(estimator, "max_iter")
        )
        warnings.warn(note, ConvergenceWarning, stacklevel=5)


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

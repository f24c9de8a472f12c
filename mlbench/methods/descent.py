"""When the linear classifiers take dual coordinate descent, how far, and from which start.

On sparse rows it is several times as quick as L-BFGS. Where it does not converge, as with unscaled
features or a weak penalty on classes that overlap, the caller turns to L-BFGS after all.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.solvers.joint_descent import (
    Duals,
    Fit,
    GatheredRows,
    Links,
    Objective,
    Stop,
    copy_weights,
    fit_jointly,
)
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import for_each

_MOST_PASSES = 250
# This is enough to rank candidates.
_DRAFT = Stop(gap=1e-3, gain=5e-3, patience=0, max_passes=_MOST_PASSES)
# This is for final scores that combine several models, and so hide each one's last digits.
_LOOSE = Stop(gap=1e-4, gain=3e-3, patience=10, max_passes=_MOST_PASSES)
# Any other final fit has these multiples of its tolerance. The gap is measured on the way through a
# pass, which then lowers it a good deal further.
_GAP_PER_TOL = 3.0
_GAIN_PER_TOL = 300.0
_PATIENCE = 30
# With fewer stored values × labels, L-BFGS costs little, so a final fit must close its gap.
_LARGE_WORK = 2e6
# Beyond this, or below its inverse, the steps could overflow in single precision.
_MOST_C = 1e12
# A draft keeps its dual variables for the next, unless there are more than this.
_MOST_DUALS_KEPT = 2**25
# The duals of a C that is larger by more than this factor are no better a start than none.
_MOST_FALL = 4


def suits(rows: TrainingRows, C: float, tol: float = problems.DEFAULT_TOL) -> bool:
    """Tell whether to try the descent. On their principal axes, rows are quicker by L-BFGS."""
    if not sparse.issparse(rows.X) or problems.rotates(rows) or rows.mask is not None:
        return False
    return 1 / _MOST_C < C < _MOST_C and problems.allows_single_precision(rows, tol)


def stop_for(
    rows: TrainingRows, draft: bool, loose: bool = False, tol: float = problems.DEFAULT_TOL
) -> Stop:
    """Say when to stop. Unless it is a draft or `loose`, a fit gets within about `tol`."""
    if draft:
        return _DRAFT
    stop = (
        _LOOSE if loose else Stop(_GAP_PER_TOL * tol, _GAIN_PER_TOL * tol, _PATIENCE, _MOST_PASSES)
    )
    is_large = rows.X.size * rows.labels.shape[1] >= _LARGE_WORK
    return stop if is_large else stop._replace(gain=0.0)


def gathered(rows: TrainingRows) -> GatheredRows:
    """Return the features as the descent takes them."""
    return rows.cached(_gathered)


def _gathered(rows: TrainingRows) -> GatheredRows:
    return GatheredRows.of(rows.X, np.arange(len(rows.labels)))


class WarmStarts:
    """The duals that the last draft left on these rows, for each block of a problem.

    A final fit neither takes nor leaves any, so that it repeats. `n_duals` is about how many all
    the blocks have. Each `member` of an ensemble has its own, for as long as there is room.
    """

    def __init__(
        self, rows: TrainingRows, problem: Hashable, n_duals: int, draft: bool, member: Hashable = 0
    ) -> None:
        self._duals: dict[Hashable, Duals] = {}
        by_member = rows.get_warm_start(fit_jointly, problem) or {}
        has_room = member in by_member or (len(by_member) + 1) * n_duals <= _MOST_DUALS_KEPT
        self._is_on = draft and has_room
        if self._is_on:
            self._duals = by_member.setdefault(member, {})
            rows.set_warm_start(fit_jointly, problem, by_member)

    def fit(
        self,
        key: Hashable,
        rows: GatheredRows,
        classes: Array,
        objective: Objective,
        stop: Stop,
        **options: Any,
    ) -> Fit:
        """Do as `fit_jointly` does, from where the block with this key last ended."""
        start = self._duals.pop(key, None)
        if start is not None and start.C > _MOST_FALL * objective.C:
            start = None
        fit = fit_jointly(rows, classes, objective, stop, start, **options)
        if self._is_on and fit.has_converged:
            self._duals[key] = fit.duals
        return fit


def solve_blocks(solve: Callable[[int], Fit], count: int, scale: float) -> Solution | None:
    """Solve each block, and say how far they got, with the objective times `scale`.

    Returns None as soon as one does not converge.
    """
    failures: list[int] = []

    def solve_unless_failed(number: int) -> Solution | None:
        if failures:
            return None
        fit = solve(number)
        if not fit.has_converged:
            failures.append(number)
        return Solution(np.zeros(0), scale * fit.objective, fit.passes)

    solutions = for_each(solve_unless_failed, range(count))
    return None if failures else Solution.of_all(solutions)


def fit_labels(
    rows: TrainingRows,
    objective: Objective,
    stop: Stop,
    draft: bool,
    measures: bool,
    order: tuple[int, ...] | None = None,
    sample: Array | None = None,
) -> Solution | None:
    """Minimise the objective for each label, or return None if the descent does not converge.

    The solution's M is [W; b], (d + 1) × L. In a chain with this `order` it is (d + L + 1) × L,
    with the weights of the labels after those of the features. Its objective is divided by nC, if
    the fit `measures` it. A `sample` lists the rows to learn from, and may repeat them.
    """
    (n, d), L = rows.X.shape, rows.labels.shape[1]
    counts = None if sample is None else np.bincount(sample, minlength=n)
    n_drawn = n if sample is None else len(sample)
    sizes = rows.labels.present.T @ (np.ones(n) if counts is None else counts)
    M = np.zeros((d + (L if order else 0) + 1, L))
    M[-1] = LOSSES[objective.loss].best_constant(sizes / n_drawn)
    # Labels of like frequency need like numbers of passes, and of the same rows.
    varied = np.flatnonzero((sizes > 0) & (sizes < n_drawn))
    varied = varied[np.argsort(-sizes[varied], kind="stable")]

    features = gathered(rows)
    label_rows = rows.cached(_gathered_labels) if order else None
    places = np.argsort(order or ())
    n_blocks = math.ceil(len(varied) / LANES)
    problem = objective.loss, objective.penalises_intercept
    chain = order, None if sample is None else sample.tobytes()
    starts = WarmStarts(rows, problem, n * n_blocks * LANES, draft, chain)

    def solve(number: int) -> Fit:
        labels = varied[number * LANES : (number + 1) * LANES]
        links = label_rows and Links(label_rows, places[label_rows.used, None] < places[labels])
        options = {"counts": counts, "links": links, "measures": measures}
        classes = rows.Y.take(labels, axis=1)
        fit = starts.fit(number, features, classes, objective, stop, **options)
        copy_weights(fit.W[0], features, labels, M)
        if label_rows:
            copy_weights(fit.link_weights, label_rows, labels, M[d:])
        M[-1, labels] = fit.intercepts[0, : len(labels)]
        return fit

    solution = solve_blocks(solve, n_blocks, 1 / (n_drawn * objective.C))
    return None if solution is None else replace(solution, M=M)


def _gathered_labels(rows: TrainingRows) -> GatheredRows:
    return GatheredRows.of(rows.labels.present.astype(float), np.arange(len(rows.labels)))

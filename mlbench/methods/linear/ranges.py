"""The linear methods' search ranges, scaled to the data and the loss."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import known_shares
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods.linear.solving import map_rows, max_rank
from mlbench.methods.problems import centred, kernel_width
from mlbench.solvers.linear.tail_norm import thin_svd
from mlbench.solvers.losses import LOSSES

# Each loss's gradient at W = 0, as a multiple of XᵀY/n.
_FIRST_SLOPE = {"squared": 2, "squared-hinge": 4, "logistic": 1}


def c_max(rows: TrainingRows, loss: str) -> float:
    """Return the smallest trace-norm weight whose solution is W = 0."""
    cross = centred(rows).cross_covariance(rows.mask)
    return _FIRST_SLOPE[loss] * float(thin_svd(cross)[1].max(initial=0))


def top_curvature(rows: TrainingRows, loss: str) -> float:
    """Return the ridge weight that halves the leading principal component's coefficients."""
    largest = rows.cached(_top_eigenvalue) * (1 if rows.mask is None else float(rows.mask.mean()))
    if loss != "logistic" or not rows.Y.any():
        return largest
    shares = known_shares(rows.Y, rows.mask)
    return largest * float(np.average(shares * (1 - shares), weights=shares)) / 2


def _top_eigenvalue(rows: TrainingRows) -> float:
    return centred(rows).largest_eigenvalue()


def _inputs(model: Any, rows: TrainingRows) -> TrainingRows:
    return map_rows(model, rows)[0]


def _ranks(model: Any, rows: TrainingRows) -> list[int]:
    # The full rank is left out: there, LRML is ML-None, CPLST is ML-Fro and LEML is ML-Trace.
    full = max_rank(model, _inputs(model, rows))
    ranks = {2**power for power in range(full.bit_length())} | {3 * full // 4, 9 * full // 10}
    return sorted(rank for rank in ranks if 0 < rank < full) or [1]


def _radii(model: Any, rows: TrainingRows) -> list[float]:
    length = np.sqrt(centred(_inputs(model, rows)).variances().sum()) or 1.0
    return geometric(0.02 / (_FIRST_SLOPE[model.loss] ** 2 * length), 1e4, 17)


TRACE_PATH = SearchRange(
    "17 values, from C_max down to 1e-4 C_max",
    lambda model, rows: geometric(c_max(_inputs(model, rows), model.loss), 1e-4, 17),
    open_ends=(-1,),
)
RIDGE_PATH = SearchRange(
    "29 values, 10 to 1e-6 times the top eigenvalue",
    lambda model, rows: geometric(10 * top_curvature(_inputs(model, rows), model.loss), 1e-7, 29),
    open_ends=(0, -1),
)
# The best nC changes little with n, so a search on a sample of the rows can choose it.
KERNEL_RIDGES = SearchRange(
    "13 values, 100 to 1e-4 over the number of rows",
    lambda _, rows: geometric(100 / len(rows.Y), 1e-6, 13),
    open_ends=(0, -1),
    start=4,
)
EXTRA_RIDGE = SearchRange(
    "9 values, 1 to 1e-4 times the top eigenvalue, and 0",
    lambda model, rows: [*geometric(top_curvature(_inputs(model, rows), model.loss), 1e-4, 9), 0.0],
    open_ends=(0,),
    start=3,
)
RANKS = SearchRange("1, 2, 4, ... below the rank, and 0.75 and 0.9 of it", _ranks)
RADII = SearchRange("17 values over four decades, scaled to the rows", _radii, (0, -1), start=4)
KERNEL_WIDTHS = SearchRange(
    "1/16, 1/8, ..., 16 over the mean squared distance",
    lambda _, rows: geometric(kernel_width(rows, None) / 16, 256, 9),
    open_ends=(0, -1),
    start=4,
)
LOSS_NAMES = SearchRange.of(*LOSSES, ordered=False)

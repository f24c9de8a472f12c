"""Linear classifiers that are fitted to many labels in each pass over the rows.

A solver for one label reads every row again for the next, and gathers its weights one by one. Here
a feature's weights for all the labels lie side by side, so that one vector operation serves them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.products import aligned_zeros

# A step moves the intercept as a constant feature would that had this share of a row's square
# length. LIBLINEAR's constant of 1 would halve every step on rows of unit length.
_INTERCEPT_SHARE = 0.15
# The squared hinge curves so many times as much as the logistic loss, at a label's share.
_HINGE_CURVATURE = 8
# A row whose square length is more times the mean takes steps so short that their gain misleads.
_EVEN_LENGTHS = 2
# The intercept of a class that a problem does not have.
_ABSENT = -1e4


class GatheredRows(NamedTuple):
    """Some rows of a CSR matrix in single precision. Its column j is the matrix's `used[j]`."""

    starts: Array
    columns: Array
    values: Array
    used: Array
    square_lengths: Array

    @classmethod
    def of(cls, matrix: sparse.csr_matrix, picked: Array) -> "GatheredRows":
        """Copy the picked rows, without the columns in which they have no entry."""
        from mlbench.solvers.compiled.joint_descent import gather_rows

        arrays = matrix.indptr, matrix.indices, matrix.data
        return cls(*gather_rows(*arrays, picked.astype(np.int64, copy=False), matrix.shape[1]))

    def to_csr(self) -> sparse.csr_matrix:
        """Return the rows as a matrix in double precision."""
        entries = self.values.astype(np.float64), self.columns, self.starts
        return sparse.csr_matrix(entries, (len(self.starts) - 1, len(self.used)))


class Objective(NamedTuple):
    """½‖W‖² + ½b² + C·Σᵢ loss(xᵢᵀW + b), which is LIBLINEAR's; or the same without ½b².

    With z the score times y = ±1, "squared-hinge" is max(0, 1 − z)² and "logistic" is log(1 + e⁻ᶻ).
    "softmax" is multinomial logistic regression, whose intercepts are never penalised.
    """

    loss: str
    C: float
    penalises_intercept: bool = True


class Stop(NamedTuple):
    """When the descent ends. Gaps and gains are shares of about the objective, on average.

    It has converged once the duality gap is within `gap`. For rows like those of text, which are
    of even lengths and fewer than the features, it is also enough that a pass after the first
    `patience` gains less than `gain`. There, under a weak penalty, a few like rows with unlike
    labels hold the gap open long after the scores have settled.
    """

    gap: float
    gain: float
    patience: int
    max_passes: int


class Duals(NamedTuple):
    """What a fit with another C can start from: n × P × LANES variables, and the intercepts."""

    C: float
    values: Array
    intercepts: Array


class Links(NamedTuple):
    """More features, of 0 and 1, that only some problems see: a chain's earlier labels.

    `is_seen` is len(rows.used) × m.
    """

    rows: GatheredRows
    is_seen: Array


class Fit(NamedTuple):
    """The models of m problems, in the first m lanes of single-precision arrays.

    W is P × d × LANES, and the intercepts P × LANES. A binary problem has P = 1. In a softmax,
    plane k is class k + 1; class 0 has minus the sum of their weights, and no intercept.
    `link_weights` is links × LANES. The objective is their sum, or NaN if it was not measured.
    """

    W: Array
    intercepts: Array
    link_weights: Array
    duals: Duals
    passes: int
    has_converged: bool
    objective: float


class _Block(NamedTuple):
    """The kernel's arrays, for n rows, d features and P planes. A last axis of lanes is implied."""

    classes: Array  # n
    is_used: Array  # P: 1 if the lane has a problem, and the problem has the class
    sees_link: Array  # 1 × links
    stiffness: Array  # P + 1: how far a step moves the intercept
    W: Array  # P × d
    link_weights: Array  # 1 × links
    intercepts: Array  # P
    duals: Array  # n × P
    dual_sums: Array  # P
    scores: Array  # P + 1, of the row in hand
    steps: Array  # P + 1, of the row in hand
    # These have no lanes.
    counts: Array
    order: Array
    gains: Array


_NO_LINKS = Links(
    GatheredRows(*(np.zeros(0, kind) for kind in ("i8", "u4", "f4", "i8", "f4"))), np.zeros((0, 1))
)


def fit_jointly(
    rows: GatheredRows,
    classes: Array,
    objective: Objective,
    stop: Stop,
    start: Duals | None = None,
    counts: Array | None = None,
    links: Links | None = None,
    measures: bool = False,
) -> Fit:
    """Minimise the objective for each of up to `LANES` problems on the same rows.

    This is LIBLINEAR's dual coordinate descent (Hsieh et al., 2008). It converges slowly if C
    times a row's square length is large, and the classes overlap.

    Parameters
    ----------
    rows : GatheredRows
        The n rows xᵢ.
    classes : ndarray of shape (n, m)
        Each row's class in each problem: 0 or 1, or for a softmax any number below 256. There,
        class 0 should be the most frequent, since the others' intercepts are relative to it.
    objective : Objective
        What is minimised.
    stop : Stop
        When to stop.
    start : Duals or None, default=None
        Those of an earlier fit to these problems. They are overwritten.
    counts : ndarray of shape (n,) or None, default=None
        How many times each row counts, if not once.
    links : Links or None, default=None
        For binary problems, the features that only some of them see.
    measures : bool, default=False
        Whether to work out the objective that was reached, which takes half a pass.
    """
    from mlbench.solvers.compiled.joint_descent import LOSS_NUMBERS, descend, total_loss

    links = links or _NO_LINKS
    block = _cold_block(rows, classes, objective, counts, links)
    if start is not None:
        # No dual may exceed its bound, which falls with C. Scaling them all keeps their balance.
        if objective.C < start.C:
            start.values[:] *= objective.C / start.C
        block = block._replace(duals=start.values, intercepts=start.intercepts)

    lengths = rows.square_lengths
    if len(rows.used) < len(block.order) or lengths.max() > _EVEN_LENGTHS * lengths.mean():
        stop = stop._replace(gain=0.0)
    problem = rows, links.rows, block, LOSS_NUMBERS[objective.loss]
    penalty = float(objective.penalises_intercept)
    passes, has_converged = descend(*problem, float(objective.C), penalty, stop, start is not None)
    value = np.nan
    if measures:
        value = objective.C * total_loss(*problem) + _square_norm(block, objective) / 2
    duals = Duals(objective.C, block.duals, block.intercepts)
    weights = block.W, block.intercepts.copy(), block.link_weights[0]
    return Fit(*weights, duals, passes, has_converged, value)


def _cold_block(
    rows: GatheredRows, classes: Array, objective: Objective, counts: Array | None, links: Links
) -> _Block:
    """Start with no weights, and with the intercepts that suit the classes' shares."""
    n, m = classes.shape
    is_softmax = objective.loss == "softmax"
    n_planes = max(int(classes.max()), 1) if is_softmax else 1
    counts = np.ones(n, np.float32) if counts is None else counts.astype(np.float32)
    n_links = len(links.is_seen)
    block = _Block(
        classes=np.zeros((n, LANES), np.uint8),
        is_used=_lanes(n_planes),
        sees_link=_lanes(1, n_links),
        stiffness=_lanes(n_planes + 1),
        W=_lanes(n_planes, len(rows.used)),
        link_weights=_lanes(1, n_links),
        intercepts=_lanes(n_planes),
        duals=_lanes(n, n_planes),
        dual_sums=_lanes(n_planes),
        scores=_lanes(n_planes + 1),
        steps=_lanes(n_planes + 1),
        counts=counts,
        order=np.flatnonzero(counts),
        gains=np.empty(n, np.float32),
    )
    block.classes[:, :m] = classes
    block.sees_link[0, :, :m] = links.is_seen

    total = float(counts.sum())
    sizes = np.array([counts @ (block.classes == k + 1) for k in range(n_planes)], float)
    shares = (sizes + 0.5) / (total + 1)
    curvatures = objective.C * total * shares * (1 - shares)  # of the objective, in an intercept
    if is_softmax:
        block.is_used[:] = sizes > 0
        of_first_class = (total - sizes.sum(axis=0) + 0.5) / (total + 1)
        block.intercepts[:] = np.where(sizes > 0, np.log(shares / of_first_class), _ABSENT)
    else:
        block.is_used[0, :m] = 1
        block.intercepts[0, :m] = LOSSES[objective.loss].best_constant(shares[0, :m])
        curvatures *= _HINGE_CURVATURE if objective.loss == "squared-hinge" else 1
    stiffness = _INTERCEPT_SHARE * rows.square_lengths.mean() + 1 / curvatures
    # At 1, a penalised intercept is an ordinary weight.
    block.stiffness[:-1] = np.minimum(stiffness, 1) if objective.penalises_intercept else stiffness
    return block


def _lanes(*shape: int) -> Array:
    """Return zeros of this shape, with a further axis for the lanes."""
    return aligned_zeros(math.prod(shape), LANES, np.dtype(np.float32)).reshape(*shape, LANES)


def _square_norm(block: _Block, objective: Objective) -> float:
    """Return the sum of the squares of all that is penalised."""
    penalised = [block.W, block.link_weights]
    if objective.loss == "softmax":
        penalised.append(block.W.sum(axis=0))
    if objective.penalises_intercept:
        penalised.append(block.intercepts)
    return sum(float(np.vecdot(part, part).sum(dtype=np.float64)) for part in penalised)


def copy_weights(W: Array, rows: GatheredRows, columns: Array, out: Array) -> None:
    """Copy W's first lanes to these columns of `out`, which has a row for every feature."""
    from mlbench.solvers.compiled.joint_descent import copy_lanes

    copy_lanes(W, rows.used, columns, out)


def large_weights(W: Array, rows: GatheredRows, least: float) -> tuple[Array, Array]:
    """Return the places and the values of the weights in W (d × LANES) whose size exceeds `least`.

    A place is feature × LANES + lane, where features have their numbers from before the gathering.
    """
    from mlbench.solvers.compiled import joint_descent

    is_narrow = not len(rows.used) or rows.used[-1] < 2**31 // LANES
    places = np.empty(W.size, np.int32 if is_narrow else np.int64)
    weights = np.empty(W.size, np.float32)
    count = joint_descent.large_weights(W, rows.used, float(least), places, weights)
    return places[:count].copy(), weights[:count].copy()

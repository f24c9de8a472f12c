"""Maximum-margin output coding: learning the metric of label space, and decoding with it."""

import numpy as np
from scipy.special import expit

from mlbench._utils import deadline
from mlbench._utils.arrays import Array
from mlbench.solvers.optimisation import Solution, solve_box_qp
from mlbench.solvers.threads import blocks, for_each

_BLOCK_ENTRIES = 2**18
# The search for each row's worst labels needs fewer steps once it starts from the last ones.
_FIRST_QP_ITERATIONS = 24
_LATER_QP_ITERATIONS = 12
_DECODED_ROWS = 2048
_MAX_SWEEPS = 20
_SWEEP_WIDTH = 32
# A row is decoded once a sweep moves none of its probabilities by more than this.
_SWEEP_TOL = 1e-3


def worst_labels(
    Q: Array, predicted: Array, Y: Array, start: Array, tol: float, max_iter: int
) -> Array:
    """Maximise Hamming(yᵢ, y) − (pᵢ − y)ᵀQ(pᵢ − y) over y in [0, 1]ᴸ, for each row; all n × L."""
    dtype = predicted.dtype
    # In the variables a = scale·y, the Hessian has a unit diagonal.
    scale = np.sqrt(np.maximum(2 * Q.diagonal(), 1e-12))
    H = (2 * Q / np.outer(scale, scale)).astype(dtype)
    scale = scale.astype(dtype)

    def solve(rows: slice) -> Array:
        hamming_slopes = np.where(Y[rows], -1, 1).astype(dtype)
        a, _ = solve_box_qp(
            hessian_times=lambda a, _: a @ H,
            linear=(predicted[rows] * scale) @ H + hamming_slopes / scale,
            upper=scale,
            start=start[rows] * scale,
            allowed_gap=lambda values: tol * abs(values),
            max_iter=max_iter,
        )
        return a / scale

    return np.vstack(for_each(solve, blocks(len(Y), _BLOCK_ENTRIES // len(Q))))


def learn_metric(predicted: Array, Y: Array, C: float, tol: float, max_iter: int) -> Solution:
    """Minimise ½ tr Q + (C/n) Σᵢ ξᵢ over Q ⪰ 0 (L × L), where, with φᵢ(y) = pᵢ − y,

        ξᵢ = max over y in [0, 1]ᴸ of φᵢ(yᵢ)ᵀQφᵢ(yᵢ) + Hamming(yᵢ, y) − φᵢ(y)ᵀQφᵢ(y).

    By duality, the part of that maximum which depends on Q is the least uᵢᵀQ⁻¹uᵢ plus terms in uᵢ,
    reached at uᵢ = Qφᵢ(worst y). With the uᵢ fixed, the objective is tr(QA) + tr(Q⁻¹S), whose
    minimum solves QAQ = S. The two steps alternate, over all rows at once and with no step size.
    p is `predicted`, n × L. It stops when the objective changes by less than `tol` of itself.
    """
    n, L = Y.shape
    residuals = (predicted - Y).astype(np.float64)
    A = residuals.T @ residuals / n + np.eye(L) / (2 * C)
    root = np.linalg.cholesky(A)
    inverse_root = np.linalg.inv(root)
    Q = np.diag(0.5 / np.sqrt(A.diagonal()))
    worst = np.clip(predicted, 0, 1)
    previous = np.inf
    for iteration in range(1, max_iter + 1):
        deadline.check()
        budget = _FIRST_QP_ITERATIONS if iteration == 1 else _LATER_QP_ITERATIONS
        worst = worst_labels(Q, predicted, Y, worst, tol / 10, budget)
        phi = predicted - worst
        u = phi @ Q.astype(phi.dtype)
        hamming = np.abs(worst - Y).sum(dtype=np.float64)
        distances = np.vecdot(phi, u).sum(dtype=np.float64)
        objective = float(C * (np.vdot(Q, A) + (hamming - distances) / n))
        converged = abs(previous - objective) <= tol * objective
        if converged or iteration == max_iter:
            break
        previous = objective

        # With A = RRᵀ and S = UᵀU/n, the solution of QAQ = S is R⁻ᵀ(RᵀSR)^½R⁻¹.
        whitened = u @ root.astype(u.dtype)
        values, vectors = np.linalg.eigh((whitened.T @ whitened).astype(np.float64) / n)
        # The floor lets a direction that has shrunk away grow again.
        values = np.maximum(values, 1e-12 * values[-1])
        half = inverse_root.T @ (vectors * values**0.25)
        Q = half @ half.T
    return Solution(Q, objective, iteration, converged)


def mean_field(coupling: Array, predicted: Array, log_odds: Array) -> Array:
    """Fit independent labels to the distribution exp(hᵀy − ½(y − p)ᵀJ(y − p)) over y in {0, 1}ᴸ.

    J is `coupling` (L × L); p is `predicted` and h is `log_odds` (n × L). Labels are updated one
    at a time, which never raises the divergence. Returns each label's log-odds, n × L.
    """
    # Label l's log-odds are its field, less Σ Jₗₖ·meanₖ over the other labels k.
    off_diagonal = coupling - np.diag(coupling.diagonal())
    fields = (log_odds + predicted @ coupling - coupling.diagonal() / 2).T

    def decode(rows: slice) -> Array:
        means = np.clip(predicted[rows].T, 0, 1).copy()
        result = fields[:, rows].copy()
        unsettled = np.arange(means.shape[1])
        for _ in range(_MAX_SWEEPS):
            before = means.copy()
            result[:, unsettled] = _sweep(off_diagonal, fields[:, rows][:, unsettled], means)
            moved = np.abs(means - before).max(axis=0) > _SWEEP_TOL
            if not moved.any():
                break
            unsettled = unsettled[moved]
            means = np.ascontiguousarray(means[:, moved])
        return result.T

    return np.vstack(for_each(decode, blocks(len(predicted), _DECODED_ROWS)))


def _sweep(off_diagonal: Array, fields: Array, means: Array) -> Array:
    """Update each label's `means` (L × n) in turn, in place, and return their log-odds."""
    log_odds = np.empty_like(means)
    for run in blocks(len(means), _SWEEP_WIDTH):
        # One large product gives the effect on a run of labels of all those outside it.
        within_run = off_diagonal[run, run]
        from_outside = fields[run] - off_diagonal[run] @ means + within_run @ means[run]
        for place, label in enumerate(range(run.start, run.stop)):
            log_odds[label] = from_outside[place] - within_run[place] @ means[run]
            means[label] = expit(np.maximum(log_odds[label], -100))
    return log_odds

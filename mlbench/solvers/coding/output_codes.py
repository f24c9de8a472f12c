"""Maximum-margin output coding: learning the metric of label space, and decoding with it."""

import numpy as np
from scipy.special import expit

from mlbench._utils.arrays import Array
from mlbench.solvers.coding.box_qp import solve_box_qp
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import blocks, for_each

_BLOCK_ENTRIES = 2**18
_MAX_SWEEPS = 20
_SWEEP_WIDTH = 32


def worst_labels(
    Q: Array, predicted: Array, Y: Array, start: Array, tol: float, max_iter: int
) -> Array:
    """Maximise Hamming(yᵢ, y) − (pᵢ − y)ᵀQ(pᵢ − y) over y in [0, 1]ᴸ, for each row; all n × L."""
    dtype = predicted.dtype
    scale = np.sqrt(np.maximum(2 * Q.diagonal(), 1e-12))
    H, scale = (2 * Q / np.outer(scale, scale)).astype(dtype), scale.astype(dtype)

    def solve(rows: slice) -> Array:
        linear = (predicted[rows] * scale) @ H + np.where(Y[rows], -1, 1).astype(dtype) / scale
        found, _ = solve_box_qp(
            lambda a, _: a @ H, linear, scale, start[rows] * scale, lambda v: tol * abs(v), max_iter
        )
        return found / scale

    return np.vstack(for_each(solve, blocks(len(Y), _BLOCK_ENTRIES // len(Q))))


def learn_metric(predicted: Array, Y: Array, C: float, tol: float, max_iter: int) -> Solution:
    """Minimise ½ tr Q + (C/n) Σᵢ ξᵢ over Q ⪰ 0 (L × L), where, with φᵢ(y) = pᵢ − y,

        ξᵢ = max over y in [0, 1]ᴸ of φᵢ(yᵢ)ᵀQφᵢ(yᵢ) + Hamming(yᵢ, y) − φᵢ(y)ᵀQφᵢ(y).

    By duality, the part of that maximum which depends on Q is the least uᵢᵀQ⁻¹uᵢ plus terms in uᵢ,
    reached at uᵢ = Qφᵢ(worst y). With the uᵢ fixed, the objective is tr(QA) + tr(Q⁻¹S), whose
    minimum solves QAQ = S. The two steps alternate, over all rows at once and with no step size.
    """
    n, L = Y.shape
    residuals = (predicted - Y).astype(np.float64)
    A = residuals.T @ residuals / n + np.eye(L) / (2 * C)
    root = np.linalg.cholesky(A)
    inverse_root = np.linalg.inv(root)
    Q, worst, last = np.diag(0.5 / np.sqrt(A.diagonal())), np.clip(predicted, 0, 1), np.inf
    for iteration in range(1, max_iter + 1):
        worst = worst_labels(Q, predicted, Y, worst, tol / 10, 12 if iteration > 1 else 24)
        offsets = predicted - worst
        duals = offsets @ Q.astype(offsets.dtype)
        margins = np.abs(worst - Y).sum(dtype=np.float64) - np.vecdot(offsets, duals).sum(
            dtype=np.float64
        )
        objective = float(C * (np.vdot(Q, A) + margins / n))
        converged = abs(last - objective) <= tol * objective
        if converged or iteration == max_iter:
            break
        whitened = duals @ root.astype(duals.dtype)
        values, vectors = np.linalg.eigh((whitened.T @ whitened).astype(np.float64) / n)
        # The floor lets a direction that has shrunk away grow again.
        values = np.maximum(values, 1e-12 * values[-1])
        half = inverse_root.T @ (vectors * values**0.25)
        Q, last = half @ half.T, objective
    return Solution(Q, objective, iteration, converged)


def mean_field(coupling: Array, predicted: Array, log_odds: Array) -> Array:
    """Fit independent labels to the distribution exp(hᵀy − ½(y − p)ᵀJ(y − p)) over y in {0, 1}ᴸ.

    J is `coupling` (L × L); p is `predicted` and h is `log_odds` (n × L). Labels are updated one
    at a time, which never raises the divergence. Returns each label's log-odds, n × L.
    """
    halves = coupling.diagonal() / 2
    between = coupling - np.diag(coupling.diagonal())
    fields = (log_odds + predicted @ coupling - halves).T

    def decode(rows: slice) -> Array:
        means, result = np.clip(predicted[rows].T, 0, 1).copy(), fields[:, rows].copy()
        going = np.arange(means.shape[1])
        for _ in range(_MAX_SWEEPS):
            before = means.copy()
            result[:, going] = _sweep(between, fields[:, rows][:, going], means)
            moved = np.abs(means - before).max(axis=0) > 1e-3
            going, means = going[moved], np.ascontiguousarray(means[:, moved])
            if not moved.any():
                break
        return result.T

    return np.vstack(for_each(decode, blocks(len(predicted), 2048)))


def _sweep(between: Array, fields: Array, means: Array) -> Array:
    """Update `means` (L × n) in place. Most of the work is one product for each run of labels."""
    result = np.empty_like(means)
    for run in blocks(len(means), _SWEEP_WIDTH):
        inside = between[run, run]
        outside = fields[run] - between[run] @ means + inside @ means[run]
        for at, label in enumerate(range(run.start, run.stop)):
            result[label] = outside[at] - inside[at] @ means[run]
            means[label] = expit(np.maximum(result[label], -100))
    return result

"""Many linear support vector machines on a few features each."""

import numpy as np

from mlbench._utils.arrays import Array


def solve_svms(
    features: Array, signs: Array, C: float, tol: float, costs: Array
) -> tuple[Array, Array]:
    """Minimise ½‖w‖² + C Σᵢ cᵢ·max(0, 1 − yᵢ(wᵀzᵢ + δ)) for each of m problems.

    `features` is m × n × k, and `signs` is m × n, with both classes in each row. c is `costs`
    (m × n). Returns w (m × k) and δ (m). The method is Mehrotra's interior point, whose Newton
    systems have size k + 1. It stops at a relative duality gap of `tol`.
    """
    from mlbench.solvers.compiled.svm import solve_svm

    m, n, k = features.shape
    Z, solution = np.empty((k + 1, n)), np.zeros((m, k + 1))
    for own, sign, cost, w in zip(features, signs, costs.astype(float), solution, strict=True):
        Z[:k], Z[k] = own.T * sign, sign
        solve_svm(Z, cost, float(C), tol, w)
    return solution[:, :k], solution[:, k]

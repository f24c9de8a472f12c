"""The penalty on the singular values that LRML, ML-Trace and LEML share, and its two solvers.

`solve_tail_norm` is direct, and needs the squared loss on all the cells. `solve_factored` takes any
other case, through the factors of W.
"""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.least_squares import SpectralProblem
from mlbench.solvers.linear.risk import Risk, RiskValue
from mlbench.solvers.optimisation import Solution, minimise

# For the direct solver.
_MAX_MOMENTUM = 0.95
_NEWTON_STEPS = 2

# For the solver on the factors.
# The rank is reviewed after this many iterations, then after three times as many, and so on.
_FIRST_REVIEW = 8
# The preconditioner costs as much as a gradient, so it serves this many iterations.
_PRECONDITIONER_LIFE = 4
# A step along new directions is tried at these shares of its Newton length.
_DAMPINGS = 3.0 ** -np.arange(12)


@dataclass(frozen=True)
class TailNorm:
    """C·Σ_{j>θ} σⱼ(W), over the W of at most the given `rank`. σ₁ is the largest."""

    C: float
    theta: int = 0
    rank: int | None = None

    def weights(self, count: int) -> Array:
        """Return what each of the leading `count` singular values costs."""
        return np.where(np.arange(count) < self.theta, 0.0, self.C)

    def value(self, sigma: Array) -> float:
        """Return the penalty on falling singular values."""
        return self.C * float(sigma[self.theta :].sum())

    def shrink(self, sigma: Array, step: float, as_printed: bool = False) -> Array:
        """Apply the proximal map of step × penalty to falling singular values.

        The exact map leaves the first θ alone. As Theorem 4 of the LRML paper prints it, those
        of them that are not above the threshold go to zero too.
        """
        shrunk = np.maximum(sigma - step * self.weights(len(sigma)), 0)
        if as_printed:
            shrunk[sigma <= step * self.C] = 0
        shrunk[self.rank or len(sigma) :] = 0
        return shrunk


def thin_svd(matrix: Array, above: float = 0) -> tuple[Array, Array, Array]:
    """Return U (d × k), σ (k, falling) and V (L × k) of a d × L matrix, for each σ > `above`.

    They come from the smaller Gram matrix, which is several times quicker than an SVD, and
    resolves values down to 1e-7 of the largest.
    """
    if matrix.shape[0] < matrix.shape[1]:
        V, sigma, U = thin_svd(matrix.T, above)
        return U, sigma, V
    matrix = matrix.astype(np.float64, copy=False)
    squares, V = np.linalg.eigh(matrix.T @ matrix)
    least_square = max(above**2, 1e-14 * squares.max(initial=0), 1e-200)
    rank = np.count_nonzero(squares > least_square)
    sigma = np.sqrt(squares[::-1][:rank])
    V = V[:, ::-1][:, :rank].copy()
    return matrix @ (V / sigma), sigma, V


# The direct solver.


def solve_tail_norm(
    problem: SpectralProblem, penalty: TailNorm, start: Array, tol: float, max_iter: int
) -> Solution:
    """Minimise loss(M) + C·Σ_{j>θ} σⱼ(M) over M (r × m) of the allowed rank, from `start`.

    At θ = 0 and any rank, the penalty is the trace norm and the minimum is global. Otherwise it is
    not convex, and the result is a stationary point. An iteration takes a proximal gradient
    step, then minimises exactly over each factor of M in turn. Neither can raise the objective.
    Iterates are extrapolated, and an extrapolation that does raise it is undone. The solver
    stops when the objective falls by less than `tol` times itself.
    """
    if problem.c_max == 0:
        return Solution(np.zeros_like(problem.G), problem.label_variance)
    # Where the labels can be fitted exactly, the objective ends as rounding error of this size.
    noise = 1e-14 * problem.label_variance
    point = refitted = start
    best = None
    streak = 0  # the iterations since the momentum was last reset
    converged = False
    iteration = 0
    while iteration < max_iter and not converged:
        iteration += 1
        current = _proximal_step(problem, penalty, point)
        decrease = best.objective - current.objective if best else np.inf
        if decrease < -noise and streak > 1:  # the extrapolation overshot
            point, streak = refitted, 0
            continue
        converged = decrease <= tol * current.objective + noise
        if best is None or decrease > 0:
            best = current
        if not converged:
            previous, refitted = refitted, _refit_factors(problem, penalty, current)
            streak += 1
            momentum = min((streak - 1) / (streak + 2), _MAX_MOMENTUM)
            point = refitted + momentum * (refitted - previous)
    assert best is not None, "max_iter is at least 1"
    M = best.MR @ best.R[:, : len(best.sigma)].T
    return Solution(M, best.objective, iteration, converged)


@dataclass(frozen=True)
class _Iterate:
    """A point M of rank k, in the basis of its right singular vectors.

    Attributes
    ----------
    sigma : ndarray of shape (k,)
        Its positive singular values.
    R : ndarray of shape (m, m)
        An orthonormal basis that starts with their right vectors.
    MR, GR : ndarray of shape (r, k) and (r, m)
        M and G in that basis.
    objective : float
        The loss plus the penalty.
    """

    sigma: Array
    R: Array
    MR: Array
    GR: Array
    objective: float


def _proximal_step(problem: SpectralProblem, penalty: TailNorm, M: Array) -> _Iterate:
    """Step down the gradient, keep the first θ singular values and soft-threshold the rest."""
    eigenvalues, G = problem.eigenvalues[:, None], problem.G
    # The gradient is 2(ΛM − G), and this step is one over its Lipschitz constant.
    step = 1 / (2 * problem.largest_eigenvalue)
    target = (1 - 2 * step * eigenvalues) * M + 2 * step * G
    values, R, resolution = _right_singular_pairs(problem, target, penalty.theta)
    shrunk = penalty.shrink(values, step)
    rank = np.count_nonzero(shrunk > resolution * values[0])
    sigma = shrunk[:rank]
    MR = target @ (R[:, :rank] * (sigma / values[:rank]))
    GR = G @ R
    loss = problem.label_variance + np.vdot(MR, eigenvalues * MR - 2 * GR[:, :rank])
    return _Iterate(sigma, R, MR, GR, float(max(loss, 0) + penalty.value(sigma)))


def _right_singular_pairs(
    problem: SpectralProblem, M: Array, theta: int
) -> tuple[Array, Array, float]:
    """Return M's singular values, its right vectors, and the values' relative resolution.

    The Gram matrix is several times quicker than an SVD, but resolves half as many digits. So
    it serves only if the features, and the leading singular values, are well conditioned.
    """
    if problem.eigenvalues.min() > 1e-10 * problem.eigenvalues.max():
        squares, R = np.linalg.eigh(M.T @ M)
        values = np.sqrt(np.maximum(squares[::-1], 0))
        if values[: theta + 1].min() > 1e-4 * values[0]:
            return values, R[:, ::-1].copy(), 1e-7
    _, values, Rt = np.linalg.svd(M, full_matrices=False)
    return values, Rt.T, 1e-15


def _refit_factors(problem: SpectralProblem, penalty: TailNorm, current: _Iterate) -> Array:
    """Write M = ABᵀ, and minimise exactly over A and then over B.

    With Dⱼ = C/2 for j > θ and 0 otherwise, the penalty is at most Σⱼ Dⱼ(‖aⱼ‖² + ‖bⱼ‖²), with
    equality at the balanced factors of the SVD. So each factor solves a ridge problem.
    """
    eigenvalues = problem.eigenvalues[:, None]
    D = penalty.weights(problem.max_rank) / 2
    sigma = np.zeros(problem.max_rank)
    sigma[: len(current.sigma)] = current.sigma

    # A direction is worth having only if the loss's slope along it, at zero, exceeds its penalty.
    kept = 2 * np.linalg.norm(current.GR, axis=0) > np.maximum(2 * D, 1e-14 * problem.c_max)
    kept[penalty.rank or len(kept) :] = False
    GR, D = current.GR[:, kept], D[kept]
    sigma = _column_lengths(eigenvalues, GR, D, sigma[kept])

    # With B = R·diag(√σ) fixed, each entry of A has a closed form.
    A = GR / ((eigenvalues + D / sigma) * np.sqrt(sigma))

    # With A fixed, Bᵀ solves (AᵀΛA + diag D)Bᵀ = AᵀG.
    whitened = A * np.sqrt(eigenvalues)
    hessian = whitened.T @ whitened + np.diag(D)
    target = A.T @ problem.G
    try:
        return A @ np.linalg.solve(hessian, target)
    except np.linalg.LinAlgError:
        # Unpenalised columns can coincide, as when θ exceeds the rank of the labels.
        return A @ np.linalg.lstsq(hessian, target)[0]


def _column_lengths(eigenvalues: Array, GR: Array, D: Array, sigma: Array) -> Array:
    """Approach the length of argmin wᵀΛw − 2⟨g, w⟩ + 2Dⱼ‖w‖ for each column g of GR.

    That length solves ‖g/(λσ + Dⱼ)‖ = 1. The reciprocal of the left side is concave and nearly
    linear in σ, so Newton's method needs few steps. Unlike a gradient step, it revives a
    direction at its full size, however badly the features are scaled.
    """
    floor = (np.linalg.norm(GR, axis=0) - D) / eigenvalues.max()
    squares = GR**2
    for _ in range(_NEWTON_STEPS):
        sigma = np.maximum(sigma, floor)
        inverse = 1 / (eigenvalues * sigma + D)
        terms = squares * inverse**2
        total = terms.sum(axis=0)
        sigma = sigma + total * (np.sqrt(total) - 1) / (eigenvalues[:, 0] @ (terms * inverse))
    return np.maximum(sigma, floor)


# The solver on the factors.


@dataclass(frozen=True)
class _Point:
    """M = [W; b] with W = U·diag(σ)·Vᵀ. `smooth` is the risk there, with the ridge's gradient."""

    U: Array
    sigma: Array
    V: Array
    M: Array
    smooth: RiskValue
    objective: float


def solve_factored(
    risk: Risk, penalty: TailNorm, ridge: float, start: Array, tol: float, max_iter: int
) -> Solution:
    """Minimise risk(M) + penalty(W) + ridge·‖W‖²_F over M = [W; b], (d + 1) × L, from `start`.

    The tail norm is the least Σ_{j>θ} (‖aⱼ‖² + ‖bⱼ‖²)/2 over W = ABᵀ, which is smooth, so L-BFGS
    runs on the factors. Between its runs, directions that do not pay their penalty are dropped,
    and those along which the gradient exceeds it are added. When neither step gains, the
    optimality condition holds: the minimum is global if the problem is convex.
    """
    problem = _Problem(risk, penalty, ridge)
    point = problem.factorise(start)
    iterations = 0
    budget = _FIRST_REVIEW
    factors_converged = False
    while True:
        reviewed = problem.add_directions(problem.drop_directions(point))
        review_gain = point.objective - reviewed.objective
        converged = factors_converged and review_gain <= 10 * tol * point.objective
        if converged or iterations >= max_iter:
            return Solution(reviewed.M, reviewed.objective, iterations, converged)

        objective = _OnFactors(risk, penalty, ridge, rank=len(reviewed.sigma))
        allowed = min(budget, max_iter - iterations)
        minimum = minimise(objective, objective.balanced_factors(reviewed), tol, allowed)
        point = problem.factorise(objective.as_weights(minimum.x[0]))
        factors_converged = minimum.converged
        iterations += max(minimum.iterations, 1)
        budget *= 3


@dataclass(frozen=True)
class _Problem:
    """The objective as a function of W's singular value decomposition, whose rank can change."""

    risk: Risk
    penalty: TailNorm
    ridge: float

    def factorise(self, M: Array) -> _Point:
        """Evaluate M, without any singular values that are only rounding."""
        U, sigma, V = thin_svd(M[:-1])
        resolved = sigma > 30 * np.finfo(M.dtype).eps * sigma.max(initial=0)
        return self._assemble(U[:, resolved], sigma[resolved], V[:, resolved], M[-1])

    def drop_directions(self, point: _Point) -> _Point:
        """Drop the directions that a Newton step would take to zero, if that gains."""
        U, sigma, V = point.U, point.sigma, point.V
        costs = self.penalty.weights(len(sigma))
        slopes = np.einsum("dk,dk->k", U, point.smooth.gradient[:-1] @ V) + costs
        kept = (costs == 0) | (slopes < sigma * self._curvatures(U, V, point.smooth))
        if kept.all():
            return point
        smaller = self._assemble(U[:, kept], sigma[kept], V[:, kept], point.M[-1])
        return smaller if smaller.objective <= (1 + 1e-8) * point.objective else point

    def add_directions(self, point: _Point) -> _Point:
        """Take a damped Newton step along each new direction whose slope exceeds its penalty."""
        rank = len(point.sigma)
        descent = -point.smooth.gradient[:-1].astype(np.float64)
        room = min(*descent.shape, self.penalty.rank or len(descent)) - rank
        if room == 0:
            return point

        # The candidates are the singular vectors of the part of the descent that W does not span.
        descent -= point.U @ (point.U.T @ descent)
        descent -= descent @ point.V @ point.V.T
        costs = self.penalty.weights(rank + room)[rank:]
        U, slopes, V = thin_svd(descent, above=costs[0])
        pays = slopes[:room] > costs[: len(slopes)]
        count = np.count_nonzero(np.cumprod(pays))  # those before the first that does not pay
        U, V = U[:, :count], V[:, :count]
        net_slopes = slopes[:count] - costs[:count]
        newton_sizes = net_slopes / self._curvatures(U, V, point.smooth)

        for damping in _DAMPINGS:
            promised_gain = damping * (net_slopes @ newton_sizes)
            if promised_gain <= 1e-10 * point.objective + 1e-14:
                break
            sigma = np.r_[point.sigma, damping * newton_sizes]
            larger = self._assemble(np.c_[point.U, U], sigma, np.c_[point.V, V], point.M[-1])
            if larger.objective < point.objective:
                return larger
        return point

    def _assemble(self, U: Array, sigma: Array, V: Array, intercept: Array) -> _Point:
        """Evaluate W = U·diag(σ)·Vᵀ, with σ sorted and cut to the rank that is allowed."""
        order = np.argsort(-sigma)[: self.penalty.rank]
        U, sigma, V = U[:, order], sigma[order], V[:, order]
        M = np.vstack([U * sigma @ V.T, intercept]).astype(self.risk.features.dtype)
        smooth = self.risk(M)
        value = smooth.values.sum()
        if self.ridge:
            smooth.gradient[:-1] += 2 * self.ridge * M[:-1]
            value += self.ridge * np.square(M[:-1]).sum(dtype=np.float64)
        return _Point(U, sigma, V, M, smooth, value + self.penalty.value(sigma))

    def _curvatures(self, U: Array, V: Array, smooth: RiskValue) -> Array:
        """Estimate the second derivative along each uⱼvⱼᵀ."""
        along_labels = smooth.curvatures @ np.square(V)
        return self.risk.features.variances_along(U) * along_labels + 2 * self.ridge + 1e-30


class _OnFactors:
    """The objective for L-BFGS: risk + Σⱼ cⱼ(‖aⱼ‖² + ‖bⱼ‖²)/2 + ridge·‖ABᵀ‖²_F, at W = ABᵀ.

    cⱼ is what the j-th singular value costs. A point is one flat row. It holds A (d × k), and then
    B with the intercept as a last column (L × (k + 1)).
    """

    def __init__(self, risk: Risk, penalty: TailNorm, ridge: float, rank: int) -> None:
        self._risk = risk
        self._rank = rank
        self._dtype = risk.features.dtype
        self._costs = penalty.weights(rank).astype(self._dtype)
        self._twice_ridge = 2 * ridge
        variances = risk.features.variances
        self._variance_shares = (variances / (variances.sum() or 1)).astype(self._dtype)[:, None]
        self._calls = 0
        self._diagonal = np.zeros(0)

    def balanced_factors(self, point: _Point) -> Array:
        """Return A = U√σ and B = V√σ, at which the factors' penalty equals the tail norm."""
        root = np.sqrt(point.sigma)
        return self._pack(point.U * root, np.c_[point.V * root, point.M[-1]])

    def as_weights(self, x: Array) -> Array:
        """Return the M = [W; b] that a point stands for."""
        A, B_and_intercept = self._unpack(x)
        return np.vstack([A.astype(float) @ B_and_intercept[:, :-1].T, B_and_intercept[:, -1]])

    def __call__(self, points: Array, _: Array) -> tuple[Array, Array, Array]:
        A, B_and_intercept = self._unpack(points[0])
        B = B_and_intercept[:, :-1]
        renews_diagonal = self._calls % _PRECONDITIONER_LIFE == 0
        self._calls += 1
        value, gradient_A, gradient_B, diagonal_A, diagonal_B = self._risk.factored(
            A, B_and_intercept, renews_diagonal
        )

        # In each factor the penalties are quadratic, with a k × k Hessian.
        gram_A, gram_B = _gram(A), _gram(B)
        tail_term = self._costs @ (gram_A + gram_B).diagonal()
        value += (tail_term + self._twice_ridge * np.vdot(gram_A, gram_B)) / 2
        hessian_A = (np.diag(self._costs) + self._twice_ridge * gram_B).astype(self._dtype)
        hessian_B = (np.diag(self._costs) + self._twice_ridge * gram_A).astype(self._dtype)
        gradient_A += A @ hessian_A
        gradient_B[:, :-1] += B @ hessian_B

        if renews_diagonal:
            # A feature whose rows are all far from their margins must not take an endless step.
            floor_A = 0.03 * diagonal_A.sum(axis=0) * self._variance_shares
            floor_B = 1e-9 * diagonal_B.max(axis=0)
            diagonal_A += floor_A + hessian_A.diagonal() + 1e-20
            diagonal_B += floor_B + np.append(hessian_B.diagonal(), 1e-9) + 1e-20
            self._diagonal = self._pack(diagonal_A, diagonal_B)
        return np.array([value]), self._pack(gradient_A, gradient_B), self._diagonal.copy()

    def _pack(self, A: Array, B_and_intercept: Array) -> Array:
        return np.concatenate([A.ravel(), B_and_intercept.ravel()], dtype=self._dtype)[None]

    def _unpack(self, x: Array) -> tuple[Array, Array]:
        d, k = self._risk.features.d, self._rank
        return x[: d * k].reshape(d, k), x[d * k :].reshape(-1, k + 1)


def _gram(factor: Array) -> Array:
    in_double = factor.astype(float)
    return in_double.T @ in_double

"""ADML's solver, which alternates between its synthesis half and its analysis half.

Samples are rows here. Label l has its positives Xₗ (nₗ × d), k atoms Dₗ (k × d), codes Sₗ (nₗ × k)
and an analysis dictionary Pₗ (k × d). The numbers of equations are the paper's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.optimisation import solve_box_qp
from mlbench.solvers.products import picked_times, times_transposed
from mlbench.solvers.threads import blocks, for_each

# The paper's small constant, which keeps equation 31 from being singular.
_DICTIONARY_RIDGE = 1e-3
_BLOCK_SCORES = 2**17
_DUAL_ITERATIONS = 40

# An SVM whose weights have a smaller squared length counts as having none.
_NO_WEIGHTS = 1e-10


@dataclass(frozen=True)
class Weights:
    """The weights of the objective's terms. `alpha` is shared among the other labels.

    With n₊ positive rows and n₋ negative ones, a label's C is multiplied by (n/2n₊) to the power
    `label_weight`, and that of its positive rows again by (n₋/n₊) to the power `positive_weight`.
    """

    alpha: float
    tau: float
    sparsity: float
    C: float
    label_weight: float = 0.0
    positive_weight: float = 0.0

    def costs(self, Y: Array) -> Array:
        """Return those multipliers, for Y of labels × rows."""
        shares = Y.mean(axis=1, keepdims=True)
        of_positives = ((1 - shares) / shares) ** self.positive_weight
        return (2 * shares) ** -self.label_weight * np.where(Y, of_positives, 1)


@dataclass(frozen=True)
class Fit:
    """D and P (L × k × d), M (L × k), δ (L), each label's codes, and each round's objective."""

    D: Array
    P: Array
    M: Array
    delta: Array
    codes: list[Array]
    history: list[float]


@dataclass(frozen=True)
class RidgeSystem:
    """X (n × d) and (XᵀX + εI)⁻¹, which is the same for every label."""

    X: Matrix
    inverse: Array

    @classmethod
    def of(cls, X: Matrix, gram: Array, epsilon: float) -> "RidgeSystem":
        """Invert XᵀX + εI, given `gram`, which is XᵀX."""
        ridge = max(epsilon, 1e-13 * gram.trace())
        cholesky, _ = lapack.dpotrf(gram + ridge * np.eye(len(gram)))
        upper, _ = lapack.dpotri(cholesky)
        return cls(X, (upper + np.triu(upper, 1).T).astype(X.dtype))

    def scores(self, weights: Array) -> Array:
        """Return m × n scores for m × d weights."""
        return times_transposed(weights.astype(self.X.dtype), self.X)

    def combined(self, coefficients: Array) -> Array:
        """Return m × d sums of the rows, for m × n coefficients."""
        return times_transposed(coefficients, self._transposed)

    def hat_times(self, values: Array) -> Array:
        """Multiply m × n values by the hat matrix X(XᵀX + εI)⁻¹Xᵀ."""
        n, d = self.X.shape
        if isinstance(self.X, np.ndarray) and n < 2 * d:  # one product is then cheaper than three
            return values @ self._hat
        return self.scores(self.combined(values) @ self.inverse)

    @cached_property
    def _hat(self) -> Array:
        return self.X @ self.inverse @ self.X.T

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T if isinstance(self.X, np.ndarray) else self.X.T.tocsr()


def first_atoms(X: Matrix, Y: Array, k: int, seed: int) -> Array:
    """Return k atoms for each label (L × k × d): the principal axes of its positive rows."""
    random = np.random.RandomState(seed)
    atoms = [_principal_atoms(X[np.flatnonzero(label)], k, random) for label in Y.T]
    return np.array(atoms, dtype=X.dtype)


def solve_adml(
    rows: RidgeSystem, Y: Array, D: Array, weights: Weights, rounds: int, tol: float
) -> Fit:
    """Lower the sum over the labels (columns of Y, n × L, each with both classes) of

        ‖Xₗ − SₗDₗ‖² + α‖S̄ₗDₗ‖²/(L − 1) + 0.001‖Dₗ‖² + λ‖Sₗ‖₂,₁
        + τ(‖XₗPₗᵀ − Sₗ‖² + ‖X̄ₗPₗᵀ‖² + ε‖Pₗ‖²) + ½‖Mₗ‖² + Σᵢ Cᵢₗ·hinge(yᵢₗ(MₗPₗxᵢ + δₗ)),

    from the atoms D (L × k × d). Xₗ holds the label's positive rows and X̄ₗ the rest; S̄ₗ stacks the
    other labels' codes. `tol` is the relative duality gap of the subproblems.
    """
    n, L = Y.shape
    dtype = rows.X.dtype
    alpha = weights.alpha / max(L - 1, 1)
    tau, C = weights.tau, weights.C
    positives = [rows.X[np.flatnonzero(label)] for label in Y.T]
    positives_energy = float(row_norms(rows.X, squared=True) @ Y.sum(axis=1))  # Σₗ ‖Xₗ‖²

    # Labels of like frequency need like work, so they share a block.
    by_frequency = np.argsort(-Y.sum(axis=0), kind="stable")
    block_size = int(np.clip(_BLOCK_SCORES // n, 8, 32))
    groups = [by_frequency[block] for block in blocks(L, block_size)]
    signs = np.where(Y.T, 1, -1).astype(dtype)
    costs = weights.costs(Y.T).astype(dtype)
    analyses = [Analysis(rows, signs[group], costs[group], D[group], tol) for group in groups]

    def gather(attribute: str) -> Array:
        """Join the blocks' values, in the labels' order."""
        joined = np.concatenate([getattr(analysis, attribute) for analysis in analyses])
        return joined[np.argsort(by_frequency)]

    def update_analysis(block: int) -> None:
        analyses[block].update_dictionaries(targets[groups[block]], tau, C, _DUAL_ITERATIONS)
        analyses[block].update_classifiers(C)

    P = D
    codes = [X @ atoms.T for X, atoms in zip(positives, D, strict=True)]
    history = []
    for _ in range(rounds):
        other_atoms = _sum_of_others(_atom_grams(D), alpha)
        for label, X in enumerate(positives):
            fixed = D[label], P[label], other_atoms[label], tau, weights.sparsity
            codes[label] = update_codes(X, *fixed, codes[label]).astype(dtype)

        targets = np.stack([(X.T @ S).T for X, S in zip(positives, codes, strict=True)])
        code_grams = np.stack([S.T @ S for S in codes]).astype(np.float64)
        other_codes = _sum_of_others(code_grams, alpha)
        D = clip_atoms(unconstrained_atoms(targets, code_grams, other_codes))

        for_each(update_analysis, range(len(analyses)))
        P = gather("P")

        # The objective, with its squares expanded into these small matrices.
        code_squares = np.einsum("lkk->lk", code_grams)
        atom_hessians = code_grams + other_codes + _DICTIONARY_RIDGE * np.eye(D.shape[1])
        synthesis = np.sum(atom_hessians * _atom_grams(D))
        synthesis += positives_energy + weights.sparsity * np.sqrt(code_squares).sum()
        analysis = tau * (gather("energy").sum() + code_squares.sum())
        cross_terms = 2 * np.vecdot(D + tau * P, targets).sum(dtype=np.float64)
        classifiers = np.square(gather("M")).sum() / 2 + C * gather("hinge").sum()
        history.append(float(synthesis + analysis - cross_terms + classifiers))
    return Fit(D, P, gather("M"), gather("delta"), codes, history)


# The synthesis half: the dictionaries Dₗ, and the codes of the positive rows.


def update_codes(
    positives: Matrix, D: Array, P: Array, others: Array, tau: float, sparsity: float, old: Array
) -> Array:
    """Minimise ‖Xₗ − SD‖² + tr(S·others·Sᵀ) + τ‖XₗPᵀ − S‖² + λ Σⱼ ‖sⱼ‖ over S (nₗ × k).

    `others` is α Σ_{j≠l} DⱼDⱼᵀ. The last term, over the columns of S, is replaced by its
    quadratic bound at the `old` codes, so repeating this step converges to the minimum.
    """
    reweighting = sparsity / (2 * np.maximum(np.linalg.norm(old, axis=0), 1e-12))
    curvature = D @ D.T + others + np.diag(tau + reweighting)
    return positives @ (D + tau * P).T @ np.linalg.inv(curvature)


def unconstrained_atoms(targets: Array, own: Array, others: Array) -> Array:
    """Equation 31: minimise ‖Xₗ − SₗD‖² + tr(Dᵀ·others·D) + 0.001‖D‖², for every label.

    `targets` is SₗᵀXₗ (L × k × d), `own` is SₗᵀSₗ and `others` is α Σ_{j≠l} SⱼᵀSⱼ (L × k × k).
    """
    inverse = np.linalg.inv(own + others + _DICTIONARY_RIDGE * np.eye(own.shape[-1]))
    return inverse.astype(targets.dtype) @ targets


def clip_atoms(D: Array) -> Array:
    """Scale down each atom that is longer than 1."""
    return D / np.maximum(np.linalg.norm(D, axis=-1, keepdims=True), 1)


def _principal_atoms(positives: Matrix, k: int, random: np.random.RandomState) -> Array:
    """Approximate the k leading right singular vectors of Xₗ; zeros where its rank runs out."""
    # A randomised SVD, with two spare directions and two power iterations.
    basis = positives.T @ random.normal(size=(positives.shape[0], k + 2))
    for _ in range(2):
        basis = np.linalg.qr(positives.T @ (positives @ basis))[0]
    _, sigma, rotation = np.linalg.svd(positives @ basis, full_matrices=False)
    rank = min(k, np.count_nonzero(sigma > 1e-5 * sigma[0]))
    atoms = np.zeros((k, positives.shape[1]))
    atoms[:rank] = rotation[:rank] @ basis.T
    # The labels' k-th codes meet in the incoherence term, so their signs must not be arbitrary.
    return atoms * np.where((positives @ atoms.T).sum(axis=0) < 0, -1, 1)[:, None]


def _atom_grams(D: Array) -> Array:
    """Return each DₗDₗᵀ, L × k × k."""
    return (D @ D.transpose(0, 2, 1)).astype(np.float64)


def _sum_of_others(grams: Array, alpha: float) -> Array:
    """Return, for each label, α times the sum of the other labels' matrices."""
    return alpha * (grams.sum(axis=0) - grams)


# The analysis half: the dictionaries Pₗ, and the SVMs on their codes.


class Analysis:
    """The state of m labels, whose `signs` (m × n) each hold both classes.

    P is m × k × d, M is m × k and δ is m. `energy` is ‖XPᵀ‖² + ε‖P‖², and `hinge` the summed
    hinge loss, of each label. `costs` (m × n) multiply the rows' hinge losses.
    """

    def __init__(self, rows: RidgeSystem, signs: Array, costs: Array, P: Array, tol: float) -> None:
        self.rows = rows
        self.signs = signs
        self.costs = costs
        self.tol = tol
        self.P = P
        self.M = np.zeros(P.shape[:2])
        self.delta = np.zeros(len(P))
        self.energy = np.full(len(P), np.inf)
        self.hinge = np.zeros(len(P))
        # The last dual variables as shares of their bounds, from which the next round starts.
        self._dual_shares = np.zeros_like(signs)

    def weights(self, P: Array | None = None) -> Array:
        """Return MP, m × d, for the present P or another."""
        return (self.M.astype(self.P.dtype)[:, None] @ (self.P if P is None else P))[:, 0]

    def update_dictionaries(self, targets: Array, tau: float, C: float, max_iter: int) -> None:
        """Minimise τ(‖XPᵀ‖² + ε‖P‖² − 2⟨P, T⟩) + C·hinge over P, with T = SₗᵀXₗ (m × k × d).

        This is equation 33: P = [T + Mᵀ Σᵢ qᵢyᵢxᵢᵀ/2τ](XᵀX + εI)⁻¹, where q solves this problem's
        own dual. With a = q‖M‖²/2τ and H the ridge hat matrix, that is to minimise
        ½(ya)ᵀH(ya) − Σᵢ aᵢ(1 − yᵢsᵢ) over a box, where s holds the scores at q = 0.
        """
        rows, signs, dtype = self.rows, self.signs, self.P.dtype
        P = (targets.reshape(-1, targets.shape[2]) @ rows.inverse).reshape(targets.shape)
        shortfall = 1 - signs * (rows.scores(self.weights(P)) + self.delta.astype(dtype)[:, None])
        M_squared = np.square(self.M).sum(axis=1)
        M_squared[M_squared < _NO_WEIGHTS] = 0
        upper = (C * M_squared / (2 * tau)).astype(dtype)[:, None] * self.costs

        def hessian_times(a: Array, labels: Array) -> Array:
            y = signs[labels]
            return y * rows.hat_times(a * y)

        start = self._dual_shares * upper
        a, dual_gradient = solve_box_qp(
            hessian_times, shortfall, upper, start, lambda values: -self.tol * values, max_iter
        )
        self._dual_shares = a / np.maximum(upper, 1e-30)

        directions = (self.M / np.where(M_squared > 0, M_squared, 1)[:, None]).astype(dtype)
        support = rows.combined(a * signs)  # Σᵢ aᵢyᵢxᵢ
        P += directions[:, :, None] * (support @ rows.inverse)[:, None]
        energy = _inner(P, targets) + np.vecdot((directions[:, None] @ P)[:, 0], support)
        # The dual's gradient is each row's new margin, less 1.
        hinge = _hinge(-dual_gradient * self.costs)

        # A dual that was cut short can give a worse P than the last.
        old_value = tau * (self.energy - 2 * _inner(self.P, targets)) + C * self.hinge
        better = tau * (energy - 2 * _inner(P, targets)) + C * hinge <= old_value
        self.P[better] = P[better]
        self.energy[better] = energy[better]
        self.hinge[better] = hinge[better]

    def update_classifiers(self, C: float) -> None:
        """Minimise ½‖M‖² + C·hinge over M and δ, on the codes XPᵀ.

        Only rows within the margin matter, so each SVM is solved on those likeliest to be there.
        Where the rows left out turn out to add to the loss, it is solved again on more.
        """
        m, n = self.signs.shape
        svm_tol = self.tol / 10
        rarer_sign = np.where(self.signs.sum(axis=1) > 0, -1, 1)[:, None]
        is_used = self.signs == rarer_sign
        size = 3 * int(is_used.sum(axis=1).max()) + 50
        margins = self._margins(self._first_guess())
        labels = np.arange(m)
        while len(labels):
            size = size if size < 0.7 * n else n
            # The rows in use stay, and those with the smallest margins join them.
            priorities = np.where(is_used, -np.inf, margins)
            picked = np.argpartition(priorities, size - 1, axis=1)[:, :size]
            codes = self._codes(labels, picked)
            signs = np.take_along_axis(self.signs[labels], picked, axis=1)
            costs = np.take_along_axis(self.costs[labels], picked, axis=1)
            self.M[labels], self.delta[labels] = solve_svms(codes, signs, C, svm_tol, costs)

            margins = self._margins(self.weights(), labels)
            is_used = np.zeros(margins.shape, dtype=bool)
            np.put_along_axis(is_used, picked, True, axis=1)
            shortfall = (1 - margins) * self.costs[labels]
            self.hinge[labels] = _hinge(shortfall)
            value = self.hinge[labels] + np.square(self.M[labels]).sum(axis=1) / (2 * C)
            again = _hinge(shortfall * ~is_used) > svm_tol * value
            labels, margins, is_used = labels[again], margins[again], is_used[again]
            size *= 2

    def _codes(self, labels: Array, picked: Array) -> Array:
        """Return Pₗx for each label's picked rows, m × size × k."""
        X, P = self.rows.X, self.P[labels]
        if isinstance(X, np.ndarray) and 8 * picked.shape[1] > len(X):
            # One dense product with all the rows is then quicker than one for each label.
            all_codes = (P.reshape(-1, P.shape[2]) @ X.T).reshape(*P.shape[:2], -1)
            return np.take_along_axis(all_codes, picked[:, None], axis=2).transpose(0, 2, 1)
        return picked_times(X, picked, P.transpose(0, 2, 1))

    def _margins(self, weights: Array, labels: Array | slice = slice(None)) -> Array:
        """Return y(wᵀx + δ) for these labels and every row."""
        intercepts = self.delta[labels].astype(self.P.dtype)[:, None]
        return self.signs[labels] * (self.rows.scores(weights[labels]) + intercepts)

    def _first_guess(self) -> Array:
        """Return weights that order the rows: the last SVM's, or else the positives' mean code."""
        means = np.einsum("mkd,md->mk", self.P, self.rows.combined((self.signs + 1) / 2))
        unfitted = np.square(self.M).sum(axis=1, keepdims=True) < _NO_WEIGHTS
        return np.where(unfitted, np.einsum("mk,mkd->md", means, self.P), self.weights())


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
    signed_rows = np.empty((k + 1, n))
    solutions = np.zeros((m, k + 1))
    for problem in range(m):
        signed_rows[:k] = features[problem].T * signs[problem]
        signed_rows[k] = signs[problem]
        solve_svm(signed_rows, costs[problem].astype(float), float(C), tol, solutions[problem])
    return solutions[:, :k], solutions[:, k]


def _inner(first: Array, second: Array) -> Array:
    return np.vecdot(first, second).sum(axis=1, dtype=np.float64)


def _hinge(shortfall: Array) -> Array:
    return np.maximum(shortfall, 0).sum(axis=1, dtype=np.float64)

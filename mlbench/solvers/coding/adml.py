"""ADML's alternation, and its synthesis half: the dictionaries, and the codes of positive rows.

Samples are rows here. Label l has its positives Xₗ (nₗ × d), k atoms Dₗ (k × d), codes Sₗ (nₗ × k)
and an analysis dictionary Pₗ (k × d). The numbers of equations are the paper's.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.coding.analysis import Analysis, RidgeSystem
from mlbench.solvers.threads import blocks, for_each

# The paper's small constant, which keeps equation 31 from being singular.
_DICTIONARY_RIDGE = 1e-3
_BLOCK_SCORES = 2**17
_DUAL_ITERATIONS = 40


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

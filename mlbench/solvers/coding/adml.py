"""ADML's alternation over codes, dictionaries, analysis dictionaries and SVMs."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.coding.analysis import Analysis, RidgeSystem
from mlbench.solvers.coding.dictionaries import (
    DICTIONARY_RIDGE,
    clip_atoms,
    principal_atoms,
    unconstrained_atoms,
    update_codes,
)
from mlbench.solvers.threads import blocks, for_each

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
    atoms = [principal_atoms(X[np.flatnonzero(label)], k, random) for label in Y.T]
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
    (n, L), dtype = Y.shape, rows.X.dtype
    alpha, tau, C = weights.alpha / max(L - 1, 1), weights.tau, weights.C
    positives = [rows.X[np.flatnonzero(label)] for label in Y.T]
    # Labels of like frequency need like work, so they share a block.
    order = np.argsort(-Y.sum(axis=0), kind="stable")
    groups = [order[block] for block in blocks(L, int(np.clip(_BLOCK_SCORES // n, 8, 32)))]
    signs, costs = np.where(Y.T, 1, -1).astype(dtype), weights.costs(Y.T).astype(dtype)
    parts = [Analysis(rows, signs[at], costs[at], D[at], tol) for at in groups]

    def gather(name: str) -> Array:
        return np.concatenate([getattr(part, name) for part in parts])[np.argsort(order)]

    def refit(block: int) -> None:
        parts[block].update_dictionaries(targets[groups[block]], tau, C, _DUAL_ITERATIONS)
        parts[block].update_classifiers(C)

    P, history = D, []
    codes = [each @ atoms.T for each, atoms in zip(positives, D, strict=True)]
    total_energy = float(row_norms(rows.X, squared=True) @ Y.sum(axis=1))
    for _ in range(rounds):
        overlaps = _of_the_others(_grams(D), alpha)
        for at in range(L):
            new = update_codes(
                positives[at], D[at], P[at], overlaps[at], tau, weights.sparsity, codes[at]
            )
            codes[at] = new.astype(dtype)
        targets = np.stack([(each.T @ S).T for each, S in zip(positives, codes, strict=True)])
        own = np.stack([S.T @ S for S in codes]).astype(np.float64)
        others = _of_the_others(own, alpha)
        D = clip_atoms(unconstrained_atoms(targets, own, others))
        for_each(refit, range(len(parts)))
        P = gather("P")

        squares = np.einsum("lkk->lk", own)
        synthesis = np.sum((own + others + DICTIONARY_RIDGE * np.eye(D.shape[1])) * _grams(D))
        synthesis += total_energy + weights.sparsity * np.sqrt(squares).sum()
        analysis = tau * (gather("energy").sum() + squares.sum())
        coupling = 2 * np.vecdot(D + tau * P, targets).sum(dtype=np.float64)
        classifiers = np.square(gather("M")).sum() / 2 + C * gather("hinge").sum()
        history.append(float(synthesis + analysis - coupling + classifiers))
    return Fit(D, P, gather("M"), gather("delta"), codes, history)


def _grams(D: Array) -> Array:
    return (D @ D.transpose(0, 2, 1)).astype(np.float64)


def _of_the_others(grams: Array, alpha: float) -> Array:
    return alpha * (grams.sum(axis=0) - grams)

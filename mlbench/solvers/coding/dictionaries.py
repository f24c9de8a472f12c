"""ADML's synthesis half: each label's dictionary and the codes of its positive rows.

Samples are rows here: label l has its positives Xₗ (nₗ × d), atoms Dₗ (k × d), codes Sₗ (nₗ × k)
and an analysis dictionary Pₗ (k × d).
"""

import numpy as np

from mlbench._utils.arrays import Array, Matrix

# The paper's small constant, which keeps equation 31 from being singular.
DICTIONARY_RIDGE = 1e-3


def principal_atoms(positives: Matrix, k: int, random: np.random.RandomState) -> Array:
    """Approximate the k leading right singular vectors of Xₗ; zeros where its rank runs out."""
    basis = positives.T @ random.normal(size=(positives.shape[0], k + 2))
    for _ in range(2):
        basis = np.linalg.qr(positives.T @ (positives @ basis))[0]
    _, sigma, rotation = np.linalg.svd(positives @ basis, full_matrices=False)
    rank = min(k, np.count_nonzero(sigma > 1e-5 * sigma[0]))
    atoms = np.zeros((k, positives.shape[1]))
    atoms[:rank] = rotation[:rank] @ basis.T
    # The labels' k-th codes meet in the incoherence term, so their signs must not be arbitrary.
    return atoms * np.where((positives @ atoms.T).sum(axis=0) < 0, -1, 1)[:, None]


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
    inverse = np.linalg.inv(own + others + DICTIONARY_RIDGE * np.eye(own.shape[-1]))
    return inverse.astype(targets.dtype) @ targets


def clip_atoms(D: Array) -> Array:
    """Scale down each atom that is longer than 1."""
    return D / np.maximum(np.linalg.norm(D, axis=-1, keepdims=True), 1)

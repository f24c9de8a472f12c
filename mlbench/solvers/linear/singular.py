"""Singular value decompositions of matrices with one short side."""

import numpy as np

from mlbench._utils.arrays import Array


def thin_svd(matrix: Array, above: float = 0) -> tuple[Array, Array, Array]:
    """Return U (d × k), σ (k, falling) and V (L × k) for the singular values over `above`.

    They come from the smaller Gram matrix, which is several times quicker than an SVD, and
    resolves values down to 1e-7 of the largest.
    """
    if matrix.shape[0] < matrix.shape[1]:
        V, sigma, U = thin_svd(matrix.T, above)
        return U, sigma, V
    matrix = matrix.astype(np.float64, copy=False)
    squares, V = np.linalg.eigh(matrix.T @ matrix)
    rank = np.count_nonzero(squares > max(above**2, 1e-14 * squares.max(initial=0), 1e-200))
    sigma, V = np.sqrt(squares[::-1][:rank]), V[:, ::-1][:, :rank].copy()
    return matrix @ (V / sigma), sigma, V

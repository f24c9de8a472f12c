"""A small method of one's own: ridge regression that keeps similar labels' weights alike."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.metrics.pairwise import cosine_similarity

from mlbench import Constraint, TakesMask


class GraphRidge(TakesMask):
    """Minimises (1/n)‖M ∘ (Y − XW − 1bᵀ)‖² + C·tr(W(I + smoothing·G)Wᵀ).

    X is n × d, Y and its mask M are n × L, and G is the normalised Laplacian of the labels' cosine
    similarities. Each round fills in the unknown labels with their present scores, and then solves
    exactly, so the objective never rises.
    """

    param_constraints: ClassVar = {
        "C": Constraint.number(above=0),
        "smoothing": Constraint.number(at_least=0),
        "rounds": Constraint.integer(1),
    }
    search_space: ClassVar = {
        "smoothing": [0.0, 1.0, 10.0],
        "C": [1.0, 0.1, 0.01, 0.001, 0.0001],
    }
    decision_threshold = 0.5

    def __init__(self, C=0.01, smoothing=1.0, rounds=20):
        self.C = C
        self.smoothing = smoothing
        self.rounds = rounds

    def train(self, rows, draft):
        X, means, variances, V, roughness, Q = rows.cached(decompose)
        known = np.ones_like(rows.Y) if rows.mask is None else rows.mask
        penalties = self.C * (1 + self.smoothing * roughness)
        scores = rows.Y.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        self.history_ = []
        for _ in range(1 if rows.mask is None else self.rounds):
            filled = np.where(known, rows.Y, scores)
            weights = X.T @ filled @ Q / len(X) / (variances[:, None] + penalties)
            scores = X @ weights @ Q.T + filled.mean(axis=0)
            loss = np.square(rows.Y - scores)[known].sum() / len(X)
            self.history_.append(loss + np.square(weights).sum(axis=0) @ penalties)
        self.coef_ = (V @ weights @ Q.T).T
        self.intercept_ = filled.mean(axis=0) - self.coef_ @ means

    def compute_scores(self, X):
        return X @ self.coef_.T + self.intercept_


def decompose(rows):
    """Turn the features to their principal axes, and the labels to the graph's, once a search."""
    X = rows.X.toarray() if sparse.issparse(rows.X) else rows.X
    means = X.mean(axis=0)
    U, sigma, Vt = np.linalg.svd(X - means, full_matrices=False)
    graph = laplacian(cosine_similarity(rows.Y.T), normed=True)
    return U * sigma, means, sigma**2 / len(X), Vt.T, *np.linalg.eigh(graph)

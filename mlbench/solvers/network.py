"""A network with one hidden layer, trained by Adam with dropout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.losses import log_odds
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks


@dataclass(frozen=True)
class Settings:
    """All that decides the course of training. `MLP` describes each."""

    n_hidden: int
    dropout: float
    input_dropout: float
    learning_rate: float
    batch_size: int
    seed: int


def gradients(
    weights: Sequence[Array], X: Matrix, Y: Array, kept: Array
) -> tuple[Array, list[Array]]:
    """Differentiate the mean over the rows of Σₗ log(1 + exp(sₗ)) − yₗsₗ.

    The scores are s = (kept ∘ max(0, XA + a))B + b.

    Parameters
    ----------
    weights : sequence of ndarray
        A (d × h), a (1 × h), B (h × L) and b (1 × L).
    X, Y : matrix of shape (n, d), and ndarray of shape (n, L)
        A batch of rows.
    kept : ndarray of shape (n, h)
        Dropout's factor for each hidden unit.

    Returns
    -------
    used : ndarray
        The features that the rows use.
    gradients : list of ndarray
        Those in A, a, B and b. A's has a row only for each feature that is used.
    """
    A, a, B, b = weights
    hidden = times(X, A) + a
    passed = kept * (hidden > 0)
    hidden *= passed

    # The logistic function, by way of tanh, which NumPy vectorises.
    in_scores = (np.tanh((hidden @ B + b) / 2) + 1) / 2 - Y
    in_scores /= len(Y)
    in_hidden = in_scores @ B.T
    in_hidden *= passed

    if sparse.issparse(X):
        used, renumbered = np.unique(X.indices, return_inverse=True)
        used_columns = sparse.csc_matrix((X.data, renumbered, X.indptr), (len(used), len(Y)))
    else:
        used, used_columns = np.arange(X.shape[1]), X.T
    return used.astype(np.intp), [
        times(used_columns, in_hidden),
        in_hidden.sum(axis=0, keepdims=True),
        hidden.T @ in_scores,
        in_scores.sum(axis=0, keepdims=True),
    ]


class Network:
    """A network in training, which can be taken up again for more epochs.

    X is n × d and Y is n × L. The features are divided by `row_length`, a row's usual length.
    """

    def __init__(self, X: Matrix, Y: Array, row_length: float, settings: Settings) -> None:
        self.settings = settings
        self.epochs = 0
        self._steps = 0
        self._X = (X / row_length).astype(np.float32)
        self._Y = Y
        self._row_length = row_length
        self._random = np.random.default_rng(settings.seed)

        # For each of A, a, B and b: its values, and Adam's two running means.
        d, h, L = X.shape[1], settings.n_hidden, Y.shape[1]
        shapes = (d, h), (1, h), (h, L), (1, L)
        self._states = [np.zeros((3, *shape), np.float32) for shape in shapes]
        self._weights = [state[0] for state in self._states]

        # The weights start as in Glorot and Bengio (2010), and the outputs at the labels' shares.
        A, _, B, b = self._weights
        A[:] = self._random.standard_normal((d, h), np.float32) * np.sqrt(2 / (d + h))
        B[:] = self._random.standard_normal((h, L), np.float32) * np.sqrt(2 / (h + L))
        b[:] = log_odds((Y.sum(axis=0) + 0.5) / (len(Y) + 1))

    def weights_after(self, epochs: int) -> list[Array]:
        """Train until so many epochs are done, and return copies of A, a, B and b."""
        while self.epochs < epochs:
            self._train_one_epoch()
            self.epochs += 1
        A, a, B, b = self._weights
        return [A / np.float32(self._row_length), a[0].copy(), B.copy(), b[0].copy()]

    def _train_one_epoch(self) -> None:
        from mlbench.solvers.compiled.adam import adam_step

        settings = self.settings
        order = self._random.permutation(len(self._Y))
        X = self._X[order]
        if settings.input_dropout:
            self._drop_features(X)
        for batch in blocks(len(order), settings.batch_size):
            Y = self._Y[order[batch]]
            kept = self._dropout_factors((len(Y), settings.n_hidden), settings.dropout)
            used, slopes = gradients(self._weights, X[batch], Y, kept)
            self._steps += 1
            # Only the rows of A whose features are in the batch move.
            moved = [used, *(np.arange(len(slope)) for slope in slopes[1:])]
            for state, rows, slope in zip(self._states, moved, slopes, strict=True):
                adam_step(state, rows, slope, float(settings.learning_rate), self._steps)

    def _drop_features(self, X: Matrix) -> None:
        """Apply the input's dropout in place."""
        if sparse.issparse(X):
            X.data *= self._dropout_factors(X.data.shape, self.settings.input_dropout)
            X.eliminate_zeros()
        else:
            X *= self._dropout_factors(X.shape, self.settings.input_dropout)

    def _dropout_factors(self, shape: tuple[int, ...], share: float) -> Array:
        """Draw 0 for this share of the entries, and for the rest what keeps the mean at 1."""
        return (self._random.random(shape, np.float32) >= share) * np.float32(1 / (1 - share))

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
    """All that decides the course of training."""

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

    The scores are s = (kept ∘ max(0, XA + a))B + b, and `weights` is A (d × h), a (1 × h),
    B (h × L) and b (1 × L). X is n × d, Y is n × L, and `kept` (n × h) holds dropout's factors.
    Returns the features that the rows use, and the gradients; A's has a row for each such feature.
    """
    A, a, B, b = weights
    hidden = times(X, A) + a
    passed = kept * (hidden > 0)
    hidden *= passed
    # The logistic function, by way of tanh, which NumPy vectorises.
    errors = (np.tanh((hidden @ B + b) / 2) + 1) / 2 - Y
    errors /= len(Y)
    pulls = errors @ B.T
    pulls *= passed
    used, columns = np.arange(X.shape[1]), X.T
    if sparse.issparse(X):
        used, places = np.unique(X.indices, return_inverse=True)
        columns = sparse.csc_matrix((X.data, places, X.indptr), (len(used), len(Y)))
    in_a, in_b = (each.sum(axis=0, keepdims=True) for each in (pulls, errors))
    return used.astype(np.intp), [times(columns, pulls), in_a, hidden.T @ errors, in_b]


class Network:
    """Training that can be taken up again. X is n × d, dense or CSR, and Y is n × L and boolean.

    `length` is a row's usual length, by which the features are divided.
    """

    def __init__(self, X: Matrix, Y: Array, length: float, settings: Settings) -> None:
        self._X, self._Y, self._length = (X / length).astype(np.float32), Y, length
        self.settings, self.epochs, self._steps = settings, 0, 0
        self._random = random = np.random.default_rng(settings.seed)
        d, h, L = X.shape[1], settings.n_hidden, Y.shape[1]
        self._states = [
            np.zeros((3, *shape), np.float32) for shape in ((d, h), (1, h), (h, L), (1, L))
        ]
        A, _, B, b = (state[0] for state in self._states)
        A[:] = random.standard_normal((d, h), np.float32) * np.sqrt(2 / (d + h))
        B[:] = random.standard_normal((h, L), np.float32) * np.sqrt(2 / (h + L))
        b[:] = log_odds((Y.sum(axis=0) + 0.5) / (len(Y) + 1))

    def weights_after(self, epochs: int) -> list[Array]:
        """Train until so many passes have been made, and return copies of A, a, B and b."""
        while self.epochs < epochs:
            self._pass()
            self.epochs += 1
        A, a, B, b = (state[0] for state in self._states)
        return [A / np.float32(self._length), a[0].copy(), B.copy(), b[0].copy()]

    def _pass(self) -> None:
        from mlbench.solvers.compiled.adam import adam_step

        settings, order = self.settings, self._random.permutation(len(self._Y))
        X, weights = self._X[order], [state[0] for state in self._states]
        if settings.input_dropout:
            values = X.data if sparse.issparse(X) else X
            values *= self._dropout(values.shape, settings.input_dropout)
            if sparse.issparse(X):
                X.eliminate_zeros()
        for batch in blocks(len(order), settings.batch_size):
            Y = self._Y[order[batch]]
            kept = self._dropout((len(Y), settings.n_hidden), settings.dropout)
            used, slopes = gradients(weights, X[batch], Y, kept)
            self._steps += 1
            for at, (state, slope) in enumerate(zip(self._states, slopes, strict=True)):
                rows = np.arange(len(slope)) if at else used
                adam_step(state, rows, slope, float(settings.learning_rate), self._steps)

    def _dropout(self, shape: tuple[int, ...], share: float) -> Array:
        return (self._random.random(shape, np.float32) >= share) * np.float32(1 / (1 - share))

"""Rows and labels as short vectors in one space, learnt by a sampled softmax.

Unlike a model of terms, it relates words that mean the same, even across languages, and a rare
label learns from the rows of the labels whose texts are like its own.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import only_entries, rows_of_entries
from mlbench.solvers.ranking.dense import dense_products_at, normalised
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.pairs import (
    CSR,
    arrays_of,
    most_frequent_labels,
    single_precision,
    without_empty_columns,
)
from mlbench.solvers.threads import blocks, for_each

# The vectors are as long as keeps all of them within so many numbers.
_MOST_NUMBERS = 2**27
_LENGTHS = 32, 256
_EPOCHS = 4
_FEWEST_STEPS = 600
_MOST_EPOCHS = 30
_BATCH_ROWS = 256
_RANDOM_LABELS = 300
_LEARNING_RATE = 0.3
_FIRST_SQUARE = 0.01  # AdaGrad's sum starts from this
_SHARPNESS = 20
_DROPOUT = 0.3
_OWN_WEIGHT = 0.4  # of a label's own vector, beside its text's

_PROPOSED = 50
# Only so many of the most frequent labels are proposed, so a row's time has a bound.
_MOST_SEARCHED = 2**16
_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Embedding:
    """The cosine of u = xᵀE, a row's vector, with v, a label's.

    Attributes
    ----------
    of_features : ndarray of shape (d, k)
        E, in half precision.
    of_labels : ndarray of shape (L, k)
        Each label's v, with unit length, in half precision.
    searched : ndarray of int
        The labels that may be proposed.
    """

    of_features: Array
    of_labels: Array
    searched: Array

    @classmethod
    def fit(cls, X: CSR, Y: CSR, label_pieces: CSR | None, seed: int) -> "Embedding":
        """Learn from rows of unit length (n × d) and their labels (n × L).

        A label's v is a vector of its own, plus those of the pieces of its text (L × p), if it has
        any. For each label y of a row, with z = 20·cos(u, v) − ln q, the loss is
        −z_y + ln(exp z_y + Σ exp z_j). The sum runs over the labels j of a batch that the row
        lacks, and q is a label's chance of being in a batch (Bengio and Senécal, 2008).
        """
        (n, d), L = X.shape, Y.shape[1]
        counts = Y.getnnz(axis=0)
        bags = sparse.diags(_OWN_WEIGHT * (counts > 0))
        bags = single_precision(
            bags if label_pieces is None else sparse.hstack([bags, label_pieces])
        )
        random = np.random.default_rng(seed)
        length = int(np.clip(_MOST_NUMBERS // (d + L) // 16 * 16, *_LENGTHS))
        features, pieces = _Table(d, length, 0.1, random), _Table(bags.shape[1], length, 1, random)
        features.vectors[X.getnnz(axis=0) == 0] = 0  # they would stay noise

        chances = 1 - (1 - counts / n) ** min(_BATCH_ROWS, n) * math.exp(-_RANDOM_LABELS / L)
        log_chances = np.log(chances).astype(np.float32)
        batches = blocks(n, _BATCH_ROWS)
        for _ in range(np.clip(_FEWEST_STEPS // len(batches), _EPOCHS, _MOST_EPOCHS)):
            order = random.permutation(n)
            for batch in batches:
                terms, truth = X[order[batch]], Y[order[batch]]
                terms = only_entries(terms, random.random(terms.nnz, np.float32) > _DROPOUT)
                drawn = np.r_[truth.indices, random.integers(L, size=_RANDOM_LABELS)]
                labels, places = np.unique(drawn, return_inverse=True)
                positives = rows_of_entries(truth), places[: truth.nnz]
                _step(features, terms, pieces, bags[labels], positives, log_chances[labels])

        of_labels, _ = normalised(bags @ pieces.vectors)
        searched = most_frequent_labels(counts, _MOST_SEARCHED)
        return cls(features.vectors.astype(np.float16), of_labels.astype(np.float16), searched)

    @cached_property
    def _label_vectors(self) -> Array:
        return self.of_labels.astype(np.float32)

    @cached_property
    def _searched_vectors(self) -> Array:
        return self._label_vectors[self.searched]

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        X, terms = without_empty_columns(X)
        vectors, _ = normalised(X @ self.of_features[terms].astype(np.float32))

        # A softmax over the proposed labels alone stands in for that over all of them.
        proposed = self._nearest_labels(vectors)
        weights = np.exp(_SHARPNESS * self._cosines(vectors, proposed))
        totals = np.bincount(rows_of_entries(proposed), weights, len(vectors)).clip(1e-30)
        proposed.data = weights / totals[rows_of_entries(proposed)]

        def describe(candidates: CSR, leaders: CSR) -> Description:
            cosines = self._cosines(vectors, candidates)
            probabilities = np.exp(_SHARPNESS * cosines) / totals[rows_of_entries(candidates)]
            leading, _ = normalised(leaders @ self._label_vectors)
            return Description(probabilities, [cosines, self._cosines(leading, candidates)])

        return Finding(proposed, describe)

    def _nearest_labels(self, vectors: Array) -> CSR:
        from mlbench.solvers.compiled.selection import select_nearest

        searched = self._searched_vectors
        k = min(_PROPOSED, len(searched))
        nearest = np.zeros((len(vectors), k), np.int32)

        def search(rows: slice) -> None:
            select_nearest(vectors[rows] @ searched.T, np.zeros(len(searched)), nearest[rows])

        if k:
            for_each(search, blocks(len(vectors), _BLOCK_ROWS))
        labels = np.sort(self.searched[nearest], axis=1).ravel()
        entries = np.ones(len(labels)), labels, k * np.arange(len(vectors) + 1)
        return sparse.csr_matrix(entries, (len(vectors), len(self.of_labels)))

    def _cosines(self, vectors: Array, pairs: CSR) -> Array:
        return dense_products_at(vectors, self._label_vectors, pairs)


class _Table:
    """Vectors that are being learnt, which start at random with about this length."""

    def __init__(self, count: int, length: int, norm: float, random: np.random.Generator) -> None:
        self.vectors = random.random((count, length), np.float32)
        self.vectors -= 0.5
        self.vectors *= norm * math.sqrt(12 / length)
        self.squares = np.full(count, _FIRST_SQUARE, np.float32)

    def descend(self, bags: CSR, gradients: Array, units: Array, norms: Array) -> None:
        """Take a step, given the gradients for `units`, the normalised rows of `bags @ vectors`."""
        from mlbench.solvers.compiled.embedding import descend

        gradients = (gradients - units * np.vecdot(gradients, units)[:, None]) / norms
        descend(arrays_of(bags), gradients, self.vectors, self.squares, _LEARNING_RATE)


def _step(
    features: _Table,
    terms: CSR,
    pieces: _Table,
    bags: CSR,
    positives: tuple[Array, Array],
    log_chances: Array,
) -> None:
    """Learn from a batch of rows (`terms`), and a sample of labels (`bags`) that has all theirs."""
    U, row_norms = normalised(terms @ features.vectors)
    V, label_norms = normalised(bags @ pieces.vectors)
    gradients = softmax_gradients((_SHARPNESS * U) @ V.T - log_chances, positives)
    features.descend(terms, gradients @ V, U, row_norms)
    pieces.descend(bags, gradients.T @ U, V, label_norms)


def softmax_gradients(logits: Array, positives: tuple[Array, Array]) -> Array:
    """Turn the logits z (m × s), in place, into the gradients of the loss of `Embedding.fit`.

    `positives` has the row and the column of each true label. A row with c of them gives each the
    weight 1/√c.
    """
    rows, _ = positives
    odds = np.exp(logits, out=logits)
    of_positives = odds[positives]
    odds[positives] = 0
    totals = of_positives + odds.sum(axis=1)[rows]
    weights = np.bincount(rows)[rows] ** -0.5
    odds *= np.bincount(rows, weights / totals, len(odds)).astype(odds.dtype)[:, None]
    odds[positives] = weights * (of_positives / totals - 1)
    return odds

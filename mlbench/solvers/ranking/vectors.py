"""Candidates from a pretrained encoder's vectors of the rows, and of the labels' texts.

A row's vector has a part of d numbers for each of its f fields, such as its title. The vectors are
about their training mean, and have a mean squared length of 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, sample_rows
from mlbench._utils.top_scores import with_values
from mlbench.solvers.ranking.dense import (
    BLOCK_VECTORS,
    dense_products_at,
    largest_dense_products,
    normalised,
    weighted_sums,
)
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.pairs import (
    CSR,
    most_frequent_labels,
    ones_at,
    over_row,
    union,
    values_at,
)
from mlbench.solvers.threads import blocks

# So many labels are proposed by a row's own vector, and as many by its mapped one.
_PROPOSED_BY_TEXTS = 20
_PROPOSED_BY_MEANS = 25
# Whitening adds this share of the mean variance to that of every direction.
_SHRINKAGE = 0.3
_PENALTY = 15
# A label's hubness is its mean cosine with so many nearest of a sample of so many fields.
_HUB_NEIGHBOURS, _HUB_SAMPLE = 10, 4000
# Only the most frequent labels have a mean, so that all the means are within so many numbers.
_MOST_NUMBERS = 2**27


@dataclass(frozen=True)
class LabelVectors:
    """The cosine of a row's vector with that of a label's text, which needs no training row.

    Both are whitened, so that the few directions in which all texts vary most count for less. The
    row is also mapped to where its labels' texts are expected to lie.

    Attributes
    ----------
    whitening : ndarray of shape (d, d)
        W = (C + 0.3·tr(C)/d·I)^(−1/2), for the covariance C of the training rows' fields.
    of_labels : ndarray of shape (L, d)
        The texts' whitened vectors, with unit length, in half precision. Zeros mean no text.
    mapping : ndarray of shape (f·d, d)
        The map from a row to its labels' texts.
    hubness : ndarray of shape (L,)
        How near each text is to the nearest training rows, whatever their labels. A text that is
        near to many rows says less of any one.
    """

    whitening: Array
    of_labels: Array
    mapping: Array
    hubness: Array

    @classmethod
    def fit(cls, vectors: Array, Y: CSR, of_texts: Array, seed: int) -> "LabelVectors":
        """Learn from rows (n × f·d), their labels (n × L), and `centred_texts` (L × d)."""
        fields = vectors.reshape(-1, of_texts.shape[1])
        whitening = _whitening(fields)
        sample, _ = normalised(fields[sample_rows(len(fields), _HUB_SAMPLE, seed)] @ whitening)
        n_nearest = min(_HUB_NEIGHBOURS, len(sample))

        of_labels = np.empty(of_texts.shape, np.float16)
        hubness = np.empty(len(of_texts), np.float32)
        for labels in blocks(len(of_texts), BLOCK_VECTORS):
            whitened, _ = normalised(of_texts[labels] @ whitening)
            of_labels[labels] = whitened
            cosines = largest_dense_products(whitened, sample, n_nearest)
            hubness[labels] = cosines.sum(axis=1).A1 / n_nearest

        sum_of_fields = np.tile(whitening, (len(fields) // len(vectors), 1))
        mapping = _map_to_labels(vectors, Y, of_labels, sum_of_fields)
        return cls(whitening, of_labels, mapping, hubness)

    def find(self, vectors: Array) -> Finding:
        """Propose labels for rows (m × f·d)."""
        n_rows, n_fields = len(vectors), len(self.mapping) // len(self.whitening)
        fields = [normalised(part @ self.whitening)[0] for part in np.hsplit(vectors, n_fields)]
        whole, _ = normalised(np.sum(fields, axis=0))
        mapped, _ = normalised(vectors @ self.mapping)
        queries = np.vstack([whole, mapped])
        nearest = largest_dense_products(queries, self.of_labels, _PROPOSED_BY_TEXTS)
        proposed = union([nearest[:n_rows], nearest[n_rows:]])

        def describe(candidates: CSR, leaders: CSR) -> Description:
            score = self._cosines(whole, candidates)
            by_field = [self._cosines(field, candidates) for field in fields if n_fields > 1]
            hubness = self.hubness[candidates.indices]
            leading, _ = normalised(weighted_sums(leaders, self.of_labels))
            read = [*by_field, hubness, score - hubness, self._cosines(leading, candidates)]
            for cosines in (score, *by_field):
                read.append(cosines - over_row(np.maximum, cosines, candidates))
            # The map is better for the labels whose rows it has seen, so it counts as learnt.
            return Description(score, [self._cosines(mapped, candidates)], read)

        scores = with_values(proposed, self._cosines(whole, proposed))
        return Finding(scores, describe, by_text=True)

    def _cosines(self, queries: Array, pairs: CSR) -> Array:
        return dense_products_at(queries, self.of_labels, pairs)


@dataclass(frozen=True)
class VectorMeans:
    """The cosine of a row's vector with the mean of a label's rows. It needs no label's text.

    Attributes
    ----------
    means : ndarray of shape (n_kept, f·d)
        The means, with unit length, in half precision.
    owners : CSR matrix of shape (n_kept, L)
        Marks each mean's label. Any other label has a cosine of 0.
    """

    means: Array
    owners: CSR

    @classmethod
    def fit(cls, vectors: Array, Y: CSR) -> "VectorMeans":
        """Average rows (n × f·d), each scaled to unit length, by their labels (n × L)."""
        counts = Y.getnnz(axis=0)
        kept = most_frequent_labels(counts, _MOST_NUMBERS // vectors.shape[1])
        owners = sparse.identity(len(counts), np.float32, "csr")[kept]

        lengths = np.sqrt(np.vecdot(vectors, vectors)).clip(1e-6)
        weights = sparse.csr_matrix(owners @ Y.T @ sparse.diags(1 / lengths))
        means = np.empty((len(kept), vectors.shape[1]), np.float16)
        for labels in blocks(len(kept), BLOCK_VECTORS):
            means[labels], _ = normalised(weighted_sums(weights[labels], vectors))
        return cls(means, owners)

    def find(self, vectors: Array) -> Finding:
        """Propose labels for rows (m × f·d)."""
        queries, _ = normalised(vectors)

        def describe(candidates: CSR, leaders: CSR) -> Description:
            pairs = sparse.csr_matrix(ones_at(candidates) @ self.owners.T)
            cosines = with_values(pairs, dense_products_at(queries, self.means, pairs))
            return Description(values_at(cosines @ self.owners, candidates))

        nearest = largest_dense_products(queries, self.means, _PROPOSED_BY_MEANS)
        return Finding(nearest @ self.owners, describe)


def centred_texts(vectors: Array, has_text: Array) -> Array:
    """Return the labels' vectors (L × d) about their mean, given those of the labels with texts.

    The labels have a mean of their own, since a name is another kind of text than a row is.
    """
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    positions = np.flatnonzero(has_text)
    centred = np.zeros((len(has_text), vectors.shape[1]), np.float16)
    for part in blocks(len(vectors), BLOCK_VECTORS):
        centred[positions[part]] = vectors[part] - mean
    return centred


def _whitening(fields: Array) -> Array:
    """Return the W of `LabelVectors` (d × d), for centred vectors (n·f × d)."""
    variances, directions = np.linalg.eigh((fields.T @ fields).astype(float) / len(fields))
    variances += _SHRINKAGE * variances.mean() + 1e-12
    return ((directions / np.sqrt(variances)) @ directions.T).astype(np.float32)


def _map_to_labels(vectors: Array, Y: CSR, of_labels: Array, prior: Array) -> Array:
    """Return the M (f·d × d) that minimises ‖Z − VM‖² + λ‖M − aP‖².

    V (n × f·d) has the rows' vectors, and Z (n × d) the sums of their labels' with unit length. A
    row with no label that has a text is left out. The multiple a ≥ 0 of the prior P (f·d × d) is
    the one that fits best alone, so with few rows the map stays near the encoder's own.
    """
    gram, moments = np.zeros((len(prior), len(prior))), np.zeros(prior.shape)
    for rows in blocks(len(vectors), BLOCK_VECTORS):
        targets, _ = normalised(weighted_sums(Y[rows], of_labels))
        has_target = targets.any(axis=1)
        V = vectors[rows][has_target]
        gram += V.T @ V
        moments += V.T @ targets[has_target]

    multiple = np.vdot(prior, moments).clip(0) / np.vdot(prior, gram @ prior).clip(1e-12)
    gram[np.diag_indices_from(gram)] += _PENALTY
    return np.linalg.solve(gram, moments + _PENALTY * multiple * prior).astype(np.float32)

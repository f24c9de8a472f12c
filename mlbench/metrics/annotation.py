"""Image annotation's metrics: each row is given its five best labels as tags."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.metrics.ranking import Ranking, mean_where_defined

TAGS = 5
# The trapezoidal rule in log s gives ∫exp(−Ns)ds = 1/N to rounding error, for N from 1 to 1e8.
_STEP = 0.25
_NODES = np.exp(np.arange(-56, 3.6, _STEP))


@dataclass(frozen=True)
class Annotation:
    """The four metrics, and the counts by label from which they are pooled over folds.

    Attributes
    ----------
    precision, recall : float
        The means over the labels.
    f1 : float
        The harmonic mean of those two.
    n_plus : float
        The number of labels that are given rightly at least once.
    tags, tag_hits : ndarray of shape (n_labels,)
        How often each label is given, and how often rightly, on average over all orders of ties.
    never_right : ndarray of shape (n_labels,)
        The chance that it is never given rightly.
    """

    precision: float
    recall: float
    f1: float
    n_plus: float
    tags: Array
    tag_hits: Array
    never_right: Array


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def annotate(ranking: Ranking) -> Annotation:
    """Average each label's precision and recall, over the labels and over all orders of ties."""
    rows, labels, chance_of_cell = _possible_tags(ranking)

    # There are few distinct chances, so count the cells of each label that have each of them.
    chances, chance_index = np.unique(chance_of_cell, return_inverse=True)
    places, shape = (labels, chance_index), (ranking.width, len(chances))
    offered = sparse.csr_array((np.ones(len(rows)), places), shape)
    offered_rightly = sparse.csr_array((ranking.truth[rows, labels].astype(float), places), shape)

    known = slice(None) if ranking.mask is None else ranking.mask.any(axis=0)
    node_sums = _precision_integrand(offered, offered_rightly, chances) @ _NODES
    precision = min(mean_where_defined(node_sums[known]) * _STEP, 1.0)

    tag_hits = offered_rightly @ chances
    recalls = tag_hits / np.maximum(ranking.truth.sum(axis=0), 1)
    recall = mean_where_defined(recalls[known])

    log_miss_chances = np.log(np.maximum(1 - chances, np.finfo(float).tiny))
    never_right = np.exp(offered_rightly @ log_miss_chances)
    return Annotation(
        precision=precision,
        recall=recall,
        f1=harmonic_mean(precision, recall),
        n_plus=float(np.sum(1 - never_right)),
        tags=offered @ chances,
        tag_hits=tag_hits,
        never_right=never_right,
    )


def _possible_tags(ranking: Ranking) -> tuple[Array, Array, Array]:
    """Return the row and the label of each cell that may be a tag, and its chance of being one.

    The chance is 1, unless the cell ties for the last of its row's places.
    """
    k = min(TAGS, ranking.width)
    cutoff = ranking.ascending[:, -k]
    is_possible = ranking.scores >= cutoff[:, None]
    if ranking.mask is not None:
        is_possible &= ranking.mask
    rows, labels = np.divmod(np.flatnonzero(is_possible), ranking.width)

    at_cutoff = ranking.scores[rows, labels] == cutoff[rows]
    places_left = k - np.bincount(rows, ~at_cutoff)
    rivals = np.bincount(rows, at_cutoff)
    chance_at_cutoff = places_left / np.maximum(rivals, places_left)
    return rows, labels, np.where(at_cutoff, chance_at_cutoff[rows], 1)


def _precision_integrand(
    offered: sparse.csr_array, offered_rightly: sparse.csr_array, chances: Array
) -> Array:
    """Return E[H·exp(−sN)] for each label and each node s, as labels × nodes.

    A label is given N times, and rightly H times. Its expected precision is
    E[H/N] = ∫E[H·exp(−sN)]ds. Rows are independent, so that expectation is a product over them,
    to which a row that gives the label with the chance p brings the factor 1 − p + p·exp(−s).
    `offered` and `offered_rightly` count the rows, as labels × chances.
    """
    p = chances[:, None]
    if_tagged = p * np.exp(-_NODES)
    factor = 1 - p + if_tagged
    return np.exp(offered @ np.log(factor)) * (offered_rightly @ (if_tagged / factor))

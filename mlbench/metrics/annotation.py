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

    Over all orders of the ties, a label is given `tags` times on average and rightly `tag_hits`
    times, and `never_right` is the chance that it is never given rightly.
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
    """Average each label's precision and recall, over the labels and over all orders of ties.

    A label that ties for the last places of a row is a tag there with some chance p, and rows
    are independent. Its expected precision is E[TP/N] = ∫E[TP·exp(−sN)]ds, where N counts its
    tags, and that expectation is a product over the rows.
    """
    k = min(TAGS, ranking.width)
    cutoff = ranking.ascending[:, -k]
    is_offered = ranking.scores >= cutoff[:, None]
    if ranking.mask is not None:
        is_offered &= ranking.mask
    rows, labels = np.divmod(np.flatnonzero(is_offered), ranking.width)
    at_cutoff = ranking.scores[rows, labels] == cutoff[rows]
    places, rivals = k - np.bincount(rows, ~at_cutoff), np.bincount(rows, at_cutoff)
    chance_at_cutoff = places / np.maximum(rivals, places)
    chances, kind = np.unique(np.where(at_cutoff, chance_at_cutoff[rows], 1), return_inverse=True)

    # Labels × distinct chances: how many rows offer the label as a tag, and how many rightly.
    shape = (ranking.width, len(chances))
    offered = sparse.csr_array((np.ones(len(rows)), (labels, kind)), shape)
    right = sparse.csr_array((ranking.truth[rows, labels].astype(float), (labels, kind)), shape)

    p = chances[:, None]
    tagged = p * np.exp(-_NODES)
    factor = 1 - p + tagged
    integrand = np.exp(offered @ np.log(factor)) * (right @ (tagged / factor))
    known = slice(None) if ranking.mask is None else ranking.mask.any(axis=0)
    precision = min(mean_where_defined((integrand @ _NODES)[known]) * _STEP, 1.0)
    tags, tag_hits = offered @ chances, right @ chances
    recall = mean_where_defined((tag_hits / np.maximum(ranking.truth.sum(axis=0), 1))[known])
    never_right = np.exp(right @ np.log(np.maximum(1 - chances, np.finfo(float).tiny)))
    f1, n_plus = harmonic_mean(precision, recall), float(np.sum(1 - never_right))
    return Annotation(precision, recall, f1, n_plus, tags, tag_hits, never_right)

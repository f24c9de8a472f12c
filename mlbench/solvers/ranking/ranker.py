"""Candidates' probabilities: a blend of the sources' scores, and trees that correct it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import marks_at, with_values
from mlbench.data.splits import Split
from mlbench.solvers.ranking.evidence import Evidence
from mlbench.solvers.ranking.pairs import CSR, over_row, ranks_in_row
from mlbench.solvers.stacking import Blend
from mlbench.solvers.threads import blocks, for_each
from mlbench.solvers.trees.boosting import as_forest, binned, boost_until_worse
from mlbench.solvers.trees.forest import Forest

_TREE_PARAMS = {
    "learning_rate": 0.07,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "feature_fraction": 0.6,
}
# A tree has a leaf for so many positives, within these bounds.
_POSITIVES_PER_LEAF = 400
_LEAVES = 6, 63
_MOST_TREES = 300
_PATIENCE = 15
# A negative is sure to be learnt from if the blend gives it this much. The less likely ones are
# sampled, at no less than this rate, and weighted to make up for it.
_HARD_NEGATIVE = 0.03
_LEAST_RATE = 0.15
# The trees need about so many true candidates that had no training row, to learn to find such.
_UNSEEN_POSITIVES = 200
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Ranker:
    """A blend of the sources' scores, and the trees that correct its log-odds, if there are any.

    The trees see `n_features` of each candidate.
    """

    blend: Blend
    trees: Forest | None
    n_features: int

    def probabilities(self, evidence: Evidence) -> CSR:
        """Return each candidate's probability, as rows × labels."""
        log_odds = _blended(self.blend, evidence)
        if self.trees is not None:
            features = _features(evidence, log_odds)
            if features.shape[1] != self.n_features:  # the trees' kernel checks nothing
                raise ValueError("the trees were fitted to other features")
            log_odds += self.trees.sums(features).ravel()
        return with_values(evidence.candidates, expit(log_odds))


def _blended(blend: Blend, evidence: Evidence) -> Array:
    return logit(blend.mean(blend.log_odds(evidence.scores)).clip(1e-12, 1 - 1e-12))


def _features(evidence: Evidence, log_odds: Array) -> Array:
    """Add to the evidence how each candidate stands among its row's (n_candidates × n_features)."""
    pairs = evidence.candidates
    best = over_row(np.maximum, log_odds, pairs)
    expected_labels = over_row(np.add, expit(log_odds), pairs)
    columns = [log_odds, best, log_odds - best, expected_labels, ranks_in_row(log_odds, pairs)]
    for scores in evidence.scores:
        columns.append(scores / over_row(np.maximum, abs(scores), pairs).clip(1e-30))
    return np.hstack([evidence.table, np.stack(columns, axis=1, dtype=np.float32)])


def cross_fit_ranker(
    evidence: Evidence, Y: CSR, splits: Sequence[Split], with_trees: bool, seed: int
) -> tuple[Ranker, CSR]:
    """Lower the logistic loss of the candidates of some held-out rows, whose labels are Y (m × L).

    A ranker is fitted to each split's training rows, and its other rows stop the boosting. Returns
    the mean of those rankers, and the probabilities that each gave its other rows, in turn.
    """

    n_features = _features(evidence.take(slice(0)), np.zeros(0)).shape[1]

    def blend_of(rows: Array) -> Ranker:
        return Ranker(_fit_blend(evidence.take(rows), Y[rows]), None, n_features)

    def fit_fold(split: Split) -> tuple[Ranker, CSR]:
        train, test = split
        ranker = blend_of(train)
        if with_trees:
            ranker = replace(ranker, trees=_fit_trees(ranker.blend, evidence, Y, split, seed))
        return ranker, ranker.probabilities(evidence.take(test))

    if not splits:
        return blend_of(np.arange(Y.shape[0])), Y[:0].astype(float)
    rankers, probabilities = zip(*for_each(fit_fold, splits), strict=True)
    held_out = sparse.vstack(probabilities, "csr")
    if len(rankers) == 1:
        return rankers[0], held_out

    trees = None
    if forests := [ranker.trees for ranker in rankers if ranker.trees is not None]:
        trees = Forest.joined(forests)
        trees = replace(trees, frequencies=trees.frequencies / len(rankers))
    return replace(blend_of(np.arange(Y.shape[0])), trees=trees), held_out


def _fit_blend(evidence: Evidence, Y: CSR) -> Blend:
    if not evidence.candidates.nnz:  # one negative stands in for them
        return Blend.fit(np.zeros(1, bool), [np.zeros(1)] * evidence.n_sources)
    return Blend.fit(marks_at(Y, evidence.candidates), evidence.scores)


def _fit_trees(blend: Blend, evidence: Evidence, Y: CSR, split: Split, seed: int) -> Forest | None:
    random = np.random.default_rng(seed)
    forgotten = _labels_to_forget(evidence, Y, random)
    (features, truth, log_odds, weights), test = (
        _examples(blend, evidence, Y, rows, forgotten, random) for rows in split
    )
    test_features, test_truth, test_log_odds, test_weights = test
    if not truth.any() or not test_truth.any():
        return None

    data = binned(features).set_init_score(log_odds).set_weight(weights)
    held_out = binned(test_features, data).set_init_score(test_log_odds).set_weight(test_weights)
    n_leaves = int(np.clip(truth.sum() // _POSITIVES_PER_LEAF, *_LEAVES))
    params = _TREE_PARAMS | {"num_leaves": n_leaves}
    booster, n_trees = boost_until_worse(
        data, truth, held_out, test_truth, params, _MOST_TREES, _PATIENCE
    )
    return as_forest(booster, n_trees, column=0, n_columns=1)


def _labels_to_forget(evidence: Evidence, Y: CSR, random: np.random.Generator) -> Array:
    """Mark the rare labels that also stand in for labels with no training row, if those are few.

    Without them, the trees would learn that a label with no row is never true.
    """
    pairs, L = evidence.candidates, Y.shape[1]
    is_found_by_text = marks_at(Y, pairs) & pairs.data
    n_lacking = _UNSEEN_POSITIVES - np.count_nonzero(is_found_by_text & evidence.is_unseen)
    is_forgotten = np.zeros(L, bool)
    if n_lacking > 0 and is_found_by_text.any():
        counts = np.zeros(L)
        counts[pairs.indices] = evidence.table[:, -1]
        seen = random.permutation(np.flatnonzero(counts))
        rarest = seen[np.argsort(counts[seen], kind="stable")][: (len(seen) + 1) // 2]
        n_found = np.bincount(pairs.indices[is_found_by_text], minlength=L)[rarest]
        is_forgotten[rarest[np.cumsum(n_found) - n_found < n_lacking]] = True
    return is_forgotten


def _examples(
    blend: Blend,
    evidence: Evidence,
    Y: CSR,
    rows: Array,
    is_forgotten: Array,
    random: np.random.Generator,
) -> list[Array]:
    """Return a sample of these rows' candidates: their features, truth, log-odds and weights."""

    def sample(part: Evidence, labels: CSR, is_eligible: Array | bool) -> tuple[Array, ...]:
        log_odds, truth = _blended(blend, part), marks_at(labels, part.candidates)
        rates = np.where(truth, 1, (expit(log_odds) / _HARD_NEGATIVE).clip(_LEAST_RATE, 1))
        kept = is_eligible & (random.random(len(rates)) < rates)
        return _features(part, log_odds)[kept], truth[kept], log_odds[kept], 1 / rates[kept]

    samples = []
    for block in blocks(len(rows), _BLOCK_ROWS):
        part, labels = evidence.take(rows[block]), Y[rows[block]]
        samples.append(sample(part, labels, True))
        if is_forgotten.any():
            part = part.forgetting(is_forgotten)
            samples.append(sample(part, labels, is_forgotten[part.candidates.indices]))
    return [np.concatenate(arrays) for arrays in zip(*samples, strict=True)]

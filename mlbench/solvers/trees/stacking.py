"""A stack's second model: boosted trees that correct the blend of each row's likeliest labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from mlbench._utils.arrays import Array
from mlbench.data.splits import Split
from mlbench.solvers.blend import Blend, pooled_precision
from mlbench.solvers.threads import for_each
from mlbench.solvers.trees.boosting import as_forest, binned, boost
from mlbench.solvers.trees.forest import Forest

_TREES = {"num_leaves": 15, "learning_rate": 0.1, "min_data_in_leaf": 100, "lambda_l2": 10}
_FEWEST_CANDIDATES = 20
# The features of a pair, beside one for each member.
N_SHARED_FEATURES = 7
# The trees must raise the average precision by this many over √positives, its error's order.
_MARGIN = 0.3


@dataclass(frozen=True)
class Pairs:
    """The blend (n × L), and each row's K best `labels` with their log-odds and features."""

    blend: Array
    labels: Array
    log_odds: Array
    features: Array

    def probabilities(self, trees: Forest | None) -> Array:
        """Correct those pairs. All the others keep the blend's probability."""
        found = self.blend.copy()
        if trees is not None:
            corrections = trees.sums(self.features).reshape(self.labels.shape)
            np.put_along_axis(found, self.labels, expit(self.log_odds + corrections), axis=1)
        return found


@dataclass(frozen=True)
class Combiner:
    """A blend, the labels' frequencies, and the trees, unless the blend stands alone."""

    blend: Blend
    frequencies: Array
    trees: Forest | None = None

    def pairs(self, scores: Sequence[Array]) -> Pairs:
        """Describe each row's likeliest labels: three times as many as a row has, or more."""
        members = self.blend.log_odds(scores)
        blend = self.blend.mean(members)
        count = max(_FEWEST_CANDIDATES, int(3 * self.frequencies.sum()))
        labels = np.argsort(-blend, axis=1, kind="stable")[:, :count].copy()
        own, total = np.take_along_axis(blend, labels, axis=1), blend.sum(axis=1, keepdims=True)
        odds = logit(own)
        shared = odds, odds[:, :1], odds - odds[:, :1], total, own / total
        dissent = (np.take_along_axis(each, labels, axis=1) - odds for each in members)
        columns = *shared, np.arange(labels.shape[1]), self.frequencies[labels], *dissent
        features = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
        return Pairs(blend, labels, odds, features.reshape(-1, len(columns)))

    def probabilities(self, scores: Sequence[Array]) -> Array:
        """Turn the members' scores (each n × L) into the stack's."""
        if self.trees is None:
            return self.blend.mean(self.blend.log_odds(scores))
        return self.pairs(scores).probabilities(self.trees)


def fit_combiners(Y: Array, scores: Sequence[Array], sizes: Sequence[int]) -> list[Combiner]:
    """Fit to out-of-fold scores, with each of these numbers of trees. Y is n × L and boolean.

    The trees lower the pairs' logistic loss, and set out from the blend's log-odds.
    """
    plain = Combiner(Blend.fit(Y, scores), Y.mean(axis=0))
    if not max(sizes):
        return [plain]
    pairs = plain.pairs(scores)
    data = binned(pairs.features).set_init_score(pairs.log_odds.ravel())
    booster = boost(data, np.take_along_axis(Y, pairs.labels, axis=1).ravel(), _TREES, max(sizes))
    return [
        replace(plain, trees=as_forest(booster, each, 0, 1)) if each else plain for each in sizes
    ]


def cross_fit(
    Y: Array, scores: Sequence[Array], splits: Sequence[Split], sizes: Sequence[int]
) -> tuple[int, Array, Array]:
    """Choose among rising numbers of trees, by combiners that have not seen the rows they score.

    Returns that number, the rows that were held out, and the probabilities that it gave them.
    """

    def fit(split: Split) -> tuple[Pairs, list[Combiner]]:
        train, test = split
        combiners = fit_combiners(Y[train], [each[train] for each in scores], sizes)
        return combiners[0].pairs([each[test] for each in scores]), combiners

    def held_out(at: int) -> Array:
        return np.vstack([pairs.probabilities(each[at].trees) for pairs, each in folds])

    folds, positions = for_each(fit, splits), np.concatenate([test for _, test in splits])
    truth = Y[positions]
    margin = _MARGIN / np.sqrt(max(truth.sum(), 1))
    merits = [
        pooled_precision(truth, held_out(at)) - margin * (size > 0) for at, size in enumerate(sizes)
    ]
    best = int(np.argmax(merits))
    return sizes[best], positions, held_out(best)

"""A stack's second model: a blend of its members' scores, and boosted trees that correct it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit, logit

from mlbench._utils.arrays import Array
from mlbench.data.splits import Split
from mlbench.solvers.calibration import apply_curve, fit_curve
from mlbench.solvers.threads import for_each
from mlbench.solvers.trees.boosting import as_forest, binned, boost
from mlbench.solvers.trees.forest import Forest

_TREE_PARAMS = {"num_leaves": 15, "learning_rate": 0.1, "min_data_in_leaf": 100, "lambda_l2": 10}
# The trees correct three times as many labels as a row has on average, but at least this many.
_FEWEST_CANDIDATES = 20
# A candidate has this many features, and one more for each member.
N_SHARED_FEATURES = 7
# This over √positives is the order of an average precision's error.
_MARGIN = 0.3
# The last blend is drawn towards the stack alone as a few cells would draw it.
_PULL = 1.0


def pooled_precision(Y: Array, scores: Array) -> float:
    """Return the average precision of one ranking of all the cells, or 0 if none is positive."""
    all_scores = np.sort(scores, axis=None)
    positive_scores = np.sort(scores[Y])
    if not len(positive_scores):
        return 0.0
    hits_at_or_above = len(positive_scores) - np.searchsorted(positive_scores, positive_scores)
    cells_at_or_above = len(all_scores) - np.searchsorted(all_scores, positive_scores)
    return float(np.mean(hits_at_or_above / cells_at_or_above))


def precision_margin(Y: Array) -> float:
    """Return the least difference in `pooled_precision` on these labels that counts as clear."""
    return float(_MARGIN / np.sqrt(max(Y.sum(), 1)))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of the members' scores, each first turned into a probability by its curve.

    The weights are not negative, and sum to 1.
    """

    curves: list[Array]
    weights: Array

    @classmethod
    def fit(cls, Y: Array, member_scores: Sequence[Array]) -> "Blend":
        """Minimise ‖Y − Σₘ wₘPₘ‖²_F, for the members' probabilities Pₘ (n × L)."""
        curves, errors = [], []
        for scores in member_scores:
            curves.append(fit_curve(Y, scores))
            errors.append(expit(apply_curve(curves[-1], scores)) - Y)
        # The weights sum to 1, so the objective is wᵀGw for this G.
        gram = np.array([[np.vdot(first, second) for second in errors] for first in errors])
        return cls(curves, _simplex_minimum(gram))

    def log_odds(self, member_scores: Sequence[Array]) -> list[Array]:
        """Put each member's scores through its curve."""
        pairs = zip(self.curves, member_scores, strict=True)
        return [apply_curve(curve, scores) for curve, scores in pairs]

    def mean(self, member_log_odds: Sequence[Array]) -> Array:
        """Return the weighted mean of the members' probabilities."""
        pairs = zip(self.weights, member_log_odds, strict=True)
        return np.asarray(sum(weight * expit(log_odds) for weight, log_odds in pairs))


def _simplex_minimum(gram: Array) -> Array:
    """Minimise wᵀGw over the simplex. The minimum of vᵀGv − 2Σv over v ≥ 0 is a multiple of w."""
    # With G = RRᵀ, that is the non-negative least squares of ‖Rᵀv − R⁻¹1‖².
    root = np.linalg.cholesky(gram / (gram.trace() or 1) + 1e-9 * np.eye(len(gram)))
    weights, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(gram))))
    return weights / weights.sum()


@dataclass(frozen=True)
class Candidates:
    """Each row's K likeliest labels by the blend.

    Attributes
    ----------
    blend : ndarray of shape (n, L)
        The blend's probabilities of all the labels.
    labels, log_odds : ndarray of shape (n, K)
        The candidates, likeliest first, and their log-odds by the blend.
    features : ndarray of shape (n·K, n_features)
        What the trees see of each candidate.
    """

    blend: Array
    labels: Array
    log_odds: Array
    features: Array

    def probabilities(self, trees: Forest | None) -> Array:
        """Correct the candidates by the trees. The other labels keep the blend's probability."""
        probabilities = self.blend.copy()
        if trees is not None:
            corrections = trees.sums(self.features).reshape(self.labels.shape)
            corrected = expit(self.log_odds + corrections)
            np.put_along_axis(probabilities, self.labels, corrected, axis=1)
        return probabilities


@dataclass(frozen=True)
class Combiner:
    """A blend, the labels' frequencies, and the trees, unless the blend stands alone."""

    blend: Blend
    frequencies: Array
    trees: Forest | None = None

    def candidates(self, member_scores: Sequence[Array]) -> Candidates:
        """Pick each row's likeliest labels, and describe them for the trees."""
        member_log_odds = self.blend.log_odds(member_scores)
        blend = self.blend.mean(member_log_odds)
        count = max(_FEWEST_CANDIDATES, int(3 * self.frequencies.sum()))
        labels = np.argsort(-blend, axis=1, kind="stable")[:, :count].copy()

        probabilities = np.take_along_axis(blend, labels, axis=1)
        log_odds = logit(probabilities)
        best_in_row = log_odds[:, :1]
        expected_labels = blend.sum(axis=1, keepdims=True)
        columns = [
            log_odds,
            best_in_row,
            log_odds - best_in_row,
            expected_labels,
            probabilities / expected_labels,
            np.arange(labels.shape[1]),  # the rank
            self.frequencies[labels],
        ]
        for of_member in member_log_odds:  # how far each member disagrees with the blend
            columns.append(np.take_along_axis(of_member, labels, axis=1) - log_odds)
        features = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
        return Candidates(blend, labels, log_odds, features.reshape(-1, len(columns)))

    def probabilities(self, member_scores: Sequence[Array]) -> Array:
        """Turn the members' scores (each n × L) into the stack's."""
        if self.trees is None:
            return self.blend.mean(self.blend.log_odds(member_scores))
        return self.candidates(member_scores).probabilities(self.trees)


def fit_combiners(
    Y: Array, member_scores: Sequence[Array], sizes: Sequence[int]
) -> Iterator[Combiner]:
    """Fit to the members' out-of-fold scores (each n × L), once for each rising number of trees.

    The trees lower the candidates' logistic loss, and set out from the blend's log-odds. They are
    grown only when the next combiner is asked for.
    """
    plain = Combiner(Blend.fit(Y, member_scores), Y.mean(axis=0))
    if not max(sizes):
        return iter([plain])
    candidates = plain.candidates(member_scores)
    data = binned(candidates.features).set_init_score(candidates.log_odds.ravel())
    is_true = np.take_along_axis(Y, candidates.labels, axis=1).ravel()
    booster = boost(data, is_true, _TREE_PARAMS, rounds=0)
    return _with_more_trees(plain, booster, sizes)


def _with_more_trees(plain: Combiner, booster: Any, sizes: Sequence[int]) -> Iterator[Combiner]:
    for last_size, size in pairwise([0, *sizes]):
        for _ in range(size - last_size):
            booster.update()
        trees = as_forest(booster, size, column=0, n_columns=1) if size else None
        yield replace(plain, trees=trees)


def cross_fit(
    Y: Array, member_scores: Sequence[Array], splits: Sequence[Split], sizes: Sequence[int]
) -> tuple[int, Array, Array]:
    """Choose among rising numbers of trees, by combiners that have not seen the rows they score.

    It stops once more trees do worse than fewer. Returns the best number, the rows that were held
    out, and the probabilities that it gave them.
    """

    def score_fold(split: Split) -> Iterator[Array]:
        """Yield the held-out rows' probabilities by each number of trees."""
        train, test = split
        candidates = None
        for combiner in fit_combiners(Y[train], [scores[train] for scores in member_scores], sizes):
            # The combiners share one blend, and so their candidates.
            if candidates is None:
                candidates = combiner.candidates([scores[test] for scores in member_scores])
            yield candidates.probabilities(combiner.trees)

    folds = [score_fold(split) for split in splits]
    positions = np.concatenate([test for _, test in splits])
    truth = Y[positions]
    margin = precision_margin(truth)
    best_merit = last_merit_of_trees = -np.inf
    for size in sizes:
        probabilities = np.vstack(for_each(next, folds))
        merit = pooled_precision(truth, probabilities) - (margin if size else 0)
        if merit > best_merit:
            best_merit, best_size, best_probabilities = merit, size, probabilities
        if merit < last_merit_of_trees:
            break
        if size:
            last_merit_of_trees = merit
    return best_size, positions, best_probabilities


def fit_last_blend(Y: Array, probabilities: Array, log_odds: Sequence[Array]) -> Array:
    """Weigh a stack's probabilities against further members' log-odds, all n × L.

    With the stack's own log-odds as z₀ and the members' as z₁ to zₘ, it minimises the logistic loss
    of Σⱼwⱼzⱼ + b over all the cells, with w ≥ 0. A weak pull towards the stack alone settles the
    weights where rows are few. Returns w, and then b.
    """
    Z = _last_blend_inputs(probabilities, log_odds).reshape(Y.size, len(log_odds) + 2)
    truth = Y.ravel()
    stack_alone = np.eye(Z.shape[1])[0]

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        z, offset = Z @ weights, weights - stack_alone
        loss = np.logaddexp(0, z).sum() - z[truth].sum() + _PULL * offset @ offset / 2
        return loss, Z.T @ (expit(z) - truth) + _PULL * offset

    bounds = [*[(0, None)] * (Z.shape[1] - 1), (None, None)]
    return minimize(loss_and_gradient, stack_alone, jac=True, method="L-BFGS-B", bounds=bounds).x


def apply_last_blend(weights: Array, probabilities: Array, log_odds: Sequence[Array]) -> Array:
    """Return the probabilities, n × L, of the blend that `fit_last_blend` gave."""
    return expit(_last_blend_inputs(probabilities, log_odds) @ weights)


def _last_blend_inputs(probabilities: Array, log_odds: Sequence[Array]) -> Array:
    own_log_odds = logit(probabilities.clip(1e-9, 1 - 1e-9))
    return np.stack([own_log_odds, *log_odds, np.ones(probabilities.shape)], axis=-1)

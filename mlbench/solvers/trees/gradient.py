"""Gradient-boosted trees for one target of 0 and 1, grown by LightGBM's rules.

All the labels and candidates of a fit share one binning, and a tree costs little beyond one pass
over the stored features.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.linear.features import Centred
from mlbench.solvers.trees.boosting import BINS, best_round
from mlbench.solvers.trees.forest import Forest
from mlbench.solvers.trees.stumps import Stumps


@dataclass(frozen=True)
class TreeSettings:
    """How trees are grown. `seed` draws the share `max_features` of the features for each."""

    num_leaves: int
    learning_rate: float
    min_leaf: int
    max_features: float
    ridge: float
    seed: int


def boosting_stumps(X: Matrix) -> Stumps:
    """Cut features in single precision, as a `Forest` reads them. A rare one gets few cuts."""
    return Stumps.of(X.astype(np.float32), BINS, few=0)


def most_correlated(X: Matrix, Y: Array, count: int) -> list[Array]:
    """For each column of Y (n × L), list in order the columns of X (n × d) that it follows most.

    Those are the `count` whose correlation with it is furthest from 0.
    """
    data = Centred(X, Y)
    variances = data.variances()
    variances = np.where(variances > 0, variances, np.inf)
    kept = []
    for y in Y.T:
        covariances = np.asarray(data.X[y].sum(axis=0)).ravel() - y.sum() * data.offset
        squares = covariances**2 / variances
        contenders = np.flatnonzero(squares >= np.partition(squares, -count)[-count])
        kept.append(np.sort(contenders[np.argsort(-squares[contenders], kind="stable")[:count]]))
    return kept


@dataclass(frozen=True)
class Binned:
    """Stumps, laid out for histograms. Slot j of `slots` is the stump `by_slot[j]`."""

    stumps: Stumps
    by_slot: Array
    slots: Any

    @classmethod
    def of(cls, stumps: Stumps) -> "Binned":
        """Order the stumps by depth, and within a depth from the side that has the most."""
        from mlbench.solvers.compiled.histograms import Slots

        depths, bins = stumps.depths, stumps.bins
        outermost = np.arange(len(depths)) - depths
        side_sizes = np.bincount(outermost)[outermost]
        by_slot = np.lexsort((-side_sizes, depths))
        by_row = bins[by_slot].T.tocsr()
        spans = np.c_[bins.indptr[outermost], bins.indptr[1:]][by_slot]
        slots = Slots(
            starts=by_row.indptr.astype(np.int64),
            members=by_row.indices.astype(np.uint32),
            ones=np.ones(np.diff(by_row.indptr).max()),
            depth_starts=np.r_[0, np.cumsum(np.bincount(depths))],
            spans=spans.astype(np.int64, order="C"),
            fired=bins.indices.astype(np.uint32),
        )
        return cls(stumps, by_slot, slots)

    @cached_property
    def owners(self) -> Array:
        """Each slot's feature, numbered among those that have a stump."""
        return np.unique(self.stumps.features[self.by_slot], return_inverse=True)[1]


class TreeBooster:
    """Lowers Σᵢ log(1 + exp(∓f(xᵢ))) over the first `n_learnt` rows, for y (n) true and false.

    f starts at those rows' log-odds. With G and H the sums of a leaf's gradients and curvatures,
    a split takes the greatest rise in Σ G²/(H + ridge), and a leaf adds −rate·G/(H + ridge) to f.
    """

    def __init__(self, data: Binned, y: Array, n_learnt: int, settings: TreeSettings) -> None:
        self._data, self._y, self._settings = data, np.ascontiguousarray(y), settings
        positives = np.count_nonzero(y[:n_learnt])
        self._start_odds = positives / (n_learnt - positives)
        self._wrong_odds = np.where(y, 1 / self._start_odds, self._start_odds)
        self._scratch = (
            np.empty((min(settings.num_leaves, n_learnt), len(data.by_slot), 2)),
            np.empty((n_learnt, 2)),
            np.empty(len(y), np.int16),
            np.empty(len(y) + 1, np.uint32),
        )
        self._is_allowed = np.ones(len(data.by_slot), bool)
        self._random = np.random.default_rng(settings.seed)
        self._trees: list[tuple[Array, Array, Array]] = []

    def add_trees(self, count: int) -> None:
        """Boost for so many rounds."""
        from mlbench.solvers.compiled.histograms import add_tree

        settings, slots = self._settings, self._data.slots
        rules = int(settings.min_leaf), float(settings.ridge), float(settings.learning_rate)
        for _ in range(count):
            is_allowed = self._draw_slots() if settings.max_features < 1 else self._is_allowed
            tree = add_tree(slots, self._y, self._wrong_odds, is_allowed, rules, self._scratch)
            self._trees.append(tree)

    def add_until_worse(self, held_out: slice, rounds: int, patience: int) -> int:
        """Boost until some rows' loss stops falling, and return the round at which it was least."""

        def next_loss() -> float:
            self.add_trees(1)
            return np.log1p(self._wrong_odds[held_out]).sum()

        return best_round(next_loss, rounds, patience)

    def forest(self, rounds: int, column: int, n_columns: int) -> Forest:
        """Return the first trees, so that their sum is one of the forest's `n_columns`."""
        trees, stumps = self._trees[:rounds], self._data.stumps
        children, slots, values = map(np.concatenate, zip(*trees, strict=True))
        nodes = np.array([len(tree[1]) for tree in trees])
        values[: nodes[0]] += np.log(self._start_odds)

        is_split = slots >= 0
        chosen = self._data.by_slot[slots[is_split]]
        features, thresholds = np.zeros(len(slots), np.int32), np.zeros(len(slots))
        features[is_split] = stumps.features[chosen]
        thresholds[is_split] = stumps.signs[chosen] * stumps.thresholds[chosen]
        # A negative stump fires below its threshold, where a forest takes the first child.
        children = np.where(thresholds[:, None] < 0, children[:, ::-1], children)
        return Forest.of_one_column(
            (children, features, thresholds), values[~is_split], nodes, column, n_columns
        )

    def _draw_slots(self) -> Array:
        """Mark the slots of a random share of the features."""
        owners = self._data.owners
        d = owners.max(initial=0) + 1
        is_drawn = self._random.permutation(d) < max(1, round(self._settings.max_features * d))
        return is_drawn[owners]

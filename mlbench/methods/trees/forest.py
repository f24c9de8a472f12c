"""Forests of multi-label trees: random forests, and extremely randomised trees."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, SHARE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.solvers.trees.forest import Forest, bootstrap, grow_forest

# A row is out of the bag in 37% of the trees. With fewer trees, those are too few to judge by.
FEWEST_FOR_OUT_OF_BAG = 50
# An extra tree is fully grown, which takes about 50 bytes for each of its rows.
MAX_TREE_ROWS = 200_000_000


class TreeEnsemble(ProbabilityClassifier):
    """The base class of methods whose fitted model is a `Forest`."""

    _forest: Forest
    unsaved_attributes = ("_forest",)

    def check_size(self, rows: TrainingRows) -> None:
        if max(rows.X.max(), -rows.X.min()) > float(np.finfo(np.float32).max):
            raise InputError(
                "The method reads single precision, which a feature exceeds. Scale it."
            )

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"trees": dict(vars(self._forest))}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state({name: value for name, value in state.items() if name != "trees"})
        self._forest = Forest.restored(state["trees"], self.n_features_in_)


class RandomForest(TreeEnsemble):
    """One forest for all the labels. A score is the label's mean frequency in the row's leaves.

    The trees split as `RandomForestRegressor`'s do on labels of 0 and 1, for which its criterion is
    the Gini index. Their time and memory follow the positive labels, and not all the labels.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float below 1 is that share of the rows.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many features each split chooses among. A float up to 1.0 is that share of them, and
        None is all of them.
    bootstrap : bool, default=True
        Whether each tree is grown on a bootstrap sample, and not on all the rows.
    random_state : int, RandomState or None, default=0
        Seeds the samples of rows and of features.

    Attributes
    ----------
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import RandomForest
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = RandomForest(n_estimators=20, max_features=1.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {
        "n_estimators": COUNT,
        "min_samples_leaf": COUNT | SHARE,
        "max_features": COUNT
        | Constraint.number(above=0, at_most=1)
        | Constraint.one_of("sqrt", "log2", None),
        "bootstrap": Constraint.one_of(True, False),
    }
    search_space: ClassVar = {"min_samples_leaf": SearchRange.of(27, 9, 3, 1, open_ends=(0,))}
    optional_search_space: ClassVar = {
        "max_features": SearchRange.of("sqrt", 0.1, 0.3, ordered=False)
    }
    _has_random_cuts = False

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "sqrt",
        bootstrap: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.random_state = random_state

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._grow(rows, self.n_estimators, draws=len(rows.labels))

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        has_enough = self.bootstrap and self.n_estimators >= FEWEST_FOR_OUT_OF_BAG
        return "out-of-bag" if has_enough else None

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        n = len(rows.labels)
        draws, n_trees = n, self.n_estimators
        if draft:
            # Judged by fewer trees than it will have, a forest would seem to need larger leaves.
            # On half the draws, a row is out of the bag in 1/√e of the trees, so √e times as many
            # leave it with the full number.
            draws, n_trees = math.ceil(n / 2), round(n_trees * math.exp(0.5))
        seeds = self._grow(rows, n_trees, draws)
        unseen = np.array([bootstrap(n, draws, seed) == 0 for seed in seeds])
        votes = unseen.sum(axis=0)
        positions = np.flatnonzero(votes)
        scores = self._forest.sums(rows.X, unseen)[positions]
        scores /= votes[positions, None]
        return positions, scores

    def compute_scores(self, X: Matrix) -> Array:
        return self._forest.sums(X) / len(self._forest.nodes)

    def _grow(self, rows: TrainingRows, n_trees: int, draws: int) -> Array:
        """Grow the trees, each on so many draws if they are bootstrapped. Return their seeds."""
        if isinstance(self.min_samples_leaf, Integral):
            min_leaf = int(self.min_samples_leaf)
        else:
            min_leaf = math.ceil(self.min_samples_leaf * draws)
        tries = _features_per_split(self.max_features, rows.X.shape[1])
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=n_trees)
        sample_size = draws if self.bootstrap else None
        self._forest = grow_forest(
            rows.X, rows.labels.present, seeds, sample_size, min_leaf, tries, self._has_random_cuts
        )
        return seeds


class ExtraTrees(RandomForest):
    """A forest whose cuts are drawn at random (Geurts, Ernst and Wehenkel, 2006).

    Each of a split's features offers one cut, uniform between its least and greatest value in the
    node, and the best by the Gini index over all the labels is kept. A score is the label's mean
    frequency in the row's leaves.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float below 1 is that share of the rows.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many features each split chooses among. A float up to 1.0 is that share of them, and
        None is all of them.
    bootstrap : bool, default=False
        Whether each tree is grown on a bootstrap sample, and not on all the rows.
    random_state : int, RandomState or None, default=0
        Seeds the features and their cuts.

    Attributes
    ----------
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import ExtraTrees
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> ExtraTrees(n_estimators=20).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    _has_random_cuts = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "sqrt",
        bootstrap: bool = False,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(
            n_estimators,
            min_samples_leaf=min_samples_leaf,
            max_features=max_features,
            bootstrap=bootstrap,
            random_state=random_state,
        )

    def check_size(self, rows: TrainingRows) -> None:
        super().check_size(rows)
        self.check_limit(len(rows.labels) * self.n_estimators, MAX_TREE_ROWS, "Rows × trees")


def _features_per_split(max_features: Any, d: int) -> int:
    """Read `max_features` as scikit-learn does."""
    if isinstance(max_features, Integral):
        return int(max_features)
    by_name = {"sqrt": math.sqrt(d), "log2": math.log2(d), None: d}
    count = by_name[max_features] if max_features in by_name else max_features * d
    return max(1, int(count))

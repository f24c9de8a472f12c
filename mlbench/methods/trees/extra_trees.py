"""Extremely randomised trees."""

from mlbench.estimator.constraints import Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.trees.forest import RandomForest

# A tree that is fully grown takes about 50 bytes for each of its rows.
MAX_TREE_ROWS = 200_000_000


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
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import ExtraTrees
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> ExtraTrees(n_estimators=20).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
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

"""A multilayer perceptron with one hidden layer."""

import math
from typing import ClassVar

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import LogOddsClassifier
from mlbench.estimator.constraints import COUNT, NONE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, mean_square_length
from mlbench.solvers.network import Network, Settings, network_scores

# A weight takes 4 bytes, or 12 with Adam's moments, in each of a search's folds and drafts.
MAX_NETWORK_WEIGHTS = 64_000_000
_DROPOUT = Constraint.number(at_least=0, below=1)


class MLP(LogOddsClassifier):
    """A network with one hidden layer of rectified units, as in Nam et al. (2014).

    Training lowers the cross-entropy of a logistic output for each label, with dropout. The first
    layer's weights move by AdaGrad, with one rate for each feature, and the others by Adam. The
    scores are log-odds.

    Parameters
    ----------
    n_hidden : int, default=512
        The number of hidden units.
    epochs : int, default=32
        The number of passes over the rows. Tuning it is what stops the training early.
    dropout : float, default=0.75
        The share of the hidden units that is left out for each row.
    input_dropout : float, default=0.2
        The same for the features.
    learning_rate : float, default=0.003
        Adam's step. AdaGrad's rate is 32 times as much.
    batch_size : int or None, default=None
        The rows in a step. None means an eighth of all the rows, but at most 128.
    random_state : int, RandomState or None, default=0
        Seeds the first weights, the order of the rows, and dropout.

    Attributes
    ----------
    coefs_ : list of ndarray
        The weights of both layers, n_features × n_hidden and n_hidden × n_labels.
    intercepts_ : list of ndarray
        The intercepts of both layers.
    n_iter_ : int
        The number of epochs.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLP
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> MLP(input_dropout=0).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {
        "n_hidden": COUNT,
        "epochs": COUNT,
        "dropout": _DROPOUT,
        "input_dropout": _DROPOUT,
        "learning_rate": Constraint.number(above=0, at_most=1),
        "batch_size": COUNT | NONE,
    }
    search_space: ClassVar = {
        "dropout": SearchRange.of(0.9, 0.75, 0.5, 0.25, start=1),
        "epochs": SearchRange.of(
            1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, open_ends=(-1,), cumulative=True
        ),
    }
    optional_search_space: ClassVar = {
        "n_hidden": SearchRange.of(64, 128, 256, 512, 1024, open_ends=(-1,), start=3),
        "input_dropout": SearchRange.of(0.5, 0.2, 0.0, start=1),
        "learning_rate": SearchRange.of(0.0003, 0.001, 0.003, 0.01, start=2),
    }

    def __init__(
        self,
        n_hidden: int = 512,
        *,
        epochs: int = 32,
        dropout: float = 0.75,
        input_dropout: float = 0.2,
        learning_rate: float = 0.003,
        batch_size: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.epochs = epochs
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        weights = (rows.X.shape[1] + rows.labels.shape[1]) * self.n_hidden
        self.check_limit(weights, MAX_NETWORK_WEIGHTS, "(Features + labels) × hidden units")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        settings = Settings(
            n_hidden=self.n_hidden,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size or min(128, math.ceil(len(rows.labels) / 8)),
            seed=self.draw_seed(),
        )
        # A draft goes on from one that had fewer epochs, and ends exactly as a fresh fit would.
        network = rows.get_warm_start(Network, settings) if draft else None
        if network is None or network.epochs > self.epochs:
            network = Network(rows.X, rows.Y, math.sqrt(mean_square_length(rows)), settings)
        rows.set_warm_start(Network, settings, network if draft else None)
        A, a, B, b = network.weights_after(self.epochs)
        self.coefs_ = [A, B]
        self.intercepts_ = [a, b]
        self.n_iter_ = self.epochs

    def compute_scores(self, X: Matrix) -> Array:
        (A, B), (a, b) = self.coefs_, self.intercepts_
        return network_scores(X, A, a, B, b)

"""GLOCAL: latent labels, with label correlations learnt for all the rows and for groups of them."""

from typing import ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix, known_shares
from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods import problems
from mlbench.methods.linear.base import MAX_ITERATIVE_WEIGHTS
from mlbench.solvers.linear.features import MAX_GRAM_SIZE
from mlbench.solvers.linear.glocal import Glocal, Targets, Weights
from mlbench.solvers.neighbours import k_means, nearest_centre
from mlbench.solvers.products import linear_scores

_MOST_TUNED_COMPONENTS = 256


def _ranks(_: object, rows: TrainingRows) -> list[int]:
    most = min(rows.labels.shape[1], _MOST_TUNED_COMPONENTS)
    return sorted({max(1, most // divisor) for divisor in (8, 4, 2, 1)})


class GLOCAL(TakesMask):
    """Multi-label learning with global and local label correlation (Zhu, Kwok and Zhou, 2018).

    The labels, as ±1, are factored into latent labels V and a map U, and W predicts V from the
    features. The scores XWUᵀ are kept smooth on a label manifold that is learnt for each group of
    rows. `solvers.linear.glocal` gives the objective. `fit` takes a mask of the known labels.

    Parameters
    ----------
    n_components : int, default=20
        The number of latent labels, which is at most that of the labels.
    C : float, default=1.0
        The weight λ₂ of the squared norms of U, V and W.
    correlation : float, default=0.001
        The weight of the manifolds' terms, λ₃ + λ₄.
    local_share : float, default=0.5
        The share of that weight which goes to the local terms.
    coupling : float, default=1.0
        The weight λ of ‖V − XW‖².
    n_groups : int, default=8
        The number of groups into which k-means parts the rows.
    rounds : int, default=8
        How often each part is updated in turn.
    random_state : int, RandomState or None, default=0
        Seeds k-means and the first manifolds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        UWᵀ.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which give the mean row each label's mean.
    history_ : list of float
        The objective after each round.
    objective_ : float
        The objective after the last round.
    n_iter_ : int
        The number of rounds.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import GLOCAL
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> GLOCAL(C=0.1).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {
        "n_components": COUNT,
        "C": POSITIVE,
        "correlation": NON_NEGATIVE,
        "local_share": Constraint.number(at_least=0, at_most=1),
        "coupling": POSITIVE,
        "n_groups": COUNT,
        "rounds": COUNT,
    }
    search_space: ClassVar = {
        "correlation": SearchRange.of(0.1, 0.01, 0.001, open_ends=(0,), start=2),
        "n_components": SearchRange(
            "1/8, 1/4, 1/2 and all of the labels, or of 256", _ranks, start=3
        ),
        "C": SearchRange(
            "9 values, 100 to 0.01 times a row's squared length",
            lambda _, rows: geometric(100 * mean_square_length(rows), 1e-4, 9),
            open_ends=(0, -1),
            start=4,
        ),
    }
    optional_search_space: ClassVar = {
        "local_share": SearchRange.of(0.0, 0.5, 1.0, ordered=False),
        "coupling": SearchRange.of(0.1, 1.0, 10.0, start=1),
        "n_groups": SearchRange.of(1, 2, 4, 8, 16, start=3),
    }

    def __init__(
        self,
        n_components: int = 20,
        C: float = 1.0,
        *,
        correlation: float = 0.001,
        local_share: float = 0.5,
        coupling: float = 1.0,
        n_groups: int = 8,
        rounds: int = 8,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.C = C
        self.correlation = correlation
        self.local_share = local_share
        self.coupling = coupling
        self.n_groups = n_groups
        self.rounds = rounds
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        d, L = rows.X.shape[1], rows.labels.shape[1]
        self.check_limit(L, MAX_GRAM_SIZE, "The number of labels")
        self.check_limit(d * L, MAX_ITERATIVE_WEIGHTS, "Features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        features = problems.features(rows, problems.DEFAULT_TOL)
        seed = self.draw_seed()
        Y, means, axes = rows.cached(_centred_labels, features.dtype)
        groups = rows.cached(_groups, self.n_groups, seed)
        local = float(self.correlation * self.local_share)
        weights = Weights(
            coupling=float(self.coupling),
            ridge=float(self.C),
            whole=float(self.correlation) - local,
            local=local,
        )
        first_U = axes[:, : self.n_components].copy()
        fit = Glocal(features, Y, rows.mask, groups, weights, first_U, seed)
        self.history_ = fit.alternate(self.rounds)
        self.objective_ = self.history_[-1]
        self.n_iter_ = self.rounds
        W, self.intercept_ = features.weights(np.r_[fit.W @ fit.U.T, means[None]])
        self.coef_ = W.T

    def compute_scores(self, X: Matrix) -> Array:
        return linear_scores(X, self.coef_) + self.intercept_


def _centred_labels(rows: TrainingRows, dtype: type) -> tuple[Targets, Array, Array]:
    """Return the known labels as ±1 less their means, those means, and a first U of full rank."""
    means = 2 * known_shares(rows.Y, rows.mask) - 1
    Y = Targets(rows.Y, rows.mask, means, dtype)
    # U and V each take the square root of Y's singular values.
    values, vectors = np.linalg.eigh(Y.gram)
    return Y, means, (vectors * np.maximum(values, 0) ** 0.25)[:, ::-1].astype(dtype)


def _groups(rows: TrainingRows, count: int, seed: int) -> list[Array]:
    centres = k_means(rows.X, np.arange(len(rows.labels)), count, np.random.RandomState(seed))
    clusters = nearest_centre(rows.X, centres)
    return [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]

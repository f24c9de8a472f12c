"""ADML: a pair of dictionaries and an SVM for each label."""

from typing import ClassVar, NamedTuple

import numpy as np

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods import problems
from mlbench.solvers.adml import RidgeSystem, Weights, first_atoms, solve_adml
from mlbench.solvers.linear.features import MAX_GRAM_SIZE
from mlbench.solvers.losses import CERTAIN
from mlbench.solvers.products import gram, times

MAX_DICTIONARY_ENTRIES = 50_000_000

_POWER = Constraint.number(at_least=0, at_most=1)
_EPSILONS = SearchRange(
    "15 values, 10000 to 0.001 times a row's squared length",
    lambda _, rows: geometric(1e4 * mean_square_length(rows), 1e-7, 15),
    open_ends=(0, -1),
    start=6,
)
_HINGE_WEIGHTS = SearchRange(
    "6 values, 0.001 to 100", lambda *_: geometric(0.001, 1e5, 6), open_ends=(0, -1), start=2
)


class ADML(MultiLabelClassifier):
    """Analysis discriminative dictionary learning for multi-label classification.

    Each label has a dictionary D that rebuilds its positive rows from sparse codes S, an analysis
    dictionary P that gives those codes for positives and zero for the rest, and an SVM (M, δ) on
    P's output. The score is MPx + δ. `solvers.adml.solve_adml` gives the objective, which is
    partly reconstructed: docs/methods.md says which parts are the paper's.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the hinge loss.
    epsilon : float, default=1.0
        The ridge on P.
    tau : float, default=1.0
        The weight of P's errors in the codes.
    alpha : float, default=0.1
        The weight of the incoherence with the other labels' codes.
    sparsity : float, default=0.01
        The weight λ of the codes' 2,1-norm.
    label_weight : float, default=0.0
        Gives each label its own C: that of a label with n₊ rows is C·(n/2n₊) to this power.
    positive_weight : float, default=0.0
        A positive row's hinge loss is weighted by n₋/n₊ to this power. At 1 the classes balance.
    calibrate : bool, default=False
        Whether each label's scores are put through their least-squares line to its ±1 training
        labels. That makes them comparable across labels.
    n_atoms : int, default=8
        The size of each dictionary.
    rounds : int, default=4
        How often S, D, P and the SVM are updated in turn.
    tol : float, default=0.01
        The relative duality gap at which P's subproblem stops.
    random_state : int, RandomState or None, default=0
        Seeds the search for the first atoms.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        MP, times the line's slope if the scores are calibrated.
    intercept_ : ndarray of shape (n_labels,)
        δ, or what the line makes of it.
    dictionaries_, analysis_dictionaries_ : ndarray of shape (n_labels, n_atoms, n_features)
        D and P. A model file leaves them out.
    svm_coef_ : ndarray of shape (n_labels, n_atoms)
        M.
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
    >>> from mlbench import ADML
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = ADML(C=10.0, n_atoms=2).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {
        "C": POSITIVE,
        "epsilon": POSITIVE,
        "tau": POSITIVE,
        "alpha": NON_NEGATIVE,
        "sparsity": NON_NEGATIVE,
        "label_weight": _POWER,
        "positive_weight": _POWER,
        "calibrate": Constraint.one_of(True, False),
        "n_atoms": COUNT,
        "rounds": COUNT,
        "tol": POSITIVE,
    }
    # τ acts mostly through C/τ, so tuning C covers it.
    search_space: ClassVar = {
        "calibrate": SearchRange.of(False, True, start=1, ordered=False),
        "label_weight": SearchRange.of(0.0, 1.0, ordered=False),
        "positive_weight": SearchRange.of(0.0, 0.5, start=1, ordered=False),
        "epsilon": _EPSILONS,
        "C": _HINGE_WEIGHTS,
    }
    optional_search_space: ClassVar = {
        "tau": SearchRange.of(100.0, 10.0, 1.0, 0.1, 0.01, start=2),
        "n_atoms": SearchRange.of(1, 2, 4, 8, 16, 32, open_ends=(-1,), start=3),
        "alpha": SearchRange.of(10.0, 1.0, 0.1, 0.01, 0.0, start=2),
        "sparsity": SearchRange.of(1.0, 0.1, 0.01, 0.0, start=2),
    }
    unsaved_attributes = ("dictionaries_", "analysis_dictionaries_")

    def __init__(
        self,
        C: float = 1.0,
        epsilon: float = 1.0,
        *,
        tau: float = 1.0,
        alpha: float = 0.1,
        sparsity: float = 0.01,
        label_weight: float = 0.0,
        positive_weight: float = 0.0,
        calibrate: bool = False,
        n_atoms: int = 8,
        rounds: int = 4,
        tol: float = 0.01,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.tau = tau
        self.alpha = alpha
        self.sparsity = sparsity
        self.label_weight = label_weight
        self.positive_weight = positive_weight
        self.calibrate = calibrate
        self.n_atoms = n_atoms
        self.rounds = rounds
        self.tol = tol
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        self.check_limit(
            min(rows.X.shape), MAX_GRAM_SIZE, "The lesser of the rows and the features"
        )
        entries = rows.labels.shape[1] * self.n_atoms * rows.X.shape[1]
        self.check_limit(entries, MAX_DICTIONARY_ENTRIES, "Labels × atoms × features")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        n, d = rows.X.shape
        L = rows.labels.shape[1]
        dtype = problems.precision(rows, self.tol / 1e4)
        # A label that cannot be learnt keeps these: a constant score, and no atoms.
        self.intercept_ = np.where(2 * rows.Y.sum(axis=0) > n, CERTAIN, -CERTAIN)
        self.coef_ = np.zeros((L, d))
        self.svm_coef_ = np.zeros((L, self.n_atoms))
        self.history_ = [0.0]
        if not draft:
            self.dictionaries_ = np.zeros((L, self.n_atoms, d), dtype)
            self.analysis_dictionaries_ = np.zeros((L, self.n_atoms, d), dtype)

        learnable = _learnable(rows)
        if learnable.any():
            self._fit_labels(rows, learnable, dtype, draft)
        self.objective_ = self.history_[-1]
        self.n_iter_ = self.rounds

    def _fit_labels(self, rows: TrainingRows, labels: Array, dtype: type, draft: bool) -> None:
        """Fill in the attributes of the labels that are marked."""
        space = rows.cached(_row_space, dtype)
        system = rows.cached(_ridge_system, dtype, self.epsilon)
        atoms = rows.cached(_first_atoms, dtype, self.n_atoms, self.draw_seed())
        Y = rows.Y[:, labels]
        weights = Weights(
            self.alpha, self.tau, self.sparsity, self.C, self.label_weight, self.positive_weight
        )
        fit = solve_adml(system, Y, atoms, weights, self.rounds, self.tol)

        self.history_ = fit.history
        self.svm_coef_[labels] = fit.M
        self.coef_[labels] = space.to_features(fit.M[:, None] @ fit.P, rows.X)[:, 0]
        self.intercept_[labels] = fit.delta
        if not draft:
            self.dictionaries_[labels] = space.to_features(fit.D, rows.X)
            self.analysis_dictionaries_[labels] = space.to_features(fit.P, rows.X)
        if self.calibrate:
            lines = _least_squares_lines(rows.X, Y, self.coef_[labels])
            self.coef_[labels], self.intercept_[labels] = lines

    def compute_scores(self, X: Matrix) -> Array:
        return X @ self.coef_.T + self.intercept_


def _least_squares_lines(X: Matrix, Y: Array, coef: Array) -> tuple[Array, Array]:
    """Minimise ‖2y − 1 − a·Xw − b‖² for each label and its row w of `coef`; return aw and b."""
    scores = times(X, coef.T)
    means = scores.mean(axis=0)
    scores -= means
    squares = np.einsum("il,il->l", scores, scores)
    # Scores that differ only by rounding say nothing.
    squares[squares <= 1e-20 * len(Y) * np.square(means)] = np.inf
    slopes = 2 * scores.sum(axis=0, where=Y) / squares
    return slopes[:, None] * coef, 2 * Y.mean(axis=0) - 1 - slopes * means


def _learnable(rows: TrainingRows) -> Array:
    """Mark the labels that can be learnt: those with both classes, unless X is all zero."""
    return varied_labels(rows.Y) & (mean_square_length(rows, if_zero=0) > 0)


class _RowSpace(NamedTuple):
    """The rows, in no more coordinates than there are rows, since every atom lies in their span.

    `gram` is XᵀX. `axes` holds the combinations of the rows that are the new axes, or is None if
    the features' own axes are kept.
    """

    X: Matrix
    gram: Array
    axes: Array | None

    def to_features(self, atoms: Array, original_X: Matrix) -> Array:
        """Write atoms (labels × k × coordinates) in the original features."""
        if self.axes is None:
            return atoms
        combined = original_X.T @ (self.axes @ atoms.reshape(-1, atoms.shape[2]).T)
        return combined.T.reshape(*atoms.shape[:2], -1)


def _row_space(rows: TrainingRows, dtype: type) -> _RowSpace:
    X = rows.X
    if X.shape[1] <= X.shape[0]:
        return _RowSpace(X.astype(dtype), gram(X), None)
    values, vectors = np.linalg.eigh(gram(X.T))
    kept = values > 1e-12 * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return _RowSpace((vectors * lengths).astype(dtype), np.diag(values[kept]), vectors / lengths)


def _ridge_system(rows: TrainingRows, dtype: type, epsilon: float) -> RidgeSystem:
    space = rows.cached(_row_space, dtype)
    return RidgeSystem.of(space.X, space.gram, epsilon)


def _first_atoms(rows: TrainingRows, dtype: type, n_atoms: int, seed: int) -> Array:
    space = rows.cached(_row_space, dtype)
    return first_atoms(space.X, rows.Y[:, _learnable(rows)], n_atoms, seed)

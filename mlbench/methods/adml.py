"""ADML: a pair of dictionaries and an SVM for each label."""

from typing import ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods import problems
from mlbench.methods.narrowing import columns_to_keep, narrowed
from mlbench.solvers.adml.alternation import Weights, solve_adml
from mlbench.solvers.adml.hat import MAX_SIDE, Hat, hat_matrix, is_wide
from mlbench.solvers.adml.synthesis import Positives
from mlbench.solvers.losses import CERTAIN
from mlbench.solvers.products import gram, times

MAX_DICTIONARY_ENTRIES = 50_000_000
# `coef_` has a place for every feature, also for those that are not kept.
MAX_WEIGHTS = 50_000_000
# Single precision can invert XᵀX + εI while the trace of XᵀX is at most so many times ε.
_SINGLE_PRECISION_CONDITION = 1e5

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
    P's output. The score is MPx + δ. `solve_adml` gives the objective, which is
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
    columns_ : ndarray or None
        The features that D and P have, if sparse ones were too many for the size limits. The
        others are zero in `coef_`.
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

    revision = 5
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
    columns_: Array | None = None  # which the models of earlier releases lack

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
        n, L = rows.labels.shape
        d = self._n_columns(rows)
        self.check_limit(min(n, d), MAX_SIDE, "The lesser of the rows and the features")
        self.check_limit(L * self.n_atoms * d, MAX_DICTIONARY_ENTRIES, "Labels × atoms × features")
        self.check_limit(L * rows.X.shape[1], MAX_WEIGHTS, "Features × labels")

    def _n_columns(self, rows: TrainingRows) -> int:
        if min(rows.X.shape) > MAX_SIDE:
            return columns_to_keep(rows, is_past_limit=True)
        # With few rows, more columns take hardly more time, so all that fit are kept.
        most = MAX_DICTIONARY_ENTRIES // (rows.labels.shape[1] * self.n_atoms)
        return columns_to_keep(rows, rows.X.shape[1] > most, at_least=most)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        n, L = rows.labels.shape
        self.coef_ = np.zeros((L, rows.X.shape[1]))
        rows, self.columns_ = narrowed(rows, self._n_columns(rows))
        d = rows.X.shape[1]
        dtype = _precision(rows, self.epsilon, self.tol)
        # A label that cannot be learnt keeps these: a constant score, and no atoms.
        self.intercept_ = np.where(2 * rows.Y.sum(axis=0) > n, CERTAIN, -CERTAIN)
        self.svm_coef_ = np.zeros((L, self.n_atoms))
        self.history_ = [0.0]
        if not draft:
            self.dictionaries_ = np.zeros((L, self.n_atoms, d), dtype)
            self.analysis_dictionaries_ = np.zeros((L, self.n_atoms, d), dtype)

        if rows.cached(_learnable).any():
            self._fit_labels(rows, dtype, draft)
        self.objective_ = self.history_[-1]
        self.n_iter_ = self.rounds

    def _fit_labels(self, rows: TrainingRows, dtype: type, draft: bool) -> None:
        """Fill in the attributes of the labels that can be learnt."""
        # Unlike Python's numbers, NumPy's would turn single-precision arrays into double.
        epsilon, tau = float(self.epsilon), float(self.tau)
        hat = rows.cached(_hat, dtype, epsilon)
        positives = rows.cached(_positives, dtype)
        first_codes = rows.cached(_first_codes, dtype, self.n_atoms, self.draw_seed())
        weights = Weights(
            self.alpha, tau, self.sparsity, self.C, self.label_weight, self.positive_weight
        )
        fit = solve_adml(hat, positives, first_codes, weights, self.rounds, self.tol)

        self.history_ = fit.history
        learnable = np.flatnonzero(rows.cached(_learnable))
        for group, analysis in zip(fit.groups, fit.analyses, strict=True):
            labels = learnable[group]
            coef = analysis.times_dictionaries(analysis.M[:, None])[:, 0]
            intercept = analysis.delta
            if self.calibrate:
                X = rows.cached(_features, dtype)
                coef, intercept = _least_squares_lines(X, rows.Y[:, labels], coef)
            self.coef_[labels if self.columns_ is None else np.ix_(labels, self.columns_)] = coef
            self.intercept_[labels] = intercept
            self.svm_coef_[labels] = analysis.M
            if not draft:
                identities = np.tile(np.eye(self.n_atoms), (len(labels), 1, 1))
                self.analysis_dictionaries_[labels] = analysis.times_dictionaries(identities)
                self.dictionaries_[labels] = [fit.synthesis.atoms(label) for label in group]

    def compute_scores(self, X: Matrix) -> Array:
        return times(X, self.coef_.T) + self.intercept_


def _least_squares_lines(X: Matrix, Y: Array, coef: Array) -> tuple[Array, Array]:
    """Minimise ‖2y − 1 − a·Xw − b‖² for each label and its row w of `coef`; return aw and b."""
    scores = times(X, coef.T).astype(np.float64)
    means = scores.mean(axis=0)
    scores -= means
    squares = np.einsum("il,il->l", scores, scores)
    # Scores that differ only by rounding say nothing.
    squares[squares <= len(Y) * np.square(10 * np.finfo(coef.dtype).eps * means)] = np.inf
    slopes = 2 * scores.sum(axis=0, where=Y) / squares
    return slopes[:, None] * coef, 2 * Y.mean(axis=0) - 1 - slopes * means


def _learnable(rows: TrainingRows) -> Array:
    """Mark the labels that can be learnt: those with both classes, unless X is all zero."""
    return varied_labels(rows.Y) & (mean_square_length(rows, if_zero=0) > 0)


def _precision(rows: TrainingRows, epsilon: float, tol: float) -> type:
    """Choose single precision where it pays, unless the ridge is too small to invert in it."""
    trace = len(rows.labels) * rows.cached(mean_square_length)
    if trace > _SINGLE_PRECISION_CONDITION * epsilon:
        return np.float64
    return problems.precision(rows, tol / 1e4)


def _features(rows: TrainingRows, dtype: type) -> Matrix:
    return rows.X.astype(dtype, copy=False)


def _smaller_gram(rows: TrainingRows, dtype: type) -> Array:
    X = rows.cached(_features, dtype)
    return gram(X.T if is_wide(X) else X).astype(dtype, copy=False)


def _hat(rows: TrainingRows, dtype: type, epsilon: float) -> Hat:
    return hat_matrix(rows.cached(_features, dtype), rows.cached(_smaller_gram, dtype), epsilon)


def _positives(rows: TrainingRows, dtype: type) -> list[Positives]:
    X = rows.cached(_features, dtype)
    return [Positives(X, np.flatnonzero(y)) for y in rows.Y.T[rows.cached(_learnable)]]


def _first_codes(rows: TrainingRows, dtype: type, n_atoms: int, seed: int) -> list[Array]:
    random = np.random.RandomState(seed)
    return [label.principal_codes(n_atoms, random) for label in rows.cached(_positives, dtype)]

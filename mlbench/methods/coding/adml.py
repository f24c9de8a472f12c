"""ADML: a pair of dictionaries and an SVM for each label."""

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.methods import problems
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed, require_positive
from mlbench.methods.space import Grid, geometric, listed, mean_square_length
from mlbench.solvers.adml import Weights, first_atoms, solve_adml
from mlbench.solvers.analysis import Rows
from mlbench.solvers.centred import MAX_GRAM_SIZE, gram
from mlbench.solvers.losses import CERTAIN

MAX_DICTIONARY_ENTRIES = 50_000_000

_EPSILONS = Grid(
    "15 values, 10000 to 0.001 times a row's squared length",
    lambda _, rows: geometric(1e4 * mean_square_length(rows), 1e-7, 15),
    open_ends=(0, -1),
    start=6,
)
_HINGE_WEIGHTS = Grid(
    "11 values, 0.001 to 100", lambda *_: geometric(0.001, 1e5, 11), open_ends=(0, -1), start=6
)


class ADML(MultiLabelClassifier):
    """Analysis discriminative dictionary learning for multi-label classification.

    Each label has a dictionary D that rebuilds its positive rows from sparse codes S, an analysis
    dictionary P that gives those codes for positives and zero for the rest, and an SVM (M, δ) on
    P's output. The score is MPx + δ. `solvers.adml.solve_adml` gives the objective, which is partly
    reconstructed: docs/adml.md says which parts are the paper's.

    Parameters
    ----------
    C : the weight of the hinge loss
    epsilon : the ridge on P
    tau : the weight of P's errors in the codes
    alpha : the weight of the incoherence with the other labels' codes
    sparsity : the weight λ of the codes' 2,1-norm
    n_atoms : the size k of each dictionary
    rounds : how often S, D, P and the SVM are updated in turn
    tol : the relative duality gap at which P's subproblem stops
    random_state : seeds the search for the first atoms

    Attributes
    ----------
    coef_, intercept_ : MP (labels × features) and δ
    dictionaries_, analysis_dictionaries_ : D and P, each labels × atoms × features
    svm_coef_ : M, labels × atoms
    history_, objective_ : the objective after each round, and after the last
    """

    _learnt = ("coef_", "intercept_")

    def __init__(
        self,
        C: float = 1.0,
        epsilon: float = 1.0,
        *,
        tau: float = 1.0,
        alpha: float = 0.1,
        sparsity: float = 0.01,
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
        self.n_atoms = n_atoms
        self.rounds = rounds
        self.tol = tol
        self.random_state = random_state

    def _grids(self, protocol: str) -> dict[str, Grid]:
        # τ acts mostly through C/τ, so tuning C covers it.
        return {"epsilon": _EPSILONS, "C": _HINGE_WEIGHTS}

    def _optional_grids(self) -> dict[str, Grid]:
        return {
            "tau": listed(100.0, 10.0, 1.0, 0.1, 0.01, start=2),
            "n_atoms": listed(1, 2, 4, 8, 16, 32, open_ends=(-1,), start=3),
            "alpha": listed(10.0, 1.0, 0.1, 0.01, 0.0, start=2),
            "sparsity": listed(1.0, 0.1, 0.01, 0.0, start=2),
        }

    def _check_settings(self) -> None:
        super()._check_settings()
        require_positive("C", self.C)
        require_positive("tol", self.tol)

    def _check_size(self, rows: TrainingRows) -> None:
        self._limit(min(rows.X.shape), MAX_GRAM_SIZE, "The lesser of the rows and the features")
        entries = rows.Y.shape[1] * self.n_atoms * rows.X.shape[1]
        self._limit(entries, MAX_DICTIONARY_ENTRIES, "Labels × atoms × features")

    def _train(self, rows: TrainingRows) -> None:
        (n, d), L = rows.X.shape, rows.Y.shape[1]
        positives = rows.Y.sum(axis=0)
        varied = (positives > 0) & (positives < n) & (mean_square_length(rows, 0) > 0)
        self.intercept_ = np.where(2 * positives > n, CERTAIN, -CERTAIN)
        self.svm_coef_, self.history_ = np.zeros((L, self.n_atoms)), [0.0]
        D, P = np.zeros((2, L, self.n_atoms, d), dtype=problems.precision(rows, self.tol / 1e4))
        if varied.any():
            X, moments, mixing = rows.shared(
                "row space", None, lambda: _in_row_space(rows.X, D.dtype)
            )
            solver_rows = rows.shared(
                "inverse", self.epsilon, lambda: Rows.of(X, moments, self.epsilon)
            )
            Y = rows.Y[:, varied]
            atoms = rows.shared(
                "atoms",
                self.n_atoms,
                lambda: first_atoms(solver_rows, Y, self.n_atoms, self._seed()),
            )
            weights = Weights(self.alpha, self.tau, self.sparsity, self.C)
            fit = solve_adml(solver_rows, Y, atoms, weights, self.rounds, self.tol)
            D[varied], P[varied] = (_on_features(each, rows.X, mixing) for each in (fit.D, fit.P))
            self.svm_coef_[varied], self.intercept_[varied] = fit.M, fit.delta
            self.history_ = fit.history
        self.coef_ = np.einsum("lk,lkd->ld", self.svm_coef_, P)
        self.objective_, self.n_iter_ = self.history_[-1], self.rounds
        if not rows.searching:
            self.dictionaries_, self.analysis_dictionaries_ = D, P

    def _scores(self, X: Matrix) -> Array:
        return X @ self.coef_.T + self.intercept_


def _in_row_space(X: Matrix, dtype: np.dtype) -> tuple[Matrix, Array, Array | None]:
    """Return X in no more coordinates than it has rows, their Gram matrix, and the combinations
    of the rows that are the new axes, if they are new. Every atom lies in the span of the rows."""
    if X.shape[1] <= X.shape[0]:
        return X.astype(dtype), gram(X), None
    values, vectors = np.linalg.eigh(gram(X.T))
    kept = values > 1e-12 * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return (vectors * lengths).astype(dtype), np.diag(values[kept]), vectors / lengths


def _on_features(atoms: Array, X: Matrix, mixing: Array | None) -> Array:
    if mixing is None:
        return atoms
    combined = X.T @ (mixing @ atoms.reshape(-1, atoms.shape[2]).T)
    return combined.T.reshape(*atoms.shape[:2], -1)

"""Maximum-margin output coding."""

from typing import Any

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.methods import problems
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.linear.frobenius import MLFro
from mlbench.methods.linear.ranges import top_curvature
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed, require_positive
from mlbench.methods.space import Grid, geometric, listed
from mlbench.solvers.output_codes import learn_metric, mean_field
from mlbench.solvers.solution import Solution

MAX_LABELS = 2000
# Unless told otherwise, the metric is learnt from so many rows that rows × labels² is at most this.
_METRIC_WORK = 3e9


def _ridges(loss: str) -> Grid:
    return Grid(
        "13 values, 10 to 1e-5 times the top eigenvalue",
        lambda _, rows: geometric(10 * top_curvature(rows, loss), 1e-6, 13),
        open_ends=(-1,),
        start=5,
    )


_BALANCES = listed(0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, open_ends=(0,), start=2)


class MaxMargin(MultiLabelClassifier):
    """Maximum-margin output coding (Zhang and Schneider, 2012).

    Learns a metric Q on label space under which the ridge prediction p(x) is nearer to the true
    labels than to any others, by a margin of their Hamming distance. Q's eigenvectors vₖ are the
    codes. Decoding fits a mean field to

        −log P(y) = Σₖ (vₖᵀy − vₖᵀp(x))²/(2σₖ²) − balance·Σₗ log Pₗ(yₗ | x),

    where σₖ² is the code's mean squared training error and Pₗ is a logistic classifier. The scores
    are the mean field's log-odds.

    Parameters
    ----------
    C : the weight of the mean slack, against ½ tr Q
    balance : the weight λ of the classifiers in decoding
    regression_ridge, logistic_ridge : the `MLFro` weights of p and of the classifiers
    max_rows : learn Q from a sample of this many rows; by default, of 3e9/L², and at least 2L
    tol, max_iter : stop when Q's objective changes by this share, or warn after so many steps
    random_state : seeds the sample

    Attributes
    ----------
    metric_ : Q, labels × labels
    codes_ : Q's eigenvectors, as columns, leading first and without those of its null space
    regressor_, classifier_ : the fitted `MLFro` models
    sampling_ : says how many rows Q was learnt from, if not from all; else None
    """

    def __init__(
        self,
        C: float = 1e6,
        balance: float = 1.0,
        *,
        regression_ridge: float = 0.001,
        logistic_ridge: float = 0.0001,
        max_rows: int | None = None,
        tol: float = 1e-3,
        max_iter: int = 200,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.balance = balance
        self.regression_ridge = regression_ridge
        self.logistic_ridge = logistic_ridge
        self.max_rows = max_rows
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _grids(self, protocol: str) -> dict[str, Grid]:
        if protocol == "paper":
            return {"regression_ridge": _ridges("squared"), "logistic_ridge": _ridges("logistic")}
        return {
            "regression_ridge": _ridges("squared"),
            "logistic_ridge": _ridges("logistic"),
            "balance": _BALANCES,
        }

    def _optional_grids(self) -> dict[str, Grid]:
        return {"C": listed(1.0, 10.0, 100.0, 1e4, 1e6, start=4), "balance": _BALANCES}

    def _check_settings(self) -> None:
        super()._check_settings()
        require_positive("C", self.C)
        require_positive("tol", self.tol)

    def _check_size(self, rows: TrainingRows) -> None:
        self._limit(rows.Y.shape[1], MAX_LABELS, "The number of labels")
        MLFro(loss="logistic")._check_size(rows)

    def _train(self, rows: TrainingRows) -> None:
        classifier = MLFro(self.logistic_ridge, loss="logistic")
        key = self.logistic_ridge, rows.searching
        self.classifier_ = rows.shared("classifier", key, lambda: classifier._fit(rows))
        n, L = rows.Y.shape
        used = min(n, self.max_rows or max(int(_METRIC_WORK / L**2), 2 * L))
        self.sampling_ = f"its codes were learnt from {used} of the {n} rows" if used < n else None
        self.regressor_, solution, self.codes_, self._coupling = rows.shared(
            "codes",
            (self.regression_ridge, self.C, rows.searching),
            lambda: self._learn_codes(rows, used),
        )
        self.metric_ = solution.M
        self._keep_outcome(solution)

    def _learn_codes(self, rows: TrainingRows, used: int) -> tuple[MLFro, Solution, Array, Array]:
        """Also return J = Σₖ vₖvₖᵀ/σₖ², which is all that decoding needs of the codes."""
        regressor = MLFro(self.regression_ridge)._fit(rows)
        predicted, n = regressor._scores(rows.X), len(rows.Y)
        sample = np.sort(np.random.RandomState(self._seed()).permutation(n)[:used])
        dtype = problems.precision(rows, self.tol / 1e4)
        solution = learn_metric(
            predicted[sample].astype(dtype), rows.Y[sample], self.C, self.tol, self.max_iter
        )
        values, vectors = np.linalg.eigh(solution.M)
        codes = vectors[:, values > 1e-6 * max(values[-1], 1)][:, ::-1].copy()
        # A code that was never wrong is taken to be as sure as a hundredth of one mistake.
        variances = np.maximum(np.square((predicted - rows.Y) @ codes).mean(axis=0), 0.01 / n)
        return regressor, solution, codes, (codes / variances @ codes.T).astype(dtype)

    def _export(self) -> dict[str, Any]:
        parts = {"regressor": self.regressor_, "classifier": self.classifier_}
        weights = {
            f"{part}.{key}": v
            for part, model in parts.items()
            for key, v in model._export().items()
        }
        return {"coupling": self._coupling, **weights}

    def _restore(self, stored: dict[str, Any]) -> None:
        self._coupling, self.regressor_, self.classifier_ = stored["coupling"], MLFro(), MLFro()
        for part, model in (("regressor", self.regressor_), ("classifier", self.classifier_)):
            model._restore({key: stored[f"{part}.{key}"] for key in ("coef", "intercept")})

    def _scores(self, X: Matrix) -> Array:
        predicted, log_odds = (
            model._scores(X).astype(self._coupling.dtype)
            for model in (self.regressor_, self.classifier_)
        )
        return mean_field(self._coupling, predicted, self.balance * log_odds).astype(np.float64)

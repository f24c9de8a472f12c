"""What the linear methods share: the loss, the kernel and the form of the fitted model."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench._utils.errors import InputError
from mlbench.estimator.base import MultiLabelClassifier, logistic_probabilities
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, NONE, POSITIVE, Constraint
from mlbench.estimator.convergence import record_convergence
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.linear.ranges import EXTRA_RIDGE, KERNEL_WIDTHS, LOSS_NAMES
from mlbench.methods.linear.solving import Solved, is_direct, map_rows
from mlbench.solvers.kernel.rbf import kernel_times
from mlbench.solvers.linear.centred import MAX_GRAM_SIZE
from mlbench.solvers.losses import LOSSES

MAX_ITERATIVE_WEIGHTS = 50_000_000


class LinearClassifier(MultiLabelClassifier):
    """The base class of methods whose scores are XW + b, and which minimise a loss plus a penalty.

    A subclass has the parameters that are annotated below, and defines `solve`.

    Attributes
    ----------
    rotation_invariant : bool, default=True
        Whether the penalty is the same when the features are rotated, which allows quicker solvers.
    """

    loss: str
    ridge: float
    kernel: str
    gamma: float | None
    landmarks: int | None
    tol: float | None
    max_iter: int

    rotation_invariant: ClassVar[bool] = True
    param_constraints: ClassVar = {
        "loss": Constraint.one_of(*LOSSES),
        "ridge": NON_NEGATIVE,
        "kernel": Constraint.one_of("linear", "rbf"),
        "gamma": POSITIVE | NONE,
        "landmarks": Constraint.integer(1, MAX_GRAM_SIZE) | NONE,
        "tol": NON_NEGATIVE | NONE,
        "max_iter": COUNT,
    }
    optional_search_space: ClassVar = {"loss": LOSS_NAMES, "ridge": EXTRA_RIDGE}

    @abstractmethod
    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        """Minimise the objective.

        Parameters
        ----------
        rows : TrainingRows
            The data, with the kernel's features if there is a kernel.
        draft : bool
            As for `train`.

        Returns
        -------
        tuple
            The solver's `Solution`, and a function that turns its M into W and b.
        """

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Matrix) -> Array:
        """Estimate each label's probability for each row. Only the logistic loss has this.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The probabilities. After a fit to a vector y, there is a column for each class.
        """
        return logistic_probabilities(self, X)

    @property
    def decision_threshold(self) -> float:
        return LOSSES[self.loss].threshold

    def get_search_space(self) -> Mapping[str, Any]:
        if self.kernel == "rbf" and self.gamma is None and "gamma" in self.get_params():
            return {"gamma": KERNEL_WIDTHS, **self.search_space}
        return self.search_space

    def check_params(self) -> None:
        super().check_params()
        for name in ("gamma", "landmarks"):
            if self.kernel != "rbf" and getattr(self, name) is not None:
                raise InputError(f"{name} belongs to the kernel. Add kernel=rbf, or leave it out.")

    def check_size(self, rows: TrainingRows) -> None:
        if self.kernel == "linear" and not is_direct(self, rows):
            weights = rows.X.shape[1] * rows.Y.shape[1]
            self.check_limit(weights, MAX_ITERATIVE_WEIGHTS, "Features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        mapped, kernel = map_rows(self, rows)
        solution, to_weights = self.solve(mapped, draft)
        record_convergence(self, solution)
        self._forget_weights()
        W, self.intercept_ = to_weights(solution.M)
        # A label that never varies has no weights. Rounding would leave some, by which its rows
        # would be ranked, and differently with each BLAS.
        if (constant := ~varied_labels(rows.Y, rows.mask)).any():
            W = np.where(constant, 0, W)
            fixed = rows.Y.any(axis=0) if self.loss == "squared" else self.intercept_
            self.intercept_ = np.where(constant, fixed, self.intercept_)
        if kernel is None:
            self.coef_ = W.T
        else:
            self.dual_coef_ = kernel.dual(W).T
            self.intercept_ = kernel.intercept(self.dual_coef_.T, self.intercept_)
            self.landmarks_ = kernel.landmarks
            self.gamma_ = kernel.gamma

    def _forget_weights(self) -> None:
        for name in ("coef_", "dual_coef_", "landmarks_", "gamma_"):
            self.__dict__.pop(name, None)

    def compute_scores(self, X: Matrix) -> Array:
        if hasattr(self, "coef_"):
            scores = X @ self.coef_.T
        else:
            scores = kernel_times(X, self.landmarks_, self.gamma_, self.dual_coef_.T)
        scores += self.intercept_
        return scores

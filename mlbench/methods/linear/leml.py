"""LEML: a low-rank predictor that can learn from partly known labels."""

from typing import ClassVar

from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, NONE, SHARE, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.linear.base import RANKS, TRACE_PATH, LinearClassifier
from mlbench.methods.linear.solving import Solved
from mlbench.solvers.linear.tail_norm import TailNorm


class LEML(TakesMask, LinearClassifier):
    """Low-rank empirical risk minimisation for multi-label learning (Yu et al., 2014).

    Minimises the mean loss plus (C/2)(‖A‖²_F + ‖B‖²_F) over W = ABᵀ with `n_components` columns.
    At the best factors of a W, that penalty is C times its trace norm.

    Parameters
    ----------
    C : float, default=0.01
        The weight of the penalty.
    n_components : int, float or None, default=0.5
        The rank. A float below 1 is that share of min(rank X, n_labels), and None is all of it.
    loss : {"squared", "squared-hinge", "logistic"}, default="squared"
        The loss. `predict` cuts the scores at 0.5 with the squared loss, and at 0 with the others.
    ridge : float, default=0.0
        The weight of an added penalty ‖W‖²_F.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" replaces X by features of the kernel exp(−γ‖x − x′‖²).
    gamma : float or None, default=None
        The kernel's γ. None means one over the mean squared distance between rows.
    landmarks : int or None, default=None
        How many rows the kernel is expanded on, at most 6000. None means all of up to 5000 rows,
        and 3000 of more.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    n_components_ : int
        The rank that was allowed, as a count.
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LEML
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = LEML(C=0.01, n_components=2).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {"C": NON_NEGATIVE, "n_components": COUNT | SHARE | NONE}
    search_space: ClassVar = {"n_components": RANKS, "C": TRACE_PATH}

    def __init__(
        self,
        C: float = 0.01,
        n_components: float | None = 0.5,
        *,
        loss: str = "squared",
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.n_components = n_components
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        self.n_components_ = self._resolve_rank("n_components", rows)
        return self._solve_low_rank(rows, TailNorm(self.C, rank=self.n_components_), draft)

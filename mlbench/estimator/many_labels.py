"""Which methods can learn many labels, and how the others still give each row's best scores."""

from typing import Any

from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import TooLargeError
from mlbench._utils.top_scores import above, best_of
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.validation import as_top_scores, own_predictions, scores_of
from mlbench.solvers.threads import blocks

# The limits of a method that holds a value for every label of every training row.
MAX_DENSE_LABELS = 100_000
MAX_DENSE_CELLS = 500_000_000
THOSE_THAT_SCALE = "label-tree, stack, ml-knn and prior can learn many labels."
# A method that only gives every score is asked for so many at a time.
_BLOCK_SCORES = 2**22


def defines_top_k(cls: type, base: type) -> bool:
    """Tell whether a subclass of `base` gives its best scores by itself.

    An inherited way does not count once a subclass has changed the scores that it mimics.
    """
    for owner in cls.__mro__[: cls.__mro__.index(base)]:
        if vars(owner).keys() & {"compute_top_k", "top_k"}:
            return True
        if vars(owner).keys() & {"compute_scores", "decision_function"}:
            return False
    return False


def require_scalable(estimator: Any, shape: tuple[int, int]) -> None:
    """Refuse labels of this shape, rows × labels, if the method would hold them all densely."""
    n_rows, n_labels = shape
    is_small = n_labels <= MAX_DENSE_LABELS and n_rows * n_labels <= MAX_DENSE_CELLS
    if not is_small and not estimator.scales_to_many_labels:
        raise TooLargeError(
            f"It holds a value for every label of every row, and {n_rows:,} rows × {n_labels:,} "
            f"labels are past its limits of {MAX_DENSE_CELLS:,} values and {MAX_DENSE_LABELS:,} "
            f"labels. {THOSE_THAT_SCALE}"
        )


def _row_blocks(model: Any, X: Matrix) -> list[Matrix]:
    return [X[rows] for rows in blocks(X.shape[0], _BLOCK_SCORES // model.n_labels_)]


def top_k_in_blocks(model: Any, X: Matrix, k: int) -> sparse.csr_matrix:
    """Score every label of a few rows at a time, and keep each row's k best scores."""
    best = [best_of(scores_of(model, block), k) for block in _row_blocks(model, X)]
    return sparse.vstack(best, "csr")


def kept_scores(model: Any, X: Matrix, top_k: int | None) -> Matrix:
    """Return a fitted model's checked scores: each row's `top_k` best, or with None, all."""
    if top_k is None:
        return scores_of(model, X)
    return as_top_scores(model.top_k(X, top_k), (X.shape[0], model.n_labels_), top_k, "top_k")


def own_tags(model: Any, X: Matrix, scores: Matrix) -> Matrix:
    """Apply a model's own decision rule to rows and their `kept_scores`, in the scores' form."""
    if not sparse.issparse(scores):
        return own_predictions(model, X, scores)
    if model.decides_by_threshold and not is_users_own(model, "predict"):
        return above(scores, model.decision_threshold)
    # Any other rule may look at every score.
    tags = []
    for block in _row_blocks(model, X):
        tags.append(sparse.csr_matrix(own_predictions(model, block, scores_of(model, block))))
    return sparse.vstack(tags, "csr")

"""The memory that a run takes for its labels and scores, whatever its method is."""

from mlbench.training.thresholds import needs_out_of_fold

# Bytes for each row and label, which tests hold to what `prior` is seen to take.
_HELD = 4  # the labels of the part that is not at work
_FITTING = 14  # labels, scores and predictions
_THRESHOLDS = 26  # those of the inner folds too, and the sweep's copies
_THRESHOLDS_BY_TIME = 21  # the earliest rows are never held out
_TESTING = 38  # with the scores sorted by row, and by label
# Bytes for each label in a fold's record, which keeps counts and scores to pool.
_POOLING = 500


def least_memory(
    n_train: int,
    n_test: int,
    n_labels: int,
    rule: str | float,
    by_time: bool = False,
    is_fold: bool = False,
) -> int:
    """Return the peak in bytes. The features and the method's own work come on top of it."""
    thresholds = _THRESHOLDS_BY_TIME if by_time else _THRESHOLDS
    training = thresholds if needs_out_of_fold(rule) else _FITTING
    testing = _HELD * n_train + _TESTING * n_test + (_POOLING if is_fold else 0)
    return n_labels * max(training * n_train + _HELD * n_test, testing)

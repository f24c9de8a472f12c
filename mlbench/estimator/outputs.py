"""Moved."""

from mlbench.estimator.validation import as_label_matrix as as_label_matrix  # forward
from mlbench.estimator.validation import as_numbers as as_numbers  # forward
from mlbench.estimator.validation import require_finite as require_finite  # forward
from mlbench.estimator.validation import scores_of as member_scores  # noqa: F401  # forward

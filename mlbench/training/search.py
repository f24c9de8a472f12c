"""Moved."""

from mlbench.estimator.validation import scores_of as scores_of  # forward
from mlbench.training.thresholds import output_of as output_of  # forward

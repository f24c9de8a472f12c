"""Moved."""

from mlbench.estimator.introspection import plain_params as plain_params  # forward

"""Moved."""

from mlbench.methods.own.importing import EstimatorSource as EstimatorSource  # forward

"""Forwards."""

from mlbench.analysis.stats.significance import bayesian_signed_rank  # noqa: F401  # forward

"""Forwards."""

from mlbench.analysis.stats.comparison import MISSING_CHOICES as REMEDIES  # noqa: F401  # forward

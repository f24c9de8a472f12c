"""Forwards."""

from mlbench.analysis.stats.intervals import (
    bootstrap_margin,  # noqa: F401  # forward
    corrected_margin,  # noqa: F401  # forward
)

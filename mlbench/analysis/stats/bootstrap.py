"""Forwards."""

from mlbench.analysis.stats.intervals import (
    Units,  # noqa: F401  # forward
    resample,  # noqa: F401  # forward
)

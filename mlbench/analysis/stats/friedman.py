"""Forwards."""

from mlbench.analysis.stats.significance import (
    Outcome,  # noqa: F401  # forward
    friedman,  # noqa: F401  # forward
    iman_davenport,  # noqa: F401  # forward
    rank,  # noqa: F401  # forward
    rounded,  # noqa: F401  # forward
)

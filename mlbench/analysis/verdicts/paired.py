"""Forwards."""

from mlbench.analysis.verdicts.standings import (
    PairedDifference,  # noqa: F401  # forward
    bootstrap_pairs,  # noqa: F401  # forward
)

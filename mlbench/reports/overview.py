"""Forwards."""

from mlbench.reports.figures.intervals import draw_ranks  # noqa: F401  # forward
from mlbench.reports.figures.time_plot import draw_front  # noqa: F401  # forward
from mlbench.reports.sentences import (
    evidence,  # noqa: F401  # forward
    recommendation,  # noqa: F401  # forward
)

"""Forwards."""

from mlbench.reports.figures.intervals import draw_intervals  # noqa: F401  # forward

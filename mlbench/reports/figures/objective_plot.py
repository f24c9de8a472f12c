"""Forwards."""

from mlbench.reports.figures.curves import draw_objectives  # noqa: F401  # forward

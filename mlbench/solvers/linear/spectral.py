"""Moved."""

from mlbench.solvers.linear.least_squares import SpectralProblem, decompose  # noqa: F401  # forward

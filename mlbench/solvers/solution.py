"""Moved."""

from mlbench.solvers.optimisation import Solution  # noqa: F401  # forward

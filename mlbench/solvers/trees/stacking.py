"""Moved."""

from mlbench.solvers.stacking import N_SHARED_FEATURES, Combiner, cross_fit, fit_combiners  # noqa: F401  # forward

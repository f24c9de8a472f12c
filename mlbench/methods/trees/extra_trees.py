"""Moved."""

from mlbench.methods.trees.forest import ExtraTrees  # noqa: F401  # forward

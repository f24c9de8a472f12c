"""Moved."""

from mlbench.methods.linear.norms import MLTrace  # noqa: F401  # forward

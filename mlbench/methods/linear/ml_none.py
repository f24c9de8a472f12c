"""Moved."""

from mlbench.methods.linear.norms import MLNone  # noqa: F401  # forward

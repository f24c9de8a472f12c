"""Moved."""

from mlbench.methods.linear.norms import MLMax  # noqa: F401  # forward

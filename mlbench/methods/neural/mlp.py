"""Moved."""

from mlbench.methods.mlp import MLP  # noqa: F401  # forward

"""Moved."""

from mlbench.training.protocol import least_memory as least_memory  # forward

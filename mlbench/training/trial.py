"""Moved."""

from mlbench.training.splits import try_splits as try_splits  # forward

"""Moved."""

from mlbench.methods.baselines.label_tree import LabelTree  # noqa: F401  # forward

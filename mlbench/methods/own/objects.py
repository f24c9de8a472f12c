"""Moved."""

from mlbench.methods.objects import specs_of as specs_of  # forward

"""Moved."""

from mlbench.estimator.base import TakesMask as TakesMask  # forward

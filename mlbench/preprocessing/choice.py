"""Moved."""

from mlbench.preprocessing.scaling import REVISION as REVISION  # forward
from mlbench.preprocessing.scaling import choose_scaling as choose_scaling  # forward

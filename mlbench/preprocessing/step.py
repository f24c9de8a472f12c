"""Moved."""

from mlbench.preprocessing.steps import BY_TYPE as BY_TYPE  # forward
from mlbench.preprocessing.steps import Step as Step  # forward

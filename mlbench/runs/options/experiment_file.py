"""Moved."""

from mlbench.runs.options.experiment import FORMAT_VERSION as FORMAT_VERSION  # forward
from mlbench.runs.options.experiment import read_parts as read_parts  # forward

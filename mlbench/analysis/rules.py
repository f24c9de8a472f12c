"""Moved."""

from mlbench.analysis.gathering.metrics import default_metrics as default_metrics  # forward
from mlbench.analysis.gathering.metrics import heading_of as heading_of  # forward
from mlbench.analysis.scores import OWN_RULE as OWN_RULE  # forward

"""Moved."""

from mlbench.analysis.imported.metric_names import known_direction as known_direction  # forward

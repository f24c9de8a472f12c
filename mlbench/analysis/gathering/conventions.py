"""Moved."""

from mlbench.analysis.gathering.score_set import dataset_families as dataset_families  # forward
from mlbench.analysis.gathering.score_set import families_of_runs as families_of_runs  # forward
from mlbench.analysis.gathering.score_set import usual_control as usual_control  # forward

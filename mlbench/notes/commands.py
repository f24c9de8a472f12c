"""Moved."""

from mlbench.notes.runs import comparisons_not_written as comparisons_not_written  # forward
from mlbench.notes.runs import figure_not_drawn as figure_not_drawn  # forward
from mlbench.notes.runs import files_left_out as files_left_out  # forward
from mlbench.notes.runs import folds_unused as folds_unused  # forward
from mlbench.notes.runs import models_not_saved as models_not_saved  # forward
from mlbench.notes.runs import record_damaged as record_damaged  # forward
from mlbench.notes.runs import run_needs_more_memory as run_needs_more_memory  # forward

"""Moved."""

from mlbench.runs.records.files import FileChecker as FileChecker  # forward
from mlbench.runs.records.files import files_of as files_of  # forward
from mlbench.runs.records.files import watching_method as watching_method  # forward

"""Moved."""

from mlbench.runs.records.identity import hash_labels as hash_labels  # forward
from mlbench.runs.records.identity import hash_test_labels as hash_test_labels  # forward
from mlbench.runs.records.identity import hash_test_rows as hash_test_rows  # forward

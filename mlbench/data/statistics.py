"""Moved."""

from mlbench.data.copies import count_repeated_rows as count_repeated_rows  # forward
from mlbench.data.dataset import describe as describe  # forward

"""Moved."""

from mlbench.analysis.scores import UNREPEATED as UNREPEATED  # forward
from mlbench.analysis.scores import on_all_rows as on_all_rows  # forward
from mlbench.analysis.scores import where_rows_repeat as where_rows_repeat  # forward

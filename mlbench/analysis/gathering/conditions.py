"""Moved."""

from mlbench.analysis.gathering.caveats import condition_notes as condition_notes  # forward
from mlbench.analysis.gathering.selection import condition_named as condition_named  # forward

"""Moved."""

from mlbench.analysis.gate.tolerances import raised_revisions as raised_revisions  # forward
from mlbench.analysis.gathering.caveats import (
    published_revision_notes as published_revision_notes,  # forward
)

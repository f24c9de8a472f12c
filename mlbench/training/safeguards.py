"""Moved."""

from mlbench.training.splits import safeguards_of as safeguards_of  # forward
from mlbench.training.testing import unrepeated_scores as unrepeated_scores  # forward

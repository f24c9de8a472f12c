"""Moved."""

from mlbench._utils.files.replacing import Listener as Listener  # forward
from mlbench._utils.files.replacing import listening as listening  # forward

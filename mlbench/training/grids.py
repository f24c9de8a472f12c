"""Moved."""

from mlbench.training.tuning import search_space as search_space  # forward

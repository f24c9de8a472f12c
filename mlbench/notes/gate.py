"""Notes on a check against a baseline."""

"""Notes on how a table was read."""

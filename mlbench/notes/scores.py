"""Notes on which scores are compared, and on those that were left out."""

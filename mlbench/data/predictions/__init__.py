"""Reading what `evaluate` scores: the true labels, and another tool's scores or predictions."""

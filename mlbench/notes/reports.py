"""Notes on a comparison's or an inspection's results."""

"""The contract that every method follows, and the search that tunes them all."""

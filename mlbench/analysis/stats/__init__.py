"""Ranks and tests of significance: a score table in, numbers out."""

"""Scores in; ranks, tests and the findings of the gate out."""

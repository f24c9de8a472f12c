"""Experiments, their plans, the identity of a run, and records with their store."""

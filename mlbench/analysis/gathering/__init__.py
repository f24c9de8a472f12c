"""Gathering runs and score tables into one set of scores that can be compared fairly."""

"""Dictionaries and output codes."""

"""Tabular files: each becomes a DataFrame, whose columns then get types and roles."""

"""Bytes to text, tables, archives, YAML and atomic writes. It knows of no other package."""

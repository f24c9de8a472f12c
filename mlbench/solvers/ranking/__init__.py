"""Choosing among many labels: sources propose candidates for a row, and trees rank them."""

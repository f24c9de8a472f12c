"""Datasets: their labels and splits, the catalogue, and the readers of files."""

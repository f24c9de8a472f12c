"""Figures."""

# Default widths in inches. They are here so that a signature need not import Matplotlib.
COLUMN_WIDTH = 3.5  # of one column of a two-column paper
INSPECTION_WIDTH = 5.0

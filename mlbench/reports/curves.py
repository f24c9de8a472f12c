"""Forwards."""

from mlbench.reports.figures.curves import draw_curves  # noqa: F401  # forward
from mlbench.reports.tables.scores import (
    curves_json,  # noqa: F401  # forward
    curves_table,  # noqa: F401  # forward
)
from mlbench.reports.tables.scores import curves_stem as file_stem  # noqa: F401  # forward

"""Forwards."""

from mlbench.reports.tables.formats import (
    as_html,  # noqa: F401  # forward
    as_text,  # noqa: F401  # forward
)

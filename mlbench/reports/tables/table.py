"""Forwards."""

from mlbench.reports.tables.base import (
    MARKS,  # noqa: F401  # forward
    Cell,  # noqa: F401  # forward
    Number,  # noqa: F401  # forward
    Table,  # noqa: F401  # forward
    decimals_to_suit,  # noqa: F401  # forward
    printable,  # noqa: F401  # forward
    shortened,  # noqa: F401  # forward
    with_best,  # noqa: F401  # forward
    with_direction,  # noqa: F401  # forward
)
from mlbench.reports.tables.formats import FILE_FORMATS as SPELLINGS  # noqa: F401  # forward
from mlbench.reports.tables.formats import (
    csv_lines,  # noqa: F401  # forward
    encodable,  # noqa: F401  # forward
    escape_markdown,  # noqa: F401  # forward
    in_blocks,  # noqa: F401  # forward
    joined_tags,  # noqa: F401  # forward
    table_json,  # noqa: F401  # forward
    to_csv,  # noqa: F401  # forward
    to_latex,  # noqa: F401  # forward
    to_markdown,  # noqa: F401  # forward
    to_text,  # noqa: F401  # forward
)

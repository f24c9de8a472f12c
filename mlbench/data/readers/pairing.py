"""Moved."""

from mlbench.data.readers.matrix import (
    Keys,  # noqa: F401  # forward
    Names,  # noqa: F401  # forward
    Positions,  # noqa: F401  # forward
    find_columns,  # noqa: F401  # forward
    find_rows,  # noqa: F401  # forward
    key_pairs,  # noqa: F401  # forward
    only_counts,  # noqa: F401  # forward
)

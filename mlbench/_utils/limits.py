"""The sizes past which a file is refused. docs/files.md states them."""

from mlbench._utils.errors import InputError

MAX_FILE_BYTES = 2**32
MAX_ARCHIVE_BYTES = 2**34
MAX_MEMBERS = 1_000_000
# Real data never packs this tightly, so a file that does is refused before it has been unpacked.
MAX_PACKING = 2000
FREELY_PACKED_BYTES = 2**26

MAX_ROWS = 10_000_000
MAX_FEATURES = 5_000_000
MAX_LABELS = 5_000_000
MAX_DENSE_VALUES = 500_000_000
MAX_WORKBOOK_CELLS = 50_000_000
# A column of text with more different values than this is no category.
MAX_CATEGORIES = 100


def require_within(where: str, what: str, amount: int, limit: int) -> None:
    """Refuse an amount that is past its limit."""
    if amount > limit:
        raise InputError(
            f"{where}: {what}, {amount:,}, is past the limit of {limit:,}. Give a smaller part."
        )


def require_shape(where: str, rows: int, features: int, labels: int) -> None:
    """Refuse a dataset that has too many rows, features or labels."""
    require_within(where, "the number of rows", rows, MAX_ROWS)
    require_within(where, "the number of features", features, MAX_FEATURES)
    require_within(where, "the number of labels", labels, MAX_LABELS)


def require_dense_shape(where: str, rows: int, labels: int) -> None:
    """Refuse labels that are too many for an array with a cell for each row and label."""
    require_shape(where, rows, 0, labels)
    require_within(where, "rows × labels", rows * labels, MAX_DENSE_VALUES)

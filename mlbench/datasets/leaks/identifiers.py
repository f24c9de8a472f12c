"""Telling row numbers and repeating identifiers from measurements and categories."""

import re

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.datasets.leaks.association import share_given_away
from mlbench.datasets.leaks.columns import Column

# Measured numbers would all differ less often than this.
_UNLIKELY = 1e-6
# An index that starts again, where tables were joined, still counts up in this share of rows.
_COUNTING = 0.98
_FEWEST_COUNTED = 10

# A category may have this many values, so a column with more is none.
_MOST_CATEGORIES = 100
_FEWEST_OWNERS = 5
_LEAST_SHARE = 0.05
# Rows are shuffled among this many neighbouring numbers, over which a measurement changes little.
_NEIGHBOURS = 4
# Ten patients look just like ten categories. Only there does a heading settle it.
_OWNER = re.compile(
    r"(.*[ _.-])?(account|author|client|customer|participant|patient|session|speaker|subject|user)"
    r"[ _.-]?(id|no|nr|number|key)|author|client|customer|participant|patient|speaker|user",
    re.IGNORECASE,
)


def is_row_number(column: Column) -> bool:
    """Tell whole numbers that count the rows, in any order and with any gaps.

    Measured numbers that lay so close together would repeat, as birthdays do.
    """
    values = column.known
    if column.words is not None or column.holds_dates or len(values) < 2 or not column.is_whole:
        return False
    if len(values) >= _FEWEST_COUNTED and np.mean(np.diff(values) == 1) >= _COUNTING:
        return True
    gaps = np.diff(np.sort(values))
    if column.may_hold_times and np.median(gaps) > 1:  # a reading each day, say
        return False
    if not gaps.all() or not gaps.max() < 2**53:
        return False
    n_possible = gaps.sum() / np.gcd.reduce(gaps.astype(np.int64)) + 1
    return bool(np.log1p(-np.arange(len(values)) / n_possible).sum() < np.log(_UNLIKELY))


def owners(column: Column) -> Array:
    """Number the rows by their values. A row that has none gets a number of its own.

    A value that over a third of the rows have, such as 0 or "guest", stands for none.
    """
    _, numbers, sizes = np.unique(column.values, return_inverse=True, return_counts=True)
    has_none = np.isnan(column.values) | (3 * sizes[numbers] > len(numbers))
    return np.where(has_none, len(sizes) + np.arange(len(numbers)), numbers)


def may_be_identifier(column: Column) -> bool:
    """Tell a column of many values with few rows each. A category has few values, with many."""
    if not column.is_whole or column.holds_dates:
        return False
    sizes = np.unique(column.known, return_counts=True)[1]
    sizes = sizes[3 * sizes <= len(column.values)]
    if not (sizes > 1).any():
        return False
    if len(sizes) > _MOST_CATEGORIES:
        return True
    if _OWNER.fullmatch(column.name):
        return len(sizes) >= _FEWEST_OWNERS
    # So many equally common values would make two rows agree as often as these do.
    n_rows = sizes.sum()
    n_effective = n_rows * (n_rows - 1) / (sizes @ (sizes - 1))
    # A mistake about a feature would lose it, so there the evidence must be stronger.
    is_feature = column.position is not None
    needed = max(20, 2 * np.sqrt(n_rows)) if is_feature else max(15, np.sqrt(n_rows))
    return bool(n_effective >= needed and len(sizes) >= 15)


def identifier_share(column: Column, labels: Matrix) -> float:
    """Return the share of the `standardised` labels' variance that a value gives away, or 0.

    Rows of one age share labels too, but no more than rows that are a year apart do. So numbers
    count only for what equal ones share beyond neighbouring ones.
    """
    blocks = np.unique(owners(column), return_inverse=True)[1]
    if column.words is not None or _OWNER.fullmatch(column.name):
        return share_given_away(labels, blocks, _LEAST_SHARE)
    # A label may start at one age. For some offset, that cliff lies between two neighbourhoods.
    shares = []
    for offset in range(_NEIGHBOURS):
        neighbourhoods = (blocks + offset) // _NEIGHBOURS
        shares.append(share_given_away(labels, blocks, _LEAST_SHARE, neighbourhoods))
        if not shares[-1]:
            break
    return min(shares)

"""Telling row numbers and repeating identifiers from measurements and categories."""

import re

import numpy as np
from scipy.special import pdtr

from mlbench._utils.arrays import Array
from mlbench._utils.limits import MAX_CATEGORIES
from mlbench.data.leaks.association import LabelStatistics, share_explained, share_given_away
from mlbench.data.leaks.columns import Column
from mlbench.data.leaks.label_copies import sorts_labels

# Measured numbers would repeat so seldom less often than this.
_UNLIKELY = 1e-6
# Row numbers count up, or differ, in this share of rows: tables get joined, and rows edited.
_COUNTING = 0.98
_FEWEST_COUNTED = 10
# Wider gaps than this share of them are jumps between ranges of numbers.
_USUAL_GAPS = 0.95

# A column of so few values is a category, unless its heading names an owner.
_FEWEST_VALUES = 15
_FEWEST_OWNERS = 5
# An identifier must give away this share of the labels' variance.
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
    """Return whether a column has whole numbers that count the rows, in any order, with any gaps.

    Measured numbers that lay so close together would repeat, as birthdays do.
    """
    values = column.known
    if column.words is not None or column.holds_dates or len(values) < 2 or not column.is_whole:
        return False
    if np.abs(values).max() >= 2**62:  # their differences would overflow
        return False
    if len(values) >= _FEWEST_COUNTED and np.mean(np.diff(values) == 1) >= _COUNTING:
        return True

    different = column.tally[0].astype(np.int64)
    if len(different) < _COUNTING * len(values):
        return False
    gaps = np.diff(different)
    if column.may_hold_times and np.median(gaps) > 1:  # a reading each day, say
        return False

    # Estimate how many numbers there were to draw from, in the unit that all the gaps share.
    steps = gaps / np.gcd.reduce(gaps)
    n_possible = np.minimum(steps, np.quantile(steps, _USUAL_GAPS, method="higher")).sum() + 1
    # The repeats that chance gives are about Poisson, and this mean gives none its exact chance.
    expected = -np.log1p(-np.arange(len(different)) / n_possible).sum()
    return bool(pdtr(len(values) - len(different), expected) < _UNLIKELY)


def owners(column: Column) -> Array:
    """Number the rows from 0 by their values. A row that has none gets a number of its own.

    A value that over a third of the rows have, such as 0 or "guest", stands for none.
    """
    different, sizes = column.tally
    rank = different.searchsorted(column.values)  # NaN comes after them all
    is_real = np.append(3 * sizes <= len(rank), False)
    has_none = ~is_real[rank]
    numbers_of_values = is_real.cumsum()[rank] - 1
    new_numbers = is_real.sum() + has_none.cumsum() - 1
    return np.where(has_none, new_numbers, numbers_of_values)


def may_be_identifier(column: Column) -> bool:
    """Return whether a column has many values with few rows each, unlike a category."""
    sizes = column.tally[1]
    sizes = sizes[3 * sizes <= len(column.values)]  # as in `owners`
    if column.holds_dates or not (sizes > 1).any():
        return False
    if len(sizes) > MAX_CATEGORIES:
        return True
    if _OWNER.fullmatch(column.name):
        return len(sizes) >= _FEWEST_OWNERS
    # So many equally common values would make two rows agree as often as these do.
    n_rows = sizes.sum()
    n_effective = n_rows * (n_rows - 1) / (sizes @ (sizes - 1))
    if column.holds_codes:
        needed = _FEWEST_VALUES
    elif not column.is_feature:
        needed = max(_FEWEST_VALUES, np.sqrt(n_rows))
    else:  # a mistake about a feature would lose it, so there the evidence must be stronger
        needed = max(20, 2 * np.sqrt(n_rows))
    return bool(n_effective >= needed and len(sizes) >= _FEWEST_VALUES)


def identifier_share(column: Column, labels: LabelStatistics) -> float:
    """Return the share of the labels' variance that a row's value gives away, or 0.

    Rows of one age share labels too, but no more than rows that are a year apart do. So numbers
    count only for what equal ones share beyond neighbouring ones.
    """
    blocks = owners(column)
    in_all = share_explained(labels, blocks)
    if in_all < _LEAST_SHARE / 2:  # most columns end here, which keeps wide tables quick
        return 0.0
    # Identifiers that were handed out in a file sorted by label are like their neighbours.
    is_sorted = not column.is_feature and sorts_labels(column, labels)
    if column.words is not None or is_sorted or _OWNER.fullmatch(column.name):
        return share_given_away(labels, blocks, _LEAST_SHARE)
    least = _LEAST_SHARE
    if len(column.tally[0]) <= MAX_CATEGORIES and not column.holds_codes:
        least = max(least, in_all / 2)  # labels may change in a few steps, as over a day's hours
    # A label may start at one age. For some offset, that cliff lies between two neighbourhoods.
    shares = []
    for offset in range(_NEIGHBOURS):
        neighbourhoods = (blocks + offset) // _NEIGHBOURS
        shares.append(share_given_away(labels, blocks, least, neighbourhoods))
        if not shares[-1]:
            break
    return min(shares)

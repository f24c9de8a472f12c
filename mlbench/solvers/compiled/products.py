"""Products with CSR matrices, given as their three arrays. Sums run in the order of the entries."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine

# So many rows are transposed at a time, which then stay in the nearest cache.
_TILE = 64


@kernel
def sparse_times_dense(starts: Array, columns: Array, values: Array, M: Array, out: Array) -> None:
    """Set `out` (n × m) to XM, for X n × d and M d × m."""
    for row in range(len(out)):
        combine(out, row, M, columns, values, starts[row], starts[row + 1])


@kernel
def dense_times_transposed(
    A: Array, starts: Array, columns: Array, values: Array, out: Array
) -> None:
    """Set `out` (m × n) to AXᵀ, for A m × d and X n × d."""
    m, d = A.shape
    # Padding lets one pass over a row's entries serve up to 32 of A's rows.
    width = 8 if m <= 8 else 16 if m <= 16 else max(m, 32)
    block, tile = np.zeros((d, width), A.dtype), np.empty((_TILE, width), A.dtype)
    for first in range(0, d, _TILE):
        for k in range(m):
            for j in range(first, min(first + _TILE, d)):
                block[j, k] = A[k, j]
    for first in range(0, out.shape[1], _TILE):
        count = min(_TILE, out.shape[1] - first)
        for at in range(count):
            combine(tile, at, block, columns, values, starts[first + at], starts[first + at + 1])
        for k in range(m):
            for at in range(count):
                out[k, first + at] = tile[at, k]


@kernel
def rows_times_block(
    starts: Array, columns: Array, values: Array, slots: Array, block: Array, out: Array
) -> None:
    """Set `out` (m × n) to AXᵀ. Row `slots[j]` of `block` is A's column j, or −1 if empty."""
    longest = 0
    for row in range(out.shape[1]):  # NumPy's way takes seconds to compile
        longest = max(longest, starts[row + 1] - starts[row])
    picked, weights = np.empty(longest, np.int32), np.empty(longest, values.dtype)
    total = np.empty((1, block.shape[1]), block.dtype)
    for row in range(out.shape[1]):
        count = 0
        for at in range(starts[row], starts[row + 1]):
            picked[count], weights[count] = slots[columns[at]], values[at]
            count += picked[count] >= 0
        combine(total, 0, block, picked, weights, 0, count)
        for k in range(len(out)):
            out[k, row] = total[0, k]


@kernel
def add_listed_products(
    starts: Array,
    columns: Array,
    values: Array,
    list_starts: Array,
    list_ends: Array,
    listed_rows: Array,
    listed_values: Array,
    width: int,
    out: Array,
) -> None:
    """Add AXᵀ to the first `width` columns of `out` (m × n). The CSR matrix is A.

    Column j of X lists its rows, rising, and their values, from `list_starts[j]` to `list_ends[j]`.
    """
    for row in range(len(out)):
        sums = out[row]
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            for place in range(list_starts[column], list_ends[column]):
                other = listed_rows[place]
                if other >= width:
                    break
                sums[other] += value * listed_values[place]

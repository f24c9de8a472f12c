"""Lloyd's algorithm for k-means on sparse rows.

A cluster is kept as the sum of its rows, so a pass changes only the entries of the rows that move.
The sums are stored by feature, in strips of up to LANES clusters: cluster c is lane c % LANES of
strip c // LANES.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import combine
from mlbench.solvers.lane_count import LANES

_FAR = 1e30


@subkernel(fastmath={"nnan", "nsz"})
def _find_nearest(
    X: tuple, rows: Array, sums: Array, sizes: Array, squares: Array, nearest: Array
) -> None:
    """Set each row's `nearest` cluster, whose mean c has the greatest xᵀc − ‖c‖²/2."""
    starts, columns, values = X
    dtype = sums.dtype
    best = np.full(len(rows), -_FAR, dtype)
    products = np.zeros((1, LANES), dtype)
    scales, offsets = np.empty(LANES, dtype), np.empty(LANES, dtype)
    for strip in range(len(sums)):
        for lane in range(LANES):
            cluster = strip * LANES + lane
            scales[lane], offsets[lane] = 0, _FAR
            if cluster < len(sizes):
                scales[lane] = 1 / sizes[cluster]
                offsets[lane] = squares[cluster] / (2 * sizes[cluster] ** 2)
        block = sums[strip]
        for at in range(len(rows)):
            combine(products, 0, block, columns, values, starts[rows[at]], starts[rows[at] + 1])
            # Two passes over the lanes vectorise, where one that kept the best so far would not.
            greatest = best[at]
            for lane in range(LANES):
                products[0, lane] = products[0, lane] * scales[lane] - offsets[lane]
                greatest = max(greatest, products[0, lane])
            if greatest > best[at]:
                first = np.int32(LANES)
                for lane in range(LANES):
                    first = min(first, np.int32(lane if products[0, lane] == greatest else LANES))
                best[at], nearest[at] = greatest, strip * LANES + first


@kernel
def _add_row(
    X: tuple, row: int, sign: int, cluster: int, sums: Array, sizes: Array, squares: Array
) -> None:
    """Add a row to a cluster, or take it away. `squares` holds the sums' squared lengths."""
    starts, columns, values = X
    strip, lane = np.uint64(cluster // LANES), np.uint64(cluster % LANES)
    growth = 0.0
    for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        column = np.uint64(columns[at])
        old = np.float64(sums[strip, column, lane])
        sums[strip, column, lane] = old + sign * values[at]
        growth += np.float64(sums[strip, column, lane]) ** 2 - old**2
    sizes[cluster] += sign
    squares[cluster] += growth


@kernel
def lloyd(
    X: tuple, rows: Array, clusters: Array, sums: Array, max_passes: int, few_moves: int
) -> Array:
    """Cluster these rows of a CSR matrix, given as its three arrays. Return the clusters' sizes.

    At first `clusters` names each cluster once, and is −1 for the other rows. `sums` (strips ×
    features × lanes) is zero, and is filled in. It stops once a pass has at most `few_moves`.
    """
    k = clusters.max() + 1
    sizes, squares = np.zeros(k, np.int64), np.zeros(k)
    nearest = clusters.copy()
    for count in range(max_passes + 1):
        n_moved = 0
        for at in range(len(rows)):
            old, new = clusters[at] if count else -1, nearest[at]
            # A cluster's last row stays, so that it keeps a mean.
            if new == old or (old >= 0 and sizes[old] == 1):
                continue
            for cluster, sign in ((old, -1), (new, 1)):
                if cluster >= 0:
                    _add_row(X, rows[at], sign, cluster, sums, sizes, squares)
            clusters[at] = new
            n_moved += 1
        if count == max_passes or (count and n_moved <= few_moves):
            break
        _find_nearest(X, rows, sums, sizes, squares, nearest)
    return sizes

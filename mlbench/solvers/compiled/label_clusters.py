"""Describing labels by their rows, and clustering them."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import combine

# Sizes are sorted into bins by their leading bits in single precision: 16 bins to a factor of two.
_IGNORED_BITS = 19


@kernel
def label_means(
    X: tuple, width: int, row_starts: Array, rows: Array, most: int
) -> tuple[Array, Array, Array]:
    """Return each label's mean row, cut to its `most` largest entries and scaled to unit length.

    Label j has the rows `rows[row_starts[j]:row_starts[j + 1]]` of X, a CSR matrix's three arrays.
    The result is the values and the columns, label after label, and how many each label has.
    """
    n_labels, end = len(row_starts) - 1, 0
    values, columns = np.empty(n_labels * most, np.float32), np.empty(n_labels * most, np.int32)
    x_starts, x_columns, x_values = X
    sums = np.zeros(width, np.float32)
    touched, totals = np.empty(width + 1, np.uint32), np.empty(width, np.float32)
    last_label = np.zeros(width, np.int64)  # counted from 1
    counts = np.zeros(n_labels, np.int64)
    for label in range(n_labels):
        n_touched = 0
        for row in rows[row_starts[label] : row_starts[label + 1]]:
            for at in range(np.uint64(x_starts[row]), np.uint64(x_starts[row + 1])):
                column = np.uint32(x_columns[at])
                touched[n_touched] = column
                n_touched += last_label[column] <= label
                last_label[column] = label + 1
                sums[column] += x_values[at]
        for at in range(n_touched):
            totals[at], sums[touched[at]] = sums[touched[at]], 0
        count = _keep_largest(touched, totals[:n_touched], most)

        square_length = 0.0
        for at in range(count):
            square_length += np.float64(totals[at]) ** 2
        scale = 1 / np.sqrt(square_length) if square_length else 0.0
        for at in range(count):
            columns[end + at], values[end + at] = touched[at], totals[at] * scale
        counts[label] = count
        end += count
    return values[:end], columns[:end], counts


@subkernel
def _keep_largest(columns: Array, values: Array, most: int) -> int:
    """Move the entries of the largest sizes to the front, and count them.

    Sizes within a few per cent of each other count as equal, which saves sorting them.
    """
    if len(values) <= most:
        return len(values)
    # Plain loops compile in a fraction of the time that NumPy's expressions take.
    bits, depths, top_bin = values.view(np.int32), np.empty(len(values), np.int32), 0
    for at in range(len(values)):
        depths[at] = (bits[at] & 0x7FFFFFFF) >> _IGNORED_BITS
        top_bin = max(top_bin, depths[at])
    histogram = np.zeros(256, np.int64)
    for at in range(len(depths)):
        depths[at] = min(top_bin - depths[at], 255)  # how far below the largest
        histogram[depths[at]] += 1
    last_depth, room = 0, most
    while histogram[last_depth] < room:
        room -= histogram[last_depth]
        last_depth += 1

    count = 0
    for at in range(len(depths)):
        fits_last_bin = (depths[at] == last_depth) & (room > 0)
        columns[count], values[count] = columns[at], values[at]
        count += (depths[at] < last_depth) | fits_last_bin
        room -= fits_last_bin
    return count


@kernel
def cosines_with_means(
    vectors: tuple, clusters: Array, sums: Array, cosines: Array, nearest: Array, best: Array
) -> None:
    """Set `cosines` (m × k) to unit vectors' cosines with the means of the clusters 0 to k − 1.

    `vectors` is a CSR matrix's three arrays (m × d), `clusters` has their clusters, and `sums`
    (d × k) is room to work in. `nearest` and `best` (m) get each vector's nearest and its cosine.
    """
    starts, columns, values = vectors
    k = sums.shape[1]
    sums[:] = 0
    for vector, cluster in enumerate(clusters):
        if 0 <= cluster < k:
            for at in range(np.uint64(starts[vector]), np.uint64(starts[vector + 1])):
                sums[columns[at], np.uint32(cluster)] += values[at]
    # A sum's square length is the sum of its products with its members.
    square_lengths = np.zeros(k, np.float32)
    for vector, cluster in enumerate(clusters):
        combine(cosines, vector, sums, columns, values, starts[vector], starts[vector + 1])
        if 0 <= cluster < k:
            square_lengths[cluster] += cosines[vector, cluster]
    scales = np.float32(1) / np.sqrt(np.maximum(square_lengths, np.float32(1e-12)))
    for vector in range(len(clusters)):
        favourite, highest = 0, np.float32(-2)
        for cluster in range(k):
            cosine = cosines[vector, cluster] * scales[cluster]
            cosines[vector, cluster] = cosine
            favourite = cluster if cosine > highest else favourite
            highest = cosine if cosine > highest else highest
        nearest[vector], best[vector] = favourite, highest


@kernel
def assign(
    cosines: Array, nearest: Array, best: Array, order: Array, k: int, capacity: int
) -> Array:
    """Give each vector in turn the nearest of k clusters that has room, and return the clusters.

    The first three arrays hold the results of `cosines_with_means` for each group of clusters.
    """
    n_groups, m, width = cosines.shape
    clusters = np.empty(m, np.int64)
    for vector in range(m):
        best_group = 0
        for group in range(1, n_groups):
            best_group = group if best[group, vector] > best[best_group, vector] else best_group
        clusters[vector] = best_group * width + nearest[best_group, vector]

    room = np.zeros(n_groups * width, np.int64)
    for cluster in range(k):
        room[cluster] = capacity
    for vector in order:
        if not room[clusters[vector]]:
            chosen, highest = -1, np.float32(0)
            for group in range(n_groups):
                for lane in range(width):
                    cluster, cosine = group * width + lane, cosines[group, vector, lane]
                    if room[cluster] and (chosen < 0 or cosine > highest):
                        chosen, highest = cluster, cosine
            clusters[vector] = chosen
        room[clusters[vector]] -= 1
    return clusters

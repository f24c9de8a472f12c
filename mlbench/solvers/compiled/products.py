"""Products with CSR matrices, given as their three arrays. Sums run in the order of the entries."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

# So many rows are transposed at a time, which then stay in the nearest cache.
_TILE = 64
# The columns that are summed at once: the most of these that the matrix has.
_LANES = (1, 8, 16, 32)


@intrinsic
def _combine(
    typing: Any, out: Any, row: Any, M: Any, picked: Any, weights: Any, start: Any, end: Any
) -> Any:
    """Set a row of `out` to the sum of M's rows `picked[start:end]`, times their weights.

    The sums are held in registers. Numba's own loop would store them after every entry, and count
    the arrays' references at every call, which takes several times as long.
    """
    if {out.layout, M.layout, picked.layout, weights.layout} != {"C"}:
        return None
    return types.void(out, types.intp, M, picked, weights, types.intp, types.intp), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kinds, (_, row, *_, start, end) = signature.args, arguments
    out, M, picked, weights = (
        context.make_array(kinds[at])(context, builder, arguments[at]) for at in (0, 2, 3, 4)
    )
    width = builder.extract_value(M.shape, 1)

    def sum_columns(first: Any, lanes: int) -> None:
        vector = ir.VectorType(context.get_data_type(kinds[0].dtype), lanes)
        zeros = ir.VectorType(cgutils.int32_t, lanes)(None)

        def place(matrix: Any, row: Any) -> Any:
            entry = builder.gep(matrix.data, [builder.add(builder.mul(row, width), first)])
            return builder.bitcast(entry, vector.as_pointer())

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, end, start=start) as loop:
            other, weight = (
                builder.load(builder.gep(a.data, [loop.index])) for a in (picked, weights)
            )
            other = context.cast(builder, other, kinds[3].dtype, types.intp)
            weight = builder.insert_element(vector(None), weight, cgutils.int32_t(0))
            term = builder.load(place(M, other), align=1)
            term = builder.fmul(builder.shuffle_vector(weight, weight, zeros), term)
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), place(out, row), align=1)

    for lanes, more in zip(_LANES, (*_LANES[1:], 2**62), strict=True):
        step = width.type(lanes)
        enough = builder.icmp_signed(">=", width, step)
        no_more = builder.icmp_signed("<", width, width.type(more))
        with (
            builder.if_then(builder.and_(enough, no_more)),
            cgutils.for_range_slice(builder, width.type(0), width, step) as (first, _),
        ):
            # The last run ends with the row, so it may sum some columns again.
            last = builder.sub(width, step)
            sum_columns(builder.select(builder.icmp_signed("<", first, last), first, last), lanes)


@kernel
def sparse_times_dense(starts: Array, columns: Array, values: Array, M: Array, out: Array) -> None:
    """Set `out` (n × m) to XM, for X n × d and M d × m."""
    for row in range(len(out)):
        _combine(out, row, M, columns, values, starts[row], starts[row + 1])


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
            _combine(tile, at, block, columns, values, starts[first + at], starts[first + at + 1])
        for k in range(m):
            for at in range(count):
                out[k, first + at] = tile[at, k]


@kernel
def rows_times_block(
    starts: Array, columns: Array, values: Array, slots: Array, block: Array, out: Array
) -> None:
    """Set `out` (m × n) to AXᵀ. Row `slots[j]` of `block` is A's column j, or −1 if empty."""
    longest = (starts[1:] - starts[:-1]).max()
    picked, weights = np.empty(longest, np.int32), np.empty(longest, values.dtype)
    total = np.empty((1, block.shape[1]), block.dtype)
    for row in range(out.shape[1]):
        count = 0
        for at in range(starts[row], starts[row + 1]):
            picked[count], weights[count] = slots[columns[at]], values[at]
            count += picked[count] >= 0
        _combine(total, 0, block, picked, weights, 0, count)
        for k in range(len(out)):
            out[k, row] = total[0, k]


@kernel
def picked_times_dense(
    starts: Array, columns: Array, values: Array, picked: Array, M: Array, out: Array
) -> None:
    """Set each `out[j]` (p × m) to the product of X's rows `picked[j]` with `M[j]` (d × m)."""
    for j in range(len(out)):
        own, weights = out[j], M[j]
        for at, row in enumerate(picked[j]):
            _combine(own, at, weights, columns, values, starts[row], starts[row + 1])

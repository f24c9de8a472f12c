"""Products with CSR matrices, given as their three arrays. Sums run in the order of the entries."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mlbench.arrays import Array
from mlbench.solvers.compiled import kernel


def _summing(lanes: int) -> Any:
    """Make `_combine` for this many columns, from `first`, with the sums held in registers.

    Numba's own loop would store them after every entry, and take three times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (row, first, start, end) = signature.args[:4], arguments[4:]
        out, M, picked, weights = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds, arguments, strict=False)
        )
        vector = ir.VectorType(context.get_data_type(kinds[0].dtype), lanes)
        width, zeros = (
            builder.extract_value(M.shape, 1),
            ir.VectorType(cgutils.int32_t, lanes)(None),
        )

        def place(matrix: Any, row: Any) -> Any:
            entry = builder.gep(matrix.data, [builder.add(builder.mul(row, width), first)])
            return builder.bitcast(entry, vector.as_pointer())

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, end, start=start) as loop:
            other, weight = (
                builder.load(builder.gep(a.data, [loop.index])) for a in (picked, weights)
            )
            other = context.cast(builder, other, kinds[2].dtype, types.intp)
            weight = builder.insert_element(vector(None), weight, cgutils.int32_t(0))
            term = builder.load(place(M, other), align=1)
            term = builder.fmul(builder.shuffle_vector(weight, weight, zeros), term)
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), place(out, row), align=1)

    def declare(
        typing: Any,
        out: Any,
        M: Any,
        picked: Any,
        weights: Any,
        row: Any,
        first: Any,
        start: Any,
        end: Any,
    ) -> Any:
        if {out.layout, M.layout, picked.layout, weights.layout} != {"C"}:
            return None
        return types.void(out, M, picked, weights, *[types.intp] * 4), generate

    return intrinsic(declare)


_sum_32, _sum_8, _sum_1 = map(_summing, (32, 8, 1))


@kernel(inline="always")
def _combine(
    out: Array, row: int, M: Array, picked: Array, weights: Array, start: int, end: int
) -> None:
    """Set a row of `out` to a weighted sum of M's rows. The last columns may be summed twice."""
    width = M.shape[1]
    for first in range(0, width, 32 if width >= 32 else 8 if width >= 8 else 1):
        if width >= 32:
            _sum_32(out, M, picked, weights, row, min(first, width - 32), start, end)
        elif width >= 8:
            _sum_8(out, M, picked, weights, row, min(first, width - 8), start, end)
        else:
            _sum_1(out, M, picked, weights, row, first, start, end)


@kernel
def sparse_times_dense(starts: Array, columns: Array, values: Array, M: Array, out: Array) -> None:
    """Set `out` (n × m) to XM, for X n × d and M d × m."""
    for row in range(len(out)):
        _combine(out, row, M, columns, values, starts[row], starts[row + 1])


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

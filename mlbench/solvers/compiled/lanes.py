"""Operations on a matrix's rows in the processor's vector lanes, which any kernel may call."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# The columns that are summed at once: the most of these that the matrix has.
_LANES = (1, 8, 16, 32)


@intrinsic
def combine(
    typing: Any, out: Any, row: Any, M: Any, picked: Any, weights: Any, start: Any, end: Any
) -> Any:
    """Set a row of `out` to the sum of M's rows `picked[start:end]`, times their weights.

    The sums are held in registers. Numba's own loop would store them after every entry, and count
    the arrays' references at every call, which takes several times as long.
    """
    if {out.layout, M.layout, picked.layout, weights.layout} != {"C"}:
        return None
    return types.void(
        out, types.intp, M, picked, weights, types.intp, types.intp
    ), _generate_combine


def _generate_combine(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kinds, (_, row, *_, start, end) = signature.args, arguments
    out, M, picked, weights = (
        context.make_array(kinds[at])(context, builder, arguments[at]) for at in (0, 2, 3, 4)
    )
    width = builder.extract_value(M.shape, 1)

    def sum_columns(first: Any, lanes: int) -> None:
        vector = ir.VectorType(context.get_data_type(kinds[0].dtype), lanes)

        def place(matrix: Any, row: Any) -> Any:
            entry = builder.gep(matrix.data, [builder.add(builder.mul(row, width), first)])
            return builder.bitcast(entry, vector.as_pointer())

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, end, start=start) as loop:
            other, weight = (
                builder.load(builder.gep(a.data, [loop.index])) for a in (picked, weights)
            )
            other = context.cast(builder, other, kinds[3].dtype, types.intp)
            term = builder.load(place(M, other), align=1)
            term = builder.fmul(_in_every_lane(builder, weight, vector), term)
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


@intrinsic(prefer_literal=True)
def spread(
    typing: Any, M: Any, picked: Any, weights: Any, start: Any, end: Any, steps: Any, lanes: Any
) -> Any:
    """Add `steps`, times their weights, to M's rows `picked[start:end]`.

    M has `lanes` columns, which must be a constant. The steps are held in registers.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = signature.args
        M, picked, weights, steps = (
            context.make_array(kinds[at])(context, builder, arguments[at]) for at in (0, 1, 2, 5)
        )
        vector = ir.VectorType(context.get_data_type(kinds[0].dtype), lanes.literal_value)
        step = builder.load(builder.bitcast(steps.data, vector.as_pointer()), align=1)
        rows = builder.bitcast(M.data, vector.as_pointer())
        with cgutils.for_range(builder, arguments[4], start=arguments[3]) as loop:
            row = builder.load(builder.gep(picked.data, [loop.index]))
            weight = builder.load(builder.gep(weights.data, [loop.index]))
            place = builder.gep(rows, [context.cast(builder, row, kinds[1].dtype, types.intp)])
            term = builder.fmul(_in_every_lane(builder, weight, vector), step)
            builder.store(builder.fadd(builder.load(place, align=1), term), place, align=1)

    return types.void(M, picked, weights, types.intp, types.intp, steps, lanes), generate


@intrinsic(prefer_literal=True)
def lanes_beyond(typing: Any, M: Any, row: Any, limit: Any, lanes: Any) -> Any:
    """Return an integer with a bit for each entry of M's row whose size exceeds the limit.

    M has `lanes` columns, which must be a constant of at most 64.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(M.dtype), lanes.literal_value)
        data = context.make_array(M)(context, builder, arguments[0]).data
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])
        entries = builder.load(place, align=1)
        limits = _in_every_lane(builder, arguments[2], vector)
        is_beyond = builder.or_(
            builder.fcmp_ordered(">", entries, limits),
            builder.fcmp_ordered(">", builder.fneg(entries), limits),
        )
        return builder.zext(builder.bitcast(is_beyond, ir.IntType(vector.count)), ir.IntType(64))

    return types.uint64(M, types.intp, M.dtype, lanes), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to load the cache line at a position of a flattened array. It may be past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the nearest cache, of data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.intp), generate


def _in_every_lane(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)(None))

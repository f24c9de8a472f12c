"""A type for kernels: `LANES` numbers in single precision, which stay in the processor's registers.

Arithmetic works lane by lane, and a plain number stands for itself in every lane. A comparison
gives 1 or 0 in each. Numba's own loops over lanes would go through memory at every step.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mlbench.solvers.lane_count import LANES

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
# A product and a sum may be fused, where the processor can do that.
_FUSED = ("contract",)
# The layout of a number in single precision.
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _define(function: Callable[..., Any], generate: Callable[..., Any]) -> None:
    """Let a Python function of two numbers take vectors."""

    @type_callable(function)
    def infer(context: Any) -> Callable[..., Any]:
        return lambda left, right: _VECTOR if _VECTOR in (left, right) else None

    @lower_builtin(function, _VectorType, _VectorType)
    @lower_builtin(function, _VectorType, types.Number)
    @lower_builtin(function, types.Number, _VectorType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return generate(builder, *(_as_vector(context, builder, *pair) for pair in operands))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FUSED)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, *pair: builder.uitofp(builder.fcmp_ordered(sign, *pair), _FLOATS)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, *pair: builder.select(builder.fcmp_ordered(sign, *pair), *pair)


def larger(left: Any, right: Any) -> Any:
    """Return the larger number in each lane. Only a kernel can call it."""
    raise NotImplementedError


def smaller(left: Any, right: Any) -> Any:
    """Return the smaller number in each lane. Only a kernel can call it."""
    raise NotImplementedError


_define(operator.add, _arithmetic("fadd"))
_define(operator.iadd, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.truediv, _arithmetic("fdiv"))
_define(operator.eq, _comparison("=="))
_define(larger, _choice(">"))
_define(smaller, _choice("<"))


@intrinsic
def filled(typing: Any, number: Any) -> Any:
    """Return a vector with this number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], types.float32)

    return _VECTOR(types.float32), generate


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_data_type(array.dtype), LANES)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """Read a vector from a contiguous array of floats or bytes, whose last axis is the lanes.

    The position counts vectors, through all the other axes.
    """
    if array.layout != "C" or array.dtype not in (types.float32, types.uint8):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = builder.load(_address(context, builder, array, arguments), align=1)
        return builder.uitofp(entries, _FLOATS) if array.dtype == types.uint8 else entries

    return _VECTOR(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""
    if array.layout != "C" or array.dtype != types.float32:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=1)

    return types.void(array, types.intp, _VECTOR), generate


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """Add up the lanes, in pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, half = arguments[0], LANES // 2
        while half:
            partners = _INTEGERS([lane ^ half for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
            half //= 2
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float32(_VECTOR), generate


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Evaluate by Horner's rule. The constant term comes first."""
    total = _FLOATS(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        product = builder.fmul(total, x, flags=_FUSED)
        total = builder.fadd(product, _FLOATS(coefficient), flags=_FUSED)
    return total


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """Return eˣ to five digits, for x between −80 and 80."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # eˣ = 2ᵏ·2ᶠ for a whole k and |f| ≤ ½. The bits of a float hold the first factor.
        power = builder.fmul(arguments[0], _FLOATS(1 / math.log(2)))
        biased = builder.fptosi(builder.fadd(power, _FLOATS(_EXPONENT_BIAS + 0.5)), _INTEGERS)
        whole = builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)
        series = [math.log(2) ** order / math.factorial(order) for order in range(6)]
        rest = _polynomial(builder, builder.fsub(power, whole), series)
        bits = builder.shl(biased, _INTEGERS(_MANTISSA_BITS))
        return builder.fmul(rest, builder.bitcast(bits, _FLOATS))

    return _VECTOR(_VECTOR), generate


@intrinsic
def log1p(typing: Any, vector: Any) -> Any:
    """Return log(1 + x) to six digits, for x ≥ 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Divide 1 + x by 2ᵏ, to leave 1 + f with f below 1. A small x keeps all its digits.
        x, shift = arguments[0], _INTEGERS(_MANTISSA_BITS)
        biased = builder.lshr(builder.bitcast(builder.fadd(x, _FLOATS(1.0)), _INTEGERS), shift)
        whole = builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)
        power = builder.bitcast(builder.shl(biased, shift), _FLOATS)
        rest = builder.fdiv(builder.fadd(x, builder.fsub(_FLOATS(1.0), power)), power)
        # log(1 + f) is 2·artanh(f/(2 + f)), whose series converges quickly.
        ratio = builder.fdiv(rest, builder.fadd(rest, _FLOATS(2.0)))
        series = [2 / order for order in range(1, 13, 2)]
        of_rest = builder.fmul(ratio, _polynomial(builder, builder.fmul(ratio, ratio), series))
        return builder.fadd(of_rest, builder.fmul(whole, _FLOATS(math.log(2))))

    return _VECTOR(_VECTOR), generate

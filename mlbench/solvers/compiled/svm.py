"""Newton's method for a support vector machine on a few features.

A row's shortfall is t = 1 − its margin. The hinge max(t, 0) is smoothed to a parabola where t lies
between 0 and a width h, so that its slope is clip(t/h, 0, 1). Only the rows in that bend add to
the Hessian. The width shrinks until the duality gap is small enough.

Passes over all the rows keep the features' precision, and are written so that they vectorise.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel

_MAX_ITERATIONS = 100
_MAX_TRIALS = 40
_ENOUGH_ROWS = 512
# A line search ends where the slope has fallen to this share of its first size.
_FLAT = 0.02
# With a small C the objective hardly depends on the weights, so they must settle to this share.
_SETTLED = 0.05
_FINITE = {"reassoc", "contract", "nnan", "nsz"}


@subkernel(fastmath=_FINITE)
def _set_margins(Z: Array, costs: Array, w: Array, out: Array) -> None:
    """Set `out` to each row's sign times its score."""
    real = Z.dtype.type
    k, n = Z.shape
    for i in range(n):
        out[i] = w[k]
    for j in range(k):
        weight = real(w[j])
        for i in range(n):
            out[i] += weight * Z[j, i]
    for i in range(n):
        out[i] = out[i] if costs[i] > 0 else -out[i]


@subkernel(fastmath=_FINITE)
def _set_gradient(
    Z: Array, costs: Array, shortfalls: Array, bend: float, width: float, pulls: Array, out: Array
) -> tuple[float, float]:
    """Set `out` to the smoothed loss's gradient, as if the rows up to `bend` were in the bend.

    Returns the hinge loss, and the part of the duality gap that the smoothing causes.
    """
    real = Z.dtype.type
    zero, one, end, steepness = real(0), real(1), real(bend), real(1 / width)
    k, n = Z.shape
    hinge = gap = total = zero
    for i in range(n):
        shortfall = max(shortfalls[i], zero)
        slope = shortfall * steepness if shortfall < end else one
        pulls[i] = costs[i] * slope
        total += pulls[i]
        hinge += abs(costs[i]) * shortfall
        gap += abs(costs[i]) * shortfall * (one - slope)
    out[k] = -total
    for j in range(k):
        total = zero
        for i in range(n):
            total += pulls[i] * Z[j, i]
        out[j] = -total
    return float(hinge), float(gap)


@subkernel(fastmath=_FINITE)
def _set_hessian(Z: Array, costs: Array, shortfalls: Array, bend: float, out: Array) -> None:
    """Estimate the lower triangle of Σᵢ cᵢ(zᵢ, 1)(zᵢ, 1)ᵀ, over the rows with 0 < t < bend."""
    k, n = Z.shape
    bent = np.empty(n, np.uint32)
    count, end = np.uint64(0), Z.dtype.type(bend)
    for i in range(n):
        bent[count] = i
        count += np.uint64((shortfalls[i] > 0) & (shortfalls[i] < end))

    # A rare label can have most of its negatives in the bend, and then a sample of them will do.
    stride = np.int64(count) // _ENOUGH_ROWS + 1
    rows = np.empty((k + 1, np.int64(count)))
    size = turn = 0
    for i in bent[:count]:
        turn += costs[i] < 0
        if costs[i] > 0 or turn == stride:
            weight = np.sqrt(max(costs[i], -stride * costs[i]))
            for j in range(k):
                rows[j, size] = weight * Z[j, i]
            rows[k, size] = weight
            size, turn = size + 1, turn % stride
    for j in range(k + 1):
        for other in range(j + 1):
            total = 0.0
            for i in range(size):
                total += rows[j, i] * rows[other, i]
            out[j, other] = total


@kernel
def _set_newton_step(hessian: Array, gradient: Array, C: float, width: float, step: Array) -> None:
    """Solve for the step by elimination. That destroys `hessian`, which is `_set_hessian`'s."""
    size, A = len(step), hessian
    for j in range(size):
        # With no row in the bend δ has no curvature, and the line search must scale its step.
        A[j, j] = A[j, j] * (1 + 1e-12) + (width / C if j < size - 1 else 1e-3)
        step[j] = -width * gradient[j]
    for j in range(size):
        for i in range(j + 1, size):
            factor = A[i, j] / A[j, j]
            step[i] -= factor * step[j]
            for other in range(j + 1, i + 1):
                A[i, other] -= factor * A[other, j]
    for j in range(size - 1, -1, -1):
        for i in range(j + 1, size):
            step[j] -= A[i, j] * step[i]
        step[j] /= A[j, j]


@subkernel(fastmath=_FINITE)
def _line_search(
    costs: Array, shortfalls: Array, changes: Array, width: float, slope: float, curvature: float
) -> float:
    """Return how much of a step to take, if a whole one adds `changes` to the margins.

    `slope` is the objective's at the start, and `curvature` is the penalty's. The method is
    Newton's on the slope, which falls back on bisection.
    """
    real = costs.dtype.type
    zero, one, steepness = real(0), real(1), real(1 / width)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_MAX_TRIALS):
        rise = bending = zero
        share = real(length)
        for i in range(len(costs)):
            before = min(max(shortfalls[i] * steepness, zero), one)
            after = (shortfalls[i] - share * changes[i]) * steepness
            clipped = min(max(after, zero), one)
            weighted = abs(costs[i]) * changes[i]
            rise += weighted * (before - clipped)
            bending += weighted * changes[i] if clipped == after else zero
        new_slope = slope + length * curvature + rise
        if abs(new_slope) <= -_FLAT * slope:
            return length
        low, high = (length, high) if new_slope < 0 else (low, length)
        length -= new_slope / (curvature + bending / width + 1e-300)
        if not low < length < min(high, 4 * low if low else high):
            length = min(4 * low, (low + high) / 2) if low else high / 8
    return low


@kernel
def solve_svm(
    Z: Array, costs: Array, C: float, tol: float, w: Array, width: float
) -> tuple[float, float]:
    """Minimise ½‖M‖² + C Σᵢ cᵢ·max(0, 1 − yᵢ(Mzᵢ + δ)) to a relative duality gap of `tol`.

    Z (k × n) has the features, and `costs` (n) each cᵢyᵢ. It starts from `w`, which is M and then
    δ, and from this `width`. It updates `w`, and returns Σᵢ cᵢ·hinge and the last width.
    """
    k, n = Z.shape
    shortfalls, scratch = np.empty(n, Z.dtype), np.empty(n, Z.dtype)
    gradient, step, hessian = np.empty(k + 1), np.empty(k + 1), np.empty((k + 1, k + 1))
    _set_margins(Z, costs, w, shortfalls)
    for i in range(n):
        shortfalls[i] = 1 - shortfalls[i]

    bend, has_settled, is_stuck = width, False, False
    for iteration in range(_MAX_ITERATIONS + 1):
        hinge, smoothing_gap = _set_gradient(Z, costs, shortfalls, bend, width, scratch, gradient)
        # From here on, the objective is divided by C.
        value, gradient_gap = hinge, abs(gradient[k]) * (1 + abs(w[k]))
        for j in range(k):
            gradient[j] += w[j] / C
            value += w[j] ** 2 / (2 * C)
            gradient_gap += C * gradient[j] ** 2 / 2
        if iteration == _MAX_ITERATIONS:
            break
        if bend == width:
            gradient_gap = 0.0 if is_stuck else gradient_gap
            if smoothing_gap + gradient_gap <= tol * value and (has_settled or is_stuck):
                break
            if smoothing_gap > max(gradient_gap, tol * value / 2):
                width *= min(max(tol * value / (3 * smoothing_gap), 0.1), 0.5)
                continue

        _set_hessian(Z, costs, shortfalls, bend, hessian)
        _set_newton_step(hessian, gradient, C, width, step)
        _set_margins(Z, costs, step, scratch)
        slope, step_size, size = gradient[k] * step[k], 0.0, 0.0
        for j in range(k):
            slope += gradient[j] * step[j]
            step_size += step[j] ** 2
            size += w[j] ** 2
        # After the width shrinks, a whole step is exact if the same rows stay in the bend.
        length = 1.0
        if bend == width:
            length = _line_search(costs, shortfalls, scratch, width, slope, step_size / C)
        is_stuck = bend == width and -slope * length <= 1e-6 * tol * value
        has_settled = step_size <= _SETTLED**2 * size
        bend = width
        for j in range(k + 1):
            w[j] += length * step[j]
        share = Z.dtype.type(length)
        for i in range(n):
            shortfalls[i] -= share * scratch[i]
    return hinge, width

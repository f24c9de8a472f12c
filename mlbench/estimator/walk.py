"""Trying the promising part of a grid: the one rule by which every method's search is shortened."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from mlbench.estimator.space import Axis

# A direction is abandoned after this many values in a row that are clearly worse than the best.
PATIENCE = 2
# With this many validation rows, one fold is enough to drop candidates by, on a narrow margin.
SCREENING_ROWS = 1000
NARROW_MARGIN = 0.005
WIDE_MARGIN = 0.02
# A method's own scores of that many rows change so smoothly that the first fall marks the peak.
CLIMBING_MARGIN = 0.001
# With fewer training rows, refitting on folds costs nothing.
FEWEST_LEFT_OUT = 30

# A position on each axis.
Candidate = tuple[int, ...]


def settings_at(axes: Sequence[Axis], candidate: Candidate) -> dict[str, Any]:
    """Return a candidate's settings, by name."""
    return {axis.name: axis.values[at] for axis, at in zip(axes, candidate, strict=True)}


def walk(
    axes: Sequence[Axis],
    score: Callable[[Candidate], float],
    margin: float,
    patience: int = PATIENCE,
) -> dict[Candidate, float]:
    """Score some of the candidates; higher is better. "Clearly worse" is by `margin` of the best.

    Each axis but the last is followed in turn, from the innermost out, with the others at their
    best so far. At each of its values the last axis is followed too, from its own best so far.
    """
    scores: dict[Candidate, float] = {}
    first = tuple(axis.start for axis in axes)
    last = len(axes) - 1

    def best() -> Candidate:
        return max(scores, key=scores.__getitem__, default=first)

    def at_point(candidate: Candidate) -> float:
        if candidate not in scores:
            scores[candidate] = score(candidate)
        return scores[candidate]

    def along_last(candidate: Candidate) -> float:
        return follow((*candidate[:-1], best()[-1]), last, at_point)

    def follow(start: Candidate, axis: int, value_of: Callable[[Candidate], float]) -> float:
        peak, origin = -math.inf, -math.inf
        for direction in (range(start[axis], len(axes[axis].values)), range(start[axis])[::-1]):
            behind = int(origin < peak - margin * abs(peak))
            for at in direction:
                if behind >= patience and axes[axis].ordered:
                    break
                value = value_of((*start[:axis], at, *start[axis + 1 :]))
                peak, origin = max(peak, value), value if at == start[axis] else origin
                behind = behind + 1 if value < peak - margin * abs(peak) else 0
        return peak

    if not axes:
        at_point(first)
    elif last == 0:
        along_last(first)
    for axis in reversed(range(last)):
        follow(best(), axis, along_last)
    return scores

"""Search spaces: the values that a method offers for each setting that is tuned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench.methods.rows import TrainingRows


@dataclass(frozen=True)
class Axis:
    """One setting's candidates, from the simplest model to the most flexible.

    `edges` holds the end values beyond which a better one could lie. A search sets out from the
    position `start`. Values that are not `ordered` are all tried, and a grid with an `exhaustive`
    axis is never shortened.
    """

    name: str
    values: tuple[Any, ...]
    edges: tuple[Any, ...] = ()
    start: int = 0
    ordered: bool = True
    exhaustive: bool = False


@dataclass(frozen=True)
class Grid:
    """A rule that gives a setting's candidates from an estimator and its rows, and its wording."""

    description: str
    values: Callable[[Any, TrainingRows], Sequence[Any]]
    open_ends: tuple[int, ...] = ()
    start: int = 0
    ordered: bool = True
    exhaustive: bool = False

    def axis(self, name: str, estimator: Any, rows: TrainingRows) -> Axis:
        values = tuple(self.values(estimator, rows))
        edges = tuple(values[end] for end in self.open_ends)
        return Axis(
            name, values, edges, min(self.start, len(values) - 1), self.ordered, self.exhaustive
        )


def listed(*values: Any, **options: Any) -> Grid:
    """A grid that does not depend on the data."""
    words = (f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    return Grid(", ".join(words), lambda *_: values, **options)


def geometric(first: float, ratio: float, count: int) -> list[float]:
    """Go from `first` to `ratio` times it, in few enough digits to be typed again."""
    return [float(f"{value:.3g}") for value in (first or 1.0) * np.geomspace(1, ratio, count)]


def mean_square_length(rows: TrainingRows, if_zero: float = 1) -> float:
    return float(row_norms(rows.X, squared=True).mean()) or if_zero


PAPER_C = listed(1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001, open_ends=(-1,), exhaustive=True)
PAPER_SHARES = Grid(
    "0.1, 0.2, ..., 0.9 of the rank",
    lambda *_: [tenths / 10 for tenths in range(1, 10)],
    exhaustive=True,
)

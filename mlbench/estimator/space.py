"""Search spaces: the values that a method offers for each parameter that is tuned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.errors import InputError
from mlbench.estimator.introspection import as_python
from mlbench.estimator.rows import TrainingRows


@dataclass(frozen=True)
class Axis:
    """One parameter's candidates for some training rows: a `SearchRange` with its values known.

    `edges` holds the end values beyond which a better one could lie.
    """

    name: str
    values: tuple[Any, ...]
    edges: tuple[Any, ...] = ()
    start: int = 0
    ordered: bool = True
    exhaustive: bool = False
    cumulative: bool = False

    @property
    def middle(self) -> int:
        """The position of the best guess, for when there is little or no search."""
        return self.start if self.start or not self.ordered else len(self.values) // 2


@dataclass(frozen=True)
class SearchRange:
    """One parameter's candidates, from the simplest model to the most flexible.

    A plain list in a search space does for most needs. This class also says how to search them.

    Parameters
    ----------
    description : str
        The candidates in words, as `mlbench methods` prints them.
    values : callable
        Takes the estimator and its `TrainingRows`, and returns the candidates.
    open_ends : tuple of int, default=()
        The ends, 0 or -1, beyond which a better value could lie. A run warns if one is chosen.
    start : int, default=0
        The position from which the search sets out.
    ordered : bool, default=True
        Whether the search may stop once it is past the peak. If not, all the values are tried.
    exhaustive : bool, default=False
        Whether every combination with the other parameters is tried.
    cumulative : bool, default=False
        Whether a draft goes on from that of the value before, as with epochs. The search then
        always sets out from `start`, since each step down would train afresh.

    Examples
    --------
    >>> from mlbench import SearchRange
    >>> SearchRange.of(100.0, 10.0, 1.0, start=1).description
    '100, 10, 1'
    >>> widths = SearchRange("1 to all the features", lambda _, rows: range(1, rows.X.shape[1] + 1))
    >>> widths.ordered
    True
    """

    description: str
    values: Callable[[Any, TrainingRows], Sequence[Any]]
    open_ends: tuple[int, ...] = ()
    start: int = 0
    ordered: bool = True
    exhaustive: bool = False
    cumulative: bool = False

    @classmethod
    def of(cls, *values: Any, **options: Any) -> "SearchRange":
        """Make a range that does not depend on the data.

        Parameters
        ----------
        *values : object
            The candidates.
        **options : dict
            Any of `open_ends`, `start`, `ordered`, `exhaustive` and `cumulative`.

        Returns
        -------
        SearchRange
            Its description lists the values.
        """
        return cls(", ".join(map(spell_value, values)), lambda *_: values, **options)


def make_axis(name: str, search_range: SearchRange, estimator: Any, rows: TrainingRows) -> Axis:
    """Work out a parameter's candidates for these rows."""
    values = tuple(_as_list(name, search_range.values(estimator, rows)))
    return Axis(
        name,
        values,
        edges=tuple(values[end] for end in search_range.open_ends),
        start=min(search_range.start, len(values) - 1),
        ordered=search_range.ordered,
        exhaustive=search_range.exhaustive,
        cumulative=search_range.cumulative,
    )


def middle_settings(axes: Sequence[Axis]) -> dict[str, Any]:
    """Return the best guess of each setting."""
    return {axis.name: axis.values[axis.middle] for axis in axes}


def as_ranges(space: Any) -> dict[str, SearchRange]:
    """Check a search space, and turn its lists, and its functions of X and Y, into ranges."""
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise InputError("search_space must be a dictionary from settings' names to values.")
    return {name: _as_range(name, values) for name, values in space.items()}


def spell_value(value: Any) -> str:
    """Write a candidate briefly."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def geometric(first: float, ratio: float, count: int) -> list[float]:
    """List `count` values from `first` to `ratio` times it, rounded so that they can be typed."""
    return [float(f"{value:.3g}") for value in (first or 1.0) * np.geomspace(1, ratio, count)]


def mean_square_length(rows: TrainingRows, if_zero: float = 1) -> float:
    """Return the mean of the rows' squared lengths, which many ranges are scaled to."""
    return float(row_norms(rows.X, squared=True).mean()) or if_zero


def _as_range(name: str, values: Any) -> SearchRange:
    if isinstance(values, SearchRange):
        return values
    if callable(values):
        return SearchRange("depends on the data", lambda _, rows: values(rows.X, rows.Y))
    values = _as_list(name, values)
    # Along numbers that rise or fall, a search may stop once it is past their peak.
    ordered = len(values) > 2 and _rise_or_fall(values)
    return SearchRange.of(*values, ordered=ordered, open_ends=(0, -1) if ordered else ())


def _rise_or_fall(values: list[Any]) -> bool:
    for value in values:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
    return values in (sorted(values), sorted(values, reverse=True))


def _as_list(name: str, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
        raise InputError(f"search_space['{name}'] must be a list of values, but it is {values!r}.")
    return list(map(as_python, values))

"""A user's DataFrame as a tidy table. Its numbers and names are taken as they are.

Only the headings that give a column its role are interpreted. No method or dataset is left out
for its name, as a summary in a file would be.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.imported import headings
from mlbench.analysis.imported.arranging import Column, arrange
from mlbench.analysis.imported.headings import MetricName, role_of, words
from mlbench.analysis.imported.own_output import with_failures_in_cells
from mlbench.analysis.imported.roles import TableRoles, metrics_across
from mlbench.analysis.imported.tidy import Observation, ScoreTable, TableOptions
from mlbench.analysis.imported.values import is_missing, split_score
from mlbench.metrics.names import is_known


@dataclass(eq=False)
class _FrameColumn:
    """A column, or a level of the index. It has a `role` if the user has settled that."""

    name: str
    items: list[Any]
    in_index: bool = False
    role: str | None = None

    @cached_property
    def values(self) -> list[float | str]:
        return list(map(_value, self.items))

    @cached_property
    def labels(self) -> list[str]:
        return list(map(_label, self.items))

    @cached_property
    def filled(self) -> list[float | str]:
        return [value for value in self.values if not is_missing(value)]

    @property
    def is_text(self) -> bool:
        """Tell whether it holds something, but nothing like a score."""
        return bool(self.filled) and not any(map(_is_score, self.filled))

    @property
    def is_float(self) -> bool:
        return not self.in_index and all(isinstance(item, float) for item in self.items)

    @property
    def is_measured(self) -> bool:
        """Tell whether it holds scores that could not be identifiers."""
        return all(map(_is_score, self.filled)) and not all(map(_is_whole, self.filled))


def _is_null(item: Any) -> bool:
    return pd.api.types.is_scalar(item) and bool(pd.isna(item))


def _label(item: Any) -> str:
    return "" if _is_null(item) else str(item).strip()


def _value(item: Any) -> float | str:
    if _is_null(item):
        return math.nan
    if isinstance(item, Real | Decimal) and not isinstance(item, bool):
        return float(item)
    return str(item).strip()


def _is_score(value: float | str) -> bool:
    return isinstance(value, float) or split_score(value) is not None


def _is_whole(value: float | str) -> bool:
    if isinstance(value, float):
        return value.is_integer()
    return value.removesuffix(".0").isdecimal()


def from_frame(frame: pd.DataFrame, source: str, options: TableOptions) -> ScoreTable:
    """Read a wide frame, with datasets down and methods across, or a long one."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(
            f"{source} has several levels of columns. Choose one metric, or stack them."
        )
    if frame.empty:
        raise InputError(f"{source} is empty.")
    layout = _FrameLayout(with_failures_in_cells(frame), source, options)
    notes = [f"{source}: {note}" for note in layout.notes]
    return ScoreTable(source, layout.observations(), notes, False, layout.labels_at)


class _FrameLayout:
    """The part that each column plays. `keys` are by role, and `down` names the rows."""

    def __init__(self, frame: pd.DataFrame, source: str, options: TableOptions) -> None:
        self.source = source
        self.notes: list[str] = []
        levels = [
            _FrameColumn(_heading(name), frame.index.get_level_values(at).tolist(), in_index=True)
            for at, name in enumerate(frame.index.names)
        ]
        columns = [_FrameColumn(_heading(name), each.tolist()) for name, each in frame.items()]
        index_only_counts = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
        self.places = [f"{source}, row {row + 1}" for row in range(len(frame))]
        in_use = columns if index_only_counts else [*levels, *columns]
        if roles := options.roles.of(source, [each.name for each in in_use]):
            columns, index_only_counts = self._arranged(in_use, roles), True
            levels = [_FrameColumn("", list(range(len(self.places))), in_index=True)]
        self.columns = [*levels, *columns]
        self.keys = _find_keys([each for each in self.columns if not each.role], index_only_counts)
        self.keys |= {each.role: each for each in columns if each.role and each.role != "score"}
        self.is_long = {"dataset", "method"} <= self.keys.keys()
        others = [each for each in (*levels, *columns) if each not in self.keys.values()]

        if named := self.keys.get("dataset", self.keys.get("method")):
            self.down = named
            self.methods_down = "dataset" not in self.keys
        else:
            candidates = [each for each in others if each.in_index]
            if index_only_counts or not candidates:
                candidates = [each for each in columns[:2] if each in others and each.is_text]
            self.down = (candidates or levels)[0]
            self.methods_down = (
                options.transpose or role_of(_heading(frame.columns.name)) == "dataset"
            )
        corner = "" if named else self.down.name
        self.stated = headings.stated_metric([corner], "", options.may_guess_metric, self.notes)
        others = [each for each in others if each is not self.down]
        self._sort([each for each in others if not each.in_index or each.is_measured])
        self.rows = self._scored_rows()

    def _arranged(self, columns: Sequence[_FrameColumn], roles: TableRoles) -> list[_FrameColumn]:
        plain = [Column(each.name, each.items) for each in columns]
        arranged, rows = arrange(self.source, plain, roles, _label, self.notes)
        self.places = [self.places[row] for row in rows]
        return [_FrameColumn(each.name, each.cells, role=each.role) for each in arranged]

    def labels_at(self, place: str) -> dict[str, str]:
        row = self.places.index(place)
        return {each.name: each.labels[row] for each in self.columns if not each.is_measured}

    def _sort(self, columns: Sequence[_FrameColumn]) -> None:
        """Tell the scores from their deviations, and from the columns that hold neither."""
        names = [each.name for each in columns]
        pairs = headings.deviation_columns(dict(enumerate(names)), self.is_long, self.notes)
        self.deviations = {columns[score]: columns[spread] for score, spread in pairs.items()}
        self.statuses = next(
            (each.labels for each in columns if headings.holds_statuses(each.name, each.labels)),
            None,
        )
        rest = [each for each in columns if each not in self.deviations.values()]
        any_measured = any(each.is_measured for each in rest)

        def holds_scores(column: _FrameColumn) -> bool:
            describes = headings.describes_datasets(column.name)
            if self.is_long:
                describes |= headings.deviation_owner(column.name) is not None
            else:  # a method may have such a name, but then it does not hold counts
                describes &= any_measured and bool(column.filled) and not column.is_measured
            is_row_number = re.fullmatch(r"Unnamed: \d+", column.name) and not column.is_measured
            return column.role == "score" or not (column.is_text or describes or is_row_number)

        self.scores = list(filter(holds_scores, rest))
        if not self.scores:
            raise InputError(f"{self.source}: {headings.NO_SCORES}")
        if not all(each.name for each in self.scores):
            raise InputError(f"{self.source}: a column has no name. Give it one.")
        if not self.is_long and self._has_metrics_across():
            raise metrics_across(self.source, "dataset" in self.keys)
        unused = [each.name for each in rest if each not in self.scores]
        if unused and self.statuses is None:
            self.notes.append(f"these columns were not used: {', '.join(unused)}.")

    def _has_metrics_across(self) -> bool:
        names = [each.name for each in self.scores]
        if self.methods_down and all(is_known(MetricName.read(name).name) for name in names):
            return True
        return any(map(is_known, names))

    def _scored_rows(self) -> list[int]:
        """List the rows of test scores, and remark on names that look like a summary's."""
        repeats = [self.keys[role] for role in ("fold", "seed") if role in self.keys]
        others = {label for each in repeats for label in each.labels if headings.is_no_test(label)}
        if others:
            self.notes.append(f"{headings.LEFT_OUT_ROWS}: {', '.join(sorted(others))}.")
        if averaged := [each.name for each in repeats if len(set(each.labels)) > 1]:
            self.notes.append(f"its scores were averaged over {' and '.join(averaged)}.")
        across = [] if self.is_long else [each.name for each in self.scores]
        doubtful = list(filter(headings.is_summary, dict.fromkeys([*self.down.labels, *across])))
        if doubtful and self.statuses is None:
            self.notes.append(
                f"these are compared like any other: {', '.join(doubtful)}. If one is a summary, "
                f"drop it, or choose the rest with {option('method', keyword='methods')} and "
                f"{option('dataset', keyword='datasets')}."
            )
        rows = range(len(self.down.items))
        return [row for row in rows if not any(each.labels[row] in others for each in repeats)]

    def observations(self) -> Iterator[Observation]:
        metrics: dict[tuple[str, _FrameColumn], MetricName] = {}
        across = {
            each: headings.without_mean(each.name) if each in self.deviations else each.name
            for each in self.scores
        }
        for row in self.rows:
            place = self.places[row]
            key = {role: column.labels[row] for role, column in self.keys.items()}
            for column, heading in across.items():
                dataset, method = self.down.labels[row], heading
                if self.is_long:
                    method = key["method"]
                elif self.methods_down:
                    dataset, method = method, dataset
                if not dataset or not method:
                    raise InputError(f"{place}: a name is missing. Fill it in.")
                named = key.get("metric", "")
                if (named, column) not in metrics:
                    of_column = headings.without_mean(heading) if self.is_long else ""
                    metrics[named, column] = headings.metric_of(named, of_column, self.stated)
                spread = self.deviations.get(column)
                yield Observation(
                    place,
                    dataset,
                    method,
                    metrics[named, column],
                    column.values[row],
                    deviation=spread.values[row] if spread else "",
                    fold=key.get("fold", ""),
                    seed=key.get("seed", ""),
                    status=self.statuses[row] if self.statuses else "",
                )


def _heading(name: Any) -> str:
    return "" if name is None else str(name).strip()


def _find_keys(columns: Sequence[_FrameColumn], index_only_counts: bool) -> dict[str, _FrameColumn]:
    """Find the columns that say whose a score is. A method may be called `model` or `run` too."""
    keys: dict[str, _FrameColumn] = {}
    # The plain word wins: beside `dataset`, a column `task` is something else.
    for column in sorted(columns, key=lambda each: words(each.name) != role_of(each.name)):
        is_plain = words(column.name) in ("dataset", "method")
        role = role_of(column.name)
        if role and (is_plain or column.in_index or not column.is_measured):
            keys.setdefault(role, column)
    if {"dataset", "method"} <= keys.keys() and not keys["method"].is_float:
        return keys
    names = keys.get("dataset") if index_only_counts else columns[0]
    if names is None or len(set(names.labels)) < len(names.labels):
        return keys
    # Each row has a name of its own, so a column of floats holds scores, whatever its heading.
    return {role: column for role, column in keys.items() if column is names or not column.is_float}

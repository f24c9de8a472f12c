"""A model's tags, scores or probabilities for new rows, spelt a few rows at a time."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from mlbench.data.readers.new_rows import NewRows
from mlbench.reports.tables.table import csv_lines, joined_tags
from mlbench.training.model import Model

# A row's name, and its tags, its best labels with their values, or all its values.
Row = tuple[str | int, Any]
_CELLS_AT_ONCE = 2**15


@dataclass
class Tagging:
    """What is written of each row. `values` is `scores` or `probabilities`, or None for tags.

    With `top_k`, only so many of the values are written, best first. `n_rows` counts the rows
    that have been tagged so far, and `n_learnt` those of them that the model learnt from.
    """

    model: Model
    values: str | None = None
    top_k: int | None = None
    n_rows: int = 0
    n_learnt: int = 0

    def rows(self, parts: Iterable[NewRows], batch_size: int) -> Iterator[Row]:
        """Score at most `batch_size` rows at once. Rows with no names count from 1."""
        numbers = count(1)
        for part in parts:
            names: Iterator[str | int] = numbers if part.names is None else iter(part.names)
            for start in range(0, len(part.table), batch_size):
                batch = part.table.take(slice(start, start + batch_size))
                found = self._found(batch)
                self.n_rows += len(batch)
                if self.model.learnt_rows is not None:
                    self.n_learnt += self.model.learnt_rows.count_in(batch)
                yield from ((name, each) for each, name in zip(found, names, strict=False))

    def notice(self) -> str | None:
        """Say how many of the tagged rows the model learnt from, if it did."""
        learnt_rows = self.model.learnt_rows
        return None if learnt_rows is None else learnt_rows.notice(self.n_learnt, self.n_rows)

    def as_json(self, rows: Iterable[Row]) -> Iterator[str]:
        """Yield the pieces of a JSON list that has a line for each row."""
        key = "top" if self.top_k else self.values or "tags"
        for at, some in enumerate(self._few_at_a_time(rows)):
            if self.values and not self.top_k:
                labels = self.model.label_names
                some = [(name, dict(zip(labels, found, strict=True))) for name, found in some]
            lines = (
                json.dumps({"row": name, key: found}, ensure_ascii=False) for name, found in some
            )
            yield ("," if at else "[") + ",".join(f"\n  {line}" for line in lines)
        yield "\n]\n"

    def as_csv(self, rows: Iterable[Row]) -> Iterator[str]:
        """Yield the pieces of a CSV file."""
        join = joined_tags(self.model.label_names)
        lines: list[list[Any]]
        for at, some in enumerate(self._few_at_a_time(rows)):
            if self.values is None:
                header, lines = ["row", "tags"], [[name, join(tags)] for name, tags in some]
            elif self.top_k:
                value = "score" if self.values == "scores" else "probability"
                header = ["row", "rank", "label", value]
                lines = [
                    [name, rank, *pair]
                    for name, top in some
                    for rank, pair in enumerate(top.items(), 1)
                ]
            else:
                # A first column with no name is taken for the rows' names when the file is read.
                header = ["", *self.model.label_names]
                lines = [[name, *values] for name, values in some]
            yield csv_lines(lines if at else [header, *lines])

    def _found(self, X: Any) -> Iterator[Any]:
        model, labels = self.model, np.array(self.model.label_names, dtype=object)
        if self.values is None:
            return (labels[row].tolist() for row in model.predict(X) != 0)
        values = model.decision_function(X) if self.values == "scores" else model.predict_proba(X)
        if not self.top_k:
            return (row.tolist() for row in values)
        best = np.argsort(-values, axis=1, kind="stable")[:, : self.top_k]
        return (
            dict(zip(labels[places], row[places].tolist(), strict=True))
            for row, places in zip(values, best, strict=True)
        )

    def _few_at_a_time(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """As Python's objects, a whole batch's values would take many times their memory."""
        left, size = iter(rows), _CELLS_AT_ONCE // (len(self.model.label_names) + 32) + 1
        while some := list(islice(left, size)):
            yield some

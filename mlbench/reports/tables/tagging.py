"""A model's answers for new rows as CSV or JSON, spelt a few rows at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mlbench.data.readers.matrix import PREDICTED_TAGS
from mlbench.reports.tables.formats import csv_lines, joined_tags

# A row's name, and its list of tags, its list of values, or its best labels with their values.
Row = tuple[str | int, Any]
# As Python's objects, a whole batch's values would take many times their memory.
_CELLS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Tagging:
    """What is written of each row.

    `values` is "scores" or "probabilities", or None for tags. With `is_top`, a row has only its
    best labels' values.
    """

    labels: Sequence[str]
    values: str | None = None
    is_top: bool = False

    def as_json(self, rows: Iterable[Row]) -> Iterator[str]:
        """Yield the pieces of a JSON list that has a line for each row."""
        key = "top" if self.is_top else self.values or "tags"
        before = "["
        for some in self._few_at_a_time(rows):
            lines = []
            for name, answer in some:
                if self.values and not self.is_top:
                    answer = dict(zip(self.labels, answer, strict=True))
                lines.append("\n  " + json.dumps({"row": name, key: answer}, ensure_ascii=False))
            yield before + ",".join(lines)
            before = ","
        yield "\n]\n"

    def as_csv(self, rows: Iterable[Row]) -> Iterator[str]:
        """Yield the pieces of a CSV file. The header waits until the first rows have been read."""
        join = joined_tags(self.labels)
        lines: list[list[Any]] = [self._header()]
        for some in self._few_at_a_time(rows):
            for name, answer in some:
                if self.is_top:
                    lines += [[name, rank, *pair] for rank, pair in enumerate(answer.items(), 1)]
                else:
                    lines.append([name, *answer] if self.values else [name, join(answer)])
            yield csv_lines(lines)
            lines = []

    def _header(self) -> list[str]:
        if self.is_top:
            return ["row", "rank", "label", "score" if self.values == "scores" else "probability"]
        # A first column with no name is taken for the rows' names when the file is read.
        return ["", *self.labels] if self.values else PREDICTED_TAGS

    def _few_at_a_time(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        unspelt, size = iter(rows), _CELLS_AT_ONCE // (len(self.labels) + 32) + 1
        while some := list(islice(unspelt, size)):
            yield some

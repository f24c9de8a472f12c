"""What `predict` says of each row, as the lines of a table or as records, a few rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mlbench.data.readers.tables.pairing import ROW_HEADING

# A row's name, and its list of tags, its list of values, or its best labels with their values.
Row = tuple[str | int, Any]
# As Python's objects, a whole batch's values would take many times their memory.
_CELLS_AT_ONCE = 2**15
# A row seldom has more tags, or more best labels, than this.
_MOST_TAGS = 100


@dataclass(frozen=True)
class Tagging:
    """What is written of each row.

    Parameters
    ----------
    labels : sequence of str
        The model's labels.
    values : {"scores", "probabilities"}, default=None
        What is given for each label. Without it, a row has just its tags.
    is_top : bool, default=False
        Whether a row has only its best labels' values.
    id_heading : str, default=None
        The column that names the rows. Without one, they count from 1.
    ids_look_counted : bool, default=False
        Whether those names could pass for a count. Under `row`, nobody could then tell them from
        positions, so they are repeated under their own heading.
    """

    labels: Sequence[str]
    values: str | None = None
    is_top: bool = False
    id_heading: str | None = None
    ids_look_counted: bool = False

    @property
    def has_label_columns(self) -> bool:
        return self.values is not None and not self.is_top

    def header(self) -> list[str]:
        """Return the headings of the `lines`."""
        if self.has_label_columns:
            first = self.id_heading or ROW_HEADING
            while first.casefold() in map(str.casefold, self.labels):
                first += "_"
            return [first, *self.labels]
        headings = [ROW_HEADING, "tags"]
        if self.is_top:
            value = "score" if self.values == "scores" else "probability"
            headings = [ROW_HEADING, "rank", "label", value]
        return [*headings, *self._repeated_id(headings)]

    def lines(
        self, rows: Iterable[Row], join: Callable[[Sequence[str]], Any]
    ) -> Iterator[list[list[Any]]]:
        """Yield some lines of cells at a time. `join` makes one cell of a row's tags."""
        width = len(self.header())
        for some in self._few_at_a_time(rows):
            lines = []
            for name, answer in some:
                if self.is_top:
                    for rank, (label, value) in enumerate(answer.items(), start=1):
                        lines.append([name, rank, label, value, name][:width])
                elif self.values:
                    lines.append([name, *answer])
                else:
                    lines.append([name, join(answer), name][:width])
            yield lines

    def records(self, rows: Iterable[Row]) -> Iterator[list[dict[str, Any]]]:
        """Yield some of JSON's objects at a time, one for each row."""
        key = "top" if self.is_top else self.values or "tags"
        id_keys = self._repeated_id([ROW_HEADING, key])
        for some in self._few_at_a_time(rows):
            records = []
            for name, answer in some:
                if self.has_label_columns:
                    answer = dict(zip(self.labels, answer, strict=True))
                records.append({ROW_HEADING: name, key: answer, **dict.fromkeys(id_keys, name)})
            yield records

    def _repeated_id(self, taken: Sequence[str]) -> list[str]:
        if self.id_heading and self.ids_look_counted and self.id_heading not in taken:
            return [self.id_heading]
        return []

    def _few_at_a_time(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        width = len(self.labels) if self.has_label_columns else min(len(self.labels), _MOST_TAGS)
        unspelt, size = iter(rows), _CELLS_AT_ONCE // (width + 32) + 1
        while some := list(islice(unspelt, size)):
            yield some

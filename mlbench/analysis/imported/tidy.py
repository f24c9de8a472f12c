"""The tidy table that every score file and DataFrame becomes: a row for each score."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlbench.analysis.imported.headings import MetricName
from mlbench.analysis.imported.roles import Roles
from mlbench.metrics.names import is_known

UNNAMED = "score"


@dataclass(frozen=True)
class TableOptions:
    """How score tables are read.

    `metric` names the scores of a table that does not. `percent` lists files of percentages.
    `named` holds the methods and datasets that were asked for, which are never taken for summaries.
    """

    metric: str = UNNAMED
    decimal: str | None = None
    transpose: bool = False
    percent: tuple[Path, ...] = ()
    named: Collection[str] = ()
    roles: Roles = field(default_factory=Roles)

    @property
    def may_guess_metric(self) -> bool:
        """Tell whether a title may name the metric. A name of the user's own beats our guess."""
        return self.metric == UNNAMED or is_known(self.metric)


class Observation(NamedTuple):
    """One row of a tidy table. `place` is for messages.

    `value` and `deviation` are numbers, or text that is still to be read, such as `0.5 ± 0.1`.
    `status` is empty unless the table lists runs.
    """

    place: str
    dataset: str
    method: str
    metric: MetricName
    value: float | str
    deviation: float | str = ""
    fold: str = ""
    seed: str = ""
    status: str = ""


class ScoreTable:
    """A tidy `frame` with the columns of `Observation`, and notes on what was assumed.

    `labels_at` gives, by heading, the cells of a place's row that could name something.
    """

    def __init__(
        self,
        source: str,
        rows: Iterable[Observation],
        notes: list[str],
        is_file: bool = True,
        labels_at: Callable[[str], dict[str, str]] = lambda place: {},
    ) -> None:
        self.labels_at = labels_at
        self.source = source
        self.frame = pd.DataFrame(list(rows), columns=Observation._fields, dtype=object)
        self.notes = notes
        self.is_file = is_file

    def note(self, text: str) -> None:
        self.notes.append(f"{Path(self.source).name}: {text}")

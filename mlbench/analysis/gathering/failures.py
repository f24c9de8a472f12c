"""Telling the methods that failed on a dataset from those that merely have no score there."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from mlbench.analysis.scores import Score
from mlbench.runs.records.record import Record


@dataclass(frozen=True)
class FailedScore(Score):
    """A cell of a score table which says that the method failed there, as `DNF` does."""


@dataclass(frozen=True)
class EmptyScore(Score):
    """A cell of a score table which is blank or has a dash, and does not say why."""


def failed_cells(
    records: Iterable[Record], tabled: Iterable[Score], empty_is_failed: bool
) -> set[tuple[str, str]]:
    """Find each dataset and method with a failed or refused run, or such a cell in a table.

    A run's record tells whether it failed. Of a table's empty cell, only the user can tell.
    """
    kinds = (FailedScore, EmptyScore) if empty_is_failed else (FailedScore,)
    failed = {(run.dataset, run.method) for run in records if run.status != "ok"}
    return failed | {(score.dataset, score.method) for score in tabled if isinstance(score, kinds)}


def as_mask(
    cells: Collection[tuple[str, str]], datasets: Sequence[str], methods: Sequence[str]
) -> pd.DataFrame:
    """Mark these cells in a table of datasets × methods."""
    rows = [[(dataset, method) in cells for method in methods] for dataset in datasets]
    return pd.DataFrame(rows, index=datasets, columns=methods, dtype=bool)

"""The scores that were gathered for a comparison, and their tables of datasets × methods."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from mlbench._utils.grouping import group_by
from mlbench.analysis.gathering.metrics import convention_notes, default_title, heading_of
from mlbench.analysis.gathering.naming import require_one_score_a_cell
from mlbench.analysis.imported.reading import check_units
from mlbench.analysis.options import ComparisonOptions
from mlbench.analysis.scores import Score, as_frame, scores_of, where_rows_repeat, with_metrics
from mlbench.analysis.stats.comparison import (
    DEFAULT_CONTROL,
    MetricComparison,
    compare,
    usual_control,
)
from mlbench.data.catalogue.registry import registry
from mlbench.metrics.names import is_known
from mlbench.notes.note import Note
from mlbench.runs.records.record import EXTERNAL, Record

GIVEN_SECONDS = "seconds as given"


@dataclass(frozen=True, kw_only=True)
class ScoreSet:
    """The chosen runs, and the scores that were `imported` from tables.

    `directions` has the metrics to compare, and whether higher is better for each. `renamed` maps
    old names to new ones. `times` has the imported scores that stand for a method's time.
    `own_methods` are the user's, if they stand beside published runs. `set_aside` are the methods
    with no run that can be compared.
    """

    records: list[Record]
    imported: list[Score]
    datasets: list[str]
    methods: list[str]
    directions: dict[str, bool]
    notes: list[Note]
    renamed: dict[str, str]
    titles: dict[str, str] = field(default_factory=dict)
    times: list[Score] = field(default_factory=list)
    own_methods: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)

    def heading(self, metric: str) -> str:
        """Name a metric as tables do, which say if it has a decision rule of its own."""
        return heading_of(metric, self.records)

    def title(self, metric: str) -> str:
        """Name a metric as figures and a journal's tables do."""
        return self.titles.get(metric) or default_title(metric, self.records)

    @property
    def generated(self) -> set[str]:
        return {run.dataset for run in self.records if run.generated}

    @property
    def is_one_dataset(self) -> bool:
        """Whether there are runs, and all the scores are on their one dataset."""
        return len(self.datasets) == 1 and bool(self.records)

    @cached_property
    def seconds(self) -> pd.DataFrame:
        """Tabulate each run's processor time, or else its wall time, and the tables' times."""
        timed = [
            replace(run, metrics={"seconds": run.cpu_seconds or run.seconds})
            for run in self.records
        ]
        return self._table([*scores_of(timed, "seconds"), *self.times])

    @cached_property
    def time_unit(self) -> str:
        """Say which kind of seconds `seconds` has. Only the user knows that of a table's times."""
        timed = [run for run in self.records if run.status == "ok" and run.seconds is not None]
        clocks = {"processor" if run.cpu_seconds else "wall" for run in timed}
        has_given_times = self.times or any(run.protocol == EXTERNAL for run in timed)
        if has_given_times:
            return "processor seconds or given times" if "processor" in clocks else GIVEN_SECONDS
        return f"{' or '.join(sorted(clocks))} seconds of a whole run".lstrip()

    def control(self, asked: str | None) -> str | None:
        """Find the control, which may go by its old name. The default survives renaming."""
        if asked is not None:
            return asked if asked in self.methods else self.renamed.get(asked, asked)
        if self.own_methods:
            return usual_control(self.own_methods) or self.own_methods[0]
        renamed_default = self.renamed.get(DEFAULT_CONTROL)
        return renamed_default if renamed_default in self.methods else None

    def comparison(self, metric: str, options: ComparisonOptions) -> MetricComparison:
        """Rank and test the methods on one metric."""
        tabled = [score for score in self.imported if score.metric == metric]
        scores = scores_of(self.records, metric) + tabled
        require_one_score_a_cell(scores)
        doubts = check_units(scores) if scores else []
        has_deviations = not all(math.isnan(score.deviation) for score in scores)
        result = compare(
            self._table(scores),
            metric,
            options,
            higher_is_better=self.directions[metric],
            deviations=self._table(scores, "deviation") if has_deviations else None,
            failed=self._failures(tabled, empty_is_failed=options.missing == "rank-last"),
            families=families_of_runs(self.datasets, self.records),
        )
        return replace(
            result,
            heading=self.heading(metric),
            title=self.title(metric),
            notes=[*doubts, *convention_notes(metric, self.records, tabled), *result.notes],
            unrepeated=self._unrepeated(metric),
            set_aside=self.set_aside,
        )

    def _table(self, scores: Iterable[Score], part: str = "mean") -> pd.DataFrame:
        return as_frame(scores, part, self.datasets, self.methods)

    def _failures(self, tabled: Iterable[Score], empty_is_failed: bool) -> pd.DataFrame:
        """Mark the cells where a method failed, as against those that merely have no score.

        A run's record tells whether it failed. Of a table's empty cell, only the user can tell.
        """
        gaps = ("failed", "empty") if empty_is_failed else ("failed",)
        failed = {(run.dataset, run.method) for run in self.records if run.status != "ok"}
        failed |= {(score.dataset, score.method) for score in tabled if score.gap in gaps}
        rows = []
        for dataset in self.datasets:
            rows.append([(dataset, method) in failed for method in self.methods])
        return pd.DataFrame(rows, index=self.datasets, columns=self.methods, dtype=bool)

    def _unrepeated(self, metric: str) -> pd.DataFrame | None:
        """Tabulate the scores on the test rows that repeat no training row, where some do."""
        scores = scores_of(with_metrics(where_rows_repeat(self.records), [metric]), metric)
        if not scores or not is_known(metric):
            return None
        table = self._table(scores).dropna(how="all")
        return None if table.empty else table


def dataset_families(datasets: Iterable[str], from_runs: Collection[str] = ()) -> dict[str, str]:
    """Map each dataset to its family. The datasets of one family have the same examples.

    In the name of a run's dataset, a colon stands before the name of the features. In a score
    table it may mean anything, unless what comes before it has a `family` in the catalogue.
    """
    listed = {name.casefold(): entry.family for name, entry in registry().items() if entry.family}
    families = {}
    for name in datasets:
        stem = name.partition(":")[0]
        unlisted = stem if name in from_runs else name
        families[name] = listed.get(stem.casefold().removesuffix("-subset"), unlisted)
    return families


def families_of_runs(datasets: Iterable[str], records: Sequence[Record]) -> dict[str, str]:
    """Do the same, and also join the datasets whose runs have the same test labels, row for row."""
    families = dataset_families(datasets, {run.dataset for run in records})
    hashed = [run for run in records if run.test_labels_hash and run.dataset in families]
    for runs in group_by(hashed, lambda run: run.test_labels_hash).values():
        joined = {families[run.dataset] for run in runs}
        for name, family in families.items():
            if family in joined:
                families[name] = min(joined)
    return families

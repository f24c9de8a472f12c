"""Comparing methods from Python."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mlbench.analysis.sources import ScoreQuery, combine
from mlbench.analysis.stats import comparison
from mlbench.analysis.tables.grid import frame_grid
from mlbench.errors import InputError, unknown_name
from mlbench.reports.cd_diagram import draw_cd_diagram
from mlbench.reports.comparison import comparison_json, findings, scores_table
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.heat_map import draw_heat_map
from mlbench.reports.sentences import conclusion
from mlbench.reports.table import SPELLINGS
from mlbench.reports.time_plot import draw_time_plot
from mlbench.runs.record import finite_or_null


class Comparison:
    """What `compare` found. Its attributes are the keys of `to_dict`, in handier types.

    Attributes
    ----------
    scores : datasets × methods
    ranks : each ranked method's average rank; 1 is best
    friedman, iman_davenport : each has `statistic` and `p`; None if there was no test
    pairs : a DataFrame with a row for each pair that was tested
    groups : the methods that each bar of the diagram joins
    conclusion, notes : the finding in words, and what was left out or assumed
    """

    def __init__(self, result: comparison.MetricComparison) -> None:
        self._result = result
        self.metric, self.higher_is_better = result.metric, result.higher_is_better
        self.scores, self.ranks, self.groups = result.scores, result.ranks, result.groups
        self.friedman, self.iman_davenport = result.friedman, result.iman_davenport
        self.critical_difference, self.control = result.critical_difference, result.control
        self.different_from_control = result.different_from_control
        self.deviations, self.datasets = result.deviations, result.datasets
        self.test, self.alpha, self.rope = result.test, result.alpha, result.rope
        self.conclusion, self.notes = conclusion(result), result.notes

    @cached_property
    def pairs(self) -> pd.DataFrame:
        found = pd.json_normalize(list(map(asdict, self._result.pairs)), sep="_")
        return found.drop(columns="posterior", errors="ignore")

    def __repr__(self) -> str:
        return f"<Comparison on {self.metric}: {self.conclusion}>"

    def to_dict(self) -> dict[str, Any]:
        """Return what `mlbench compare --format json` prints for one metric."""
        return finite_or_null(comparison_json(self._result))

    def table(self, format: str = "markdown", digits: int | None = None) -> str:
        """Spell the scores and average ranks as markdown, latex or csv."""
        if format not in SPELLINGS:
            raise unknown_name("format", format, SPELLINGS)
        table = scores_table(self._result, digits)
        return SPELLINGS[format](replace(table, notes=[*table.notes, *findings(self._result)]))

    def cd_diagram(self, width: float = COLUMN_WIDTH) -> Figure:
        """Draw the critical-difference diagram, `width` inches wide."""
        return draw_cd_diagram(self._result, width=width)

    def heat_map(self, width: float = COLUMN_WIDTH) -> Figure:
        """Draw each method's rank on each dataset."""
        return draw_heat_map(self._result, width=width)

    def time_plot(self, seconds: pd.DataFrame, width: float = COLUMN_WIDTH) -> Figure:
        """Draw the mean score against time. `seconds` is datasets × methods, as `scores` is."""
        return draw_time_plot(self._result, seconds.rename(index=str, columns=str), width=width)


def compare(
    scores: pd.DataFrame,
    metric: str | None = None,
    *,
    lower_is_better: bool = False,
    test: str = "bonferroni-dunn",
    control: str | None = None,
    alpha: float = 0.05,
    missing: str = "drop-method",
    rope: float = 0.01,
) -> Comparison:
    """Rank methods and test their differences. The keywords are `mlbench compare`'s flags.

    `scores` has datasets down and methods across, or else the columns `dataset` and `method` and
    one for each metric. `metric` names the scores, or chooses among those columns.
    """
    if not isinstance(scores, pd.DataFrame):
        raise InputError(
            "scores must be a pandas DataFrame, with datasets down and methods across."
        )
    testing = comparison.StatsOptions(
        test=test,
        control=None if control is None else str(control),
        alpha=alpha,
        missing=missing,
        rope=rope,
    )
    query = ScoreQuery(
        metrics=(metric,) if metric else (),
        lower_is_better=lower_is_better,
    )
    score_set = combine([], [frame_grid(scores)], query)
    if len(score_set.directions) > 1:
        raise InputError(f"scores has {', '.join(score_set.directions)}. Choose one with metric=.")
    result = score_set.comparison(next(iter(score_set.directions)), testing)
    return Comparison(replace(result, notes=[*score_set.notes, *result.notes]))

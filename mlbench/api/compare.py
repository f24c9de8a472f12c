"""Ranking methods and testing their differences."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import Name, OptionsModel, Switch, expected, one_of
from mlbench.analysis.comparisons import ComparisonSet, compare_metrics
from mlbench.analysis.gathering.score_set import GIVEN_SECONDS, ScoreSet
from mlbench.analysis.gathering.sources import ScoreSource, load_scores
from mlbench.analysis.options import ComparisonOptions, ScoreOptions
from mlbench.api.results import Results, results_of
from mlbench.api.saving import FigureStyle
from mlbench.notes.runs import files_left_out
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.sentences import findings
from mlbench.reports.tables.comparison import (
    Digits,
    TableOptions,
    brief_tables,
    metric_json,
)
from mlbench.reports.tables.formats import FILE_FORMATS, as_html, as_text
from mlbench.reports.tables.scores import journal_table, scores_table
from mlbench.runs.records.record import finite_or_null
from mlbench.training.model import Model

# Matplotlib is slow to import, and most comparisons draw nothing.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

Scores: TypeAlias = Results | Model | pd.DataFrame | str | os.PathLike[str]
_SCORES = "Results, a folder of runs, a score file, a DataFrame, or a list of these"


class OneMetric(OptionsModel):
    """Python compares on one metric at a time, so a title need not say which metric it is for."""

    metric: Name | None = None
    title: Name | None = None


class TableStyle(OptionsModel):
    """The arguments of a result's `table` method."""

    format: Annotated[str, one_of("format", FILE_FORMATS)] = "markdown"
    digits: Digits | None = None
    journal: Switch = False


class Comparison:
    """What `compare` found on one metric. It displays as tables.

    Attributes
    ----------
    metric : str
        The metric's name.
    higher_is_better : bool
        Its direction.
    scores : pandas.DataFrame
        The mean scores, with datasets down and methods across. A missing score is NaN.
    deviations : pandas.DataFrame or None
        The standard deviations over folds and seeds, if there are any.
    unrepeated : pandas.DataFrame or None
        The scores on the test rows that repeat no training row, for the datasets where some do.
    datasets : list of str
        The datasets on which the methods were ranked.
    ranks : dict
        Each ranked method's average rank. 1 is best.
    friedman, iman_davenport : object or None
        The tests of whether any methods differ, each with `statistic` and `p`. They are None if
        there were too few methods or datasets for a test.
    test : str
        The test of which methods differ over several datasets.
    alpha : float
        The level of significance.
    rope : float or None
        The largest difference that the Bayesian test took for none.
    critical_difference : float or None
        The gap in average rank beyond which two methods differ, if the test has one.
    control : str or None
        The method that the others were tested against.
    different_from_control : list of str
        The methods that differ from it.
    pairs : pandas.DataFrame
        A row for each pair that was tested, with its wins, ties, losses, `p` and `verdict`.
    bootstrap : pandas.DataFrame or None
        If the test rows were resampled, a row for each dataset and pair, with the `difference`,
        its interval from `low` to `high`, and the `verdict`.
    intervals : pandas.DataFrame or None
        For runs on one dataset, a row for each method, best first: its `score` from `low` to
        `high`, its `difference` from the best with an interval and a `verdict`, its
        `train_seconds`, its `predict_seconds` for each row in bulk, its `single_row_seconds` and
        its `model_bytes`. The times are wall times.
    groups : list of list of str
        The methods that each bar of the diagram joins.
    conclusion : str
        The finding in words.
    notes : list of str
        What was left out or assumed, and which revisions differ.

    Examples
    --------
    >>> import mlbench
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"A": [0.9] * 10, "B": [0.8] * 10, "C": [0.7] * 10})
    >>> result = mlbench.compare(scores, "auc", control="A")
    >>> result.ranks
    {'A': 1.0, 'B': 2.0, 'C': 3.0}
    >>> result.different_from_control
    ['C']
    >>> result.cd_diagram().savefig("cd.pdf")
    """

    def __init__(self, comparisons: ComparisonSet) -> None:
        (result,) = comparisons.results
        result = replace(result, notes=[*comparisons.score_set.notes, *result.notes])
        self._result = result
        self._score_set = comparisons.score_set
        self._comparisons = replace(comparisons, results=[result])
        self.metric = result.metric
        self.higher_is_better = result.higher_is_better
        self.scores = result.scores
        self.deviations = result.deviations
        self.unrepeated = result.unrepeated
        self.datasets = result.datasets
        self.ranks = result.ranks
        self.friedman = result.friedman
        self.iman_davenport = result.iman_davenport
        self.test = result.test
        self.alpha = result.alpha
        self.rope = result.rope
        self.critical_difference = result.critical_difference
        self.control = result.control
        self.different_from_control = result.different_from_control
        self.groups = result.groups
        self.notes = result.notes
        self.bootstrap = pd.DataFrame(map(asdict, result.paired)) if result.paired else None
        self.intervals = pd.DataFrame(map(asdict, result.standings)) if result.standings else None
        self._findings = findings(result)
        self.conclusion = self._findings[0]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of methods that was tested."""
        found = pd.json_normalize(list(map(asdict, self._result.pairs)), sep="_")
        return found.drop(columns="posterior", errors="ignore")

    def __repr__(self) -> str:
        return as_text(brief_tables(self._comparisons, TableOptions()))

    def _repr_html_(self) -> str:
        return as_html(brief_tables(self._comparisons, TableOptions()))

    def to_dict(self) -> dict[str, Any]:
        """Return what `mlbench compare --format json` prints for one metric.

        Returns
        -------
        dict
            It has the attributes as plain values, with None for NaN.
        """
        return finite_or_null(metric_json(self._result))

    def table(
        self, format: str = "markdown", digits: int | None = None, journal: bool = False
    ) -> str:
        """Write the scores and the average ranks as a table.

        Parameters
        ----------
        format : {"markdown", "latex", "csv"}, default="markdown"
            The table's syntax. CSV has its numbers in full, and no notes.
        digits : int, default=None
            The scores' decimals. By default they suit the scores' size.
        journal : bool, default=False
            Whether to put the control first, and give each cell its rank and a mark for a
            significant win or loss.

        Returns
        -------
        str
        """
        style = TableStyle.of(format=format, digits=digits, journal=journal)
        if style.journal:
            tally = self._comparisons.tallies[self.metric]
            table = journal_table(self._result, tally, style.digits)
        else:
            table = scores_table(self._result, style.digits)
        return FILE_FORMATS[style.format](replace(table, text=[*table.text, *self._findings]))

    def cd_diagram(self, width: float = COLUMN_WIDTH, caption: bool = True) -> "Figure":
        """Draw the critical-difference diagram.

        Parameters
        ----------
        width : float, default=3.5
            The figure's width in inches.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mlbench.reports.figures.cd_diagram import draw_cd_diagram

        return draw_cd_diagram(self._result, self._score_set.generated, **_style(width, caption))

    def interval_plot(self, width: float = COLUMN_WIDTH, caption: bool = True) -> "Figure":
        """Draw each method's score and interval on one dataset.

        Parameters
        ----------
        width : float, default=3.5
            The figure's width in inches.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mlbench.reports.figures.intervals import draw_intervals

        return draw_intervals(self._result, **_style(width, caption))

    def heat_map(self, width: float = COLUMN_WIDTH, caption: bool = True) -> "Figure":
        """Draw each method's rank on each dataset.

        Parameters
        ----------
        width : float, default=3.5
            The figure's width in inches.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mlbench.reports.figures.heat_map import draw_heat_map

        return draw_heat_map(self._result, self._score_set.generated, **_style(width, caption))

    def time_plot(
        self, seconds: pd.DataFrame | None = None, width: float = COLUMN_WIDTH, caption: bool = True
    ) -> "Figure":
        """Draw each method's mean score against its time.

        Parameters
        ----------
        seconds : pandas.DataFrame, default=None
            The times, with datasets down and methods across. By default they are the runs'
            processor seconds, search included, or a long table's column `seconds`.
        width : float, default=3.5
            The figure's width in inches.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mlbench.reports.figures.time_plot import draw_time_plot

        time_unit = GIVEN_SECONDS
        if seconds is None:
            seconds, time_unit = self._score_set.seconds, self._score_set.time_unit
            if seconds.isna().all(axis=None):
                raise InputError("These scores come without times. Give them as seconds=.")
        try:
            times = seconds.rename(index=str, columns=str).astype(float)
            times = times.reindex_like(self.scores)
        except (AttributeError, TypeError, ValueError):
            raise InputError(
                "seconds must be a DataFrame of numbers, with a row for each dataset and a column "
                "for each method."
            ) from None
        return draw_time_plot(
            self._result, times, self._score_set.generated, time_unit, **_style(width, caption)
        )


def compare(
    scores: Scores | Sequence[Scores],
    metric: str | None = None,
    *,
    lower_is_better: bool = False,
    better: Mapping[str, str] | str | Sequence[str] | None = None,
    test: str | None = None,
    control: str | None = None,
    alpha: float = 0.05,
    missing: str = "auto",
    rope: float = 0.01,
    resamples: int = 2000,
    methods: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | str | Sequence[str] | None = None,
    protocol: str | None = None,
    pool: str | Sequence[str] = (),
    percent: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    roles: Mapping[str, str | Sequence[str]] | str | Sequence[str] | None = None,
    transpose: bool = False,
    decimal: str | None = None,
    sheet: str | Sequence[str] = (),
    condition: str | None = None,
    title: str | None = None,
) -> Comparison:
    """Rank methods on one metric and test their differences, as `mlbench compare` does.

    Parameters
    ----------
    scores : Results, Model, pandas.DataFrame, str, path, or a list of these
        A path names a folder of runs or a score file, and `"reference"` the published runs. A
        DataFrame has datasets down and methods across; or else the columns `dataset` and `method`
        and one for each metric, as `Results.to_frame` has.
    metric : str, default=None
        Chooses among several metrics, or names the scores of a table that has only one. Runs also
        have `"seconds"` and their other times, and any metric on the test rows that repeat no
        training row, as in `"micro-f1:unrepeated"`.
    lower_is_better : bool, default=False
        The same as `better="lower"`.
    better : dict, str or list of str, default=None
        `"higher"` or `"lower"`: the direction of every metric that mlbench does not know, without
        which such a metric is refused. `{"size": "lower"}` or `"size=lower"` says it of one.
    test : str, default="bonferroni-dunn"
        The test of which methods differ: that, `"holm"`, `"nemenyi"`, `"wilcoxon-holm"`,
        `"bayesian"` or `"bootstrap"`. The last resamples the test rows of runs that stored their
        predictions. On one dataset, folds are tested by Nadeau and Bengio's corrected t-test
        unless it is asked for, and a fixed test set always by the bootstrap.
    control : str, default=None
        The method to test the others against. By default it is yours beside `"reference"`; else
        lrml, or else the first; on one dataset, the best.
    alpha : float, default=0.05
        The level of significance.
    missing : {"auto", "rank-last", "drop-dataset", "drop-method"}, default="auto"
        By default, a failed or refused run counts as last, and a dataset on which a score is merely
        absent is not ranked. `"rank-last"` also takes a table's empty cell for a failure. The other
        two leave out each dataset, or each method, that lacks a score for any reason.
    rope : float, default=0.01
        The Bayesian test takes differences up to this for none.
    resamples : int, default=2000
        How often the bootstrap resamples.
    methods : str or list of str, default=None
        The methods or suites to compare, in order. By default, all.
    datasets : str or list of str, default=None
        The datasets or suites to compare on, in order. By default, all.
    rename : dict, str or list of str, default=None
        New names for methods or datasets, as `{"old": "new"}` or `"old=new"`. An old name of the
        form `"FILE:old"` is renamed in that file or folder only.
    protocol : str, default=None
        The protocol whose runs are compared. By default, the one with the most.
    pool : str or list of str, default=()
        What may be mixed: `"generated"` with real data, several `"protocols"`, or the versions of
        a dataset's `"content"`.
    percent : str, path or list of these, default=()
        The score files that hold percentages without saying so.
    roles : dict, str or list of str, default=None
        The tables' columns of the `dataset`, `method`, `metric`, `score` or `repeat`, as
        `{"repeat": "iteration"}` or `"repeat=iteration"`. `"FILE:method=NAME"`, or a name such as
        `"{method}.csv"`, says what a whole file holds.
    transpose : bool, default=False
        Whether wide tables have methods down, and not datasets.
    decimal : {"point", "comma"}, default=None
        The decimal mark of scores that are text. By default it is told from them.
    sheet : str or list of str, default=()
        The sheets of a workbook to read, each as a table of its own. `"FILE:NAME"` is a sheet of
        that file alone. By default, the only sheet that has scores.
    condition : str, default=None
        The runs to take, as in `"hide-labels=0.5"`. By default, those with unaltered rows.
    title : str, default=None
        What figures and a journal's table call the metric.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the scores cannot be read, or an option is wrong.

    Examples
    --------
    >>> import mlbench
    >>> result = mlbench.compare("reference", "micro-f1", methods=["ml-fro", "prior"])
    >>> result.ranks["ml-fro"] < result.ranks["prior"]
    True
    >>> result.time_plot().savefig("time.pdf")
    """
    arguments = locals()
    options = ComparisonOptions.among(arguments)
    score_set = read_one_metric(scores, options, OneMetric.among(arguments))
    return Comparison(compare_metrics(score_set, options))


def read_one_metric(
    scores: Scores | Sequence[Scores],
    options: ScoreOptions,
    chosen: OneMetric,
    curve: Sequence[str] = (),
) -> ScoreSet:
    """Gather one metric's scores from whatever Python gave."""
    sources: list[ScoreSource] = []
    damaged: list[str] = []
    for given in scores if isinstance(scores, list | tuple) else [scores]:
        if isinstance(given, Model):
            sources += results_of(given).records
        elif isinstance(given, Results):
            sources += given.records
            damaged += given.damaged
        elif isinstance(given, pd.DataFrame):
            sources.append(given)
        elif isinstance(given, str | os.PathLike) and given != "":
            sources.append(expand_home(os.fspath(given)))
        else:
            raise InputError(f"scores: {expected(_SCORES, given)}")
    if not sources:
        raise InputError(f"scores is empty. Give {_SCORES}.")

    metrics = (chosen.metric,) if chosen.metric else ()
    score_set = load_scores(sources, options.model_copy(update={"metrics": metrics}), curve)
    if len(score_set.directions) > 1:
        raise InputError(f"scores has {', '.join(score_set.directions)}. Choose one with metric=.")
    if damaged:
        score_set.notes.insert(0, files_left_out(damaged))
    if chosen.title is not None:
        score_set.titles.update(dict.fromkeys(score_set.directions, chosen.title))
    return score_set


def _style(width: object, caption: object) -> dict[str, Any]:
    return FigureStyle.of(width=width, caption=caption).explicit()

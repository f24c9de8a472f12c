"""Scores along the levels of a condition, or the values of a setting."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from mlbench.analysis.curves import Curves, curves_of
from mlbench.analysis.options import CurveNames, ScoreOptions
from mlbench.api.compare import OneMetric, Scores, TableStyle, read_one_metric
from mlbench.api.saving import PanelsStyle
from mlbench.reports.figures.curves import draw_curves
from mlbench.reports.tables.formats import FILE_FORMATS, as_html, as_text
from mlbench.reports.tables.scores import curves_table


class Curve:
    """What `curve` found on one metric. It displays as a table.

    Attributes
    ----------
    points : pandas.DataFrame
        A row for each `dataset`, `method` and level, with the `mean` and the `deviation` over so
        many `runs`. The levels are in a column that has the condition's or the setting's name.
    notes : list of str
        What was left out, and which methods had a mask.

    Examples
    --------
    >>> import mlbench
    >>> runs = mlbench.run("ml-fro", "digits-few", train_share=[0.2, 1], progress=False)
    >>> found = mlbench.curve(runs, "train-share", "auc")
    >>> found.points["train-share"].tolist()
    [0.2, 1.0]
    >>> found.plot().savefig("curve.pdf")
    """

    def __init__(self, curves: Curves, generated: set[str]) -> None:
        self._curves, self._generated = curves, generated
        self.notes = curves.notes
        rows = []
        for point in curves.points:
            rows.append(
                (point.dataset, point.method, *point.at, point.mean, point.deviation, point.runs)
            )
        columns = ["dataset", "method", *curves.over, "mean", "deviation", "runs"]
        self.points = pd.DataFrame(rows, columns=columns)

    def __repr__(self) -> str:
        return as_text([curves_table(self._curves)])

    def _repr_html_(self) -> str:
        return as_html([curves_table(self._curves)])

    def table(self, format: str = "markdown", digits: int | None = None) -> str:
        """Write a row for each dataset and level.

        Parameters
        ----------
        format : {"markdown", "latex", "csv"}, default="markdown"
            The table's syntax.
        digits : int, default=None
            The scores' decimals. By default they suit the scores' size.

        Returns
        -------
        str
        """
        style = TableStyle.of(format=format, digits=digits)
        return FILE_FORMATS[style.format](curves_table(self._curves, style.digits))

    def plot(self, width: float | None = None, caption: bool = True) -> Figure:
        """Draw a panel for each dataset: a line for each method or, over two names, a heat map.

        Parameters
        ----------
        width : float, default=None
            The figure's width in inches. By default it is 3.5 for one panel, and 7 for more.
        caption : bool, default=True
            Whether the figure explains itself.

        Returns
        -------
        matplotlib.figure.Figure
        """
        style = PanelsStyle.of(width=width, caption=caption)
        return draw_curves(self._curves, self._generated, style.width, style.caption)


class _CurveOptions(ScoreOptions):
    over: CurveNames


def curve(
    results: Scores | Sequence[Scores],
    over: str | Sequence[str],
    metric: str,
    *,
    methods: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    condition: str | None = None,
    title: str | None = None,
) -> Curve:
    """Follow a metric along a condition or a swept setting, as `mlbench compare --curve` does.

    Parameters
    ----------
    results : Results, str, path, or a list of these
        The runs, or their folder.
    over : str or list of str
        `"hide-labels"`, `"hide-positives"`, `"flip-labels"`, `"train-share"`, or a setting that
        the runs fix at several values. Two names make a heat map.
    metric : str
        The metric, or a time such as `"seconds"`.
    methods, datasets : str or list of str, default=None
        Those to take, in order. By default, all.
    condition : str, default=None
        Along a setting, the runs to take, as in `"hide-labels=0.5"`. By default, the unaltered.
    title : str, default=None
        What the figure calls the metric.

    Returns
    -------
    Curve

    Raises
    ------
    InputError
        If no method has runs at several levels.

    Examples
    --------
    >>> import mlbench
    >>> runs = mlbench.run(["ml-fro:C=0.001", "ml-fro:C=1"], "digits-few", progress=False)
    >>> mlbench.curve(runs, "C", "auc").points[["method", "C"]]
       method      C
    0  ml-fro  0.001
    1  ml-fro  1.000
    """
    arguments = locals()
    options = _CurveOptions.among(arguments)
    score_set = read_one_metric(results, options, OneMetric.among(arguments), options.over)
    found = curves_of(score_set, next(iter(score_set.directions)), options.over)
    return Curve(replace(found, notes=[*found.notes, *score_set.notes]), score_set.generated)

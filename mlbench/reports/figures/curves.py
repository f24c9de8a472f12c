"""Panels of scores along a condition or a setting, and of the objective along a fit."""

import math
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.curves import Curves, Level, Point, spell_level
from mlbench.analysis.scores import cells
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.figures.style import COLOURS, new_figure, our_style
from mlbench.reports.tables.base import Number, with_best
from mlbench.reports.text import decimals_to_suit, shortened, shortened_method
from mlbench.runs.records.record import Record

_AXIS_LABELS = {
    "hide-labels": "Share of labels hidden",
    "hide-positives": "Share of positives hidden",
    "flip-labels": "Share of labels flipped",
    "train-share": "Share of training rows",
}
# An axis whose values span this factor is logarithmic.
_LOG_SPAN = 25
_MOST_TICKS = 6
_MOST_MARKERS = 12
# A heat map with smaller type or more rows than this has a colour bar in place of numbers.
_LEAST_FONT_SIZE = 4
_MOST_NUMBERED_ROWS = 14

_MAX_PANELS = 120
# These tell lines apart in print.
_MARKERS = "os^DvPX*<>"
_DASHES = ("-", "--", ":", "-.")
_LETTERS_AN_INCH = 15


def draw_curves(
    curves: Curves,
    generated: Collection[str] = (),
    width: float | None = None,
    caption: bool = True,
) -> Figure:
    """Draw a panel for each dataset: a line for each method or, over two names, a heat map."""
    draw = _draw_lines if len(curves.over) == 1 else _draw_heat_maps
    return draw(curves, generated, width, caption)


def _draw_lines(
    curves: Curves, generated: Collection[str], width: float | None, caption: bool
) -> Figure:
    (name,) = curves.over
    levels, methods = curves.levels(), curves.methods
    scale = _scale_of(levels)
    x_of = {level: level if scale else at for at, level in enumerate(levels)}
    by_dataset = group_by(curves.points, lambda point: point.dataset)
    panels = Panels(list(by_dataset), width, legend=methods, generated=generated)
    if caption and not all(np.isnan(point.deviation) for point in curves.points):
        panels.caption = "Means, with bands of one standard deviation over folds and seeds."

    with panels.drawn(_AXIS_LABELS.get(name, name), curves.title) as all_axes:
        for axes, points in zip(all_axes, by_dataset.values(), strict=True):
            for method, line in group_by(points, lambda point: point.method).items():
                x = [x_of[point.at[0]] for point in line]
                mean, deviation = np.transpose([(point.mean, point.deviation) for point in line])
                style = line_style(methods.index(method))
                axes.plot(x, mean, **style)
                band = {"color": style["color"], "alpha": 0.13, "linewidth": 0, "gid": "band"}
                axes.fill_between(x, mean - deviation, mean + deviation, **band)
            axes.set_xscale(scale or "linear")
            if not scale or len(levels) <= _MOST_TICKS:
                ticks = levels[:: math.ceil(len(levels) / _MOST_TICKS)]
                axes.set_xticks([x_of[level] for level in ticks], list(map(spell_level, ticks)))
                axes.minorticks_off()
    return panels.figure


def _scale_of(levels: Sequence[Level]) -> str | None:
    """Choose 'linear' or 'log' for ascending levels, or None if they must be evenly spaced."""
    numbers = [level for level in levels if not isinstance(level, str)]
    if len(numbers) < len(levels):
        return None
    smallest = min((abs(number) for number in numbers if number != 0), default=math.inf)
    if numbers[-1] < _LOG_SPAN * smallest:
        return "linear"
    # A logarithmic axis has no place for 0.
    return "log" if numbers[0] > 0 else None


def _draw_heat_maps(
    curves: Curves, generated: Collection[str], width: float | None, caption: bool
) -> Figure:
    by_panel = group_by(curves.points, lambda point: (point.dataset, point.method))
    datasets, methods = zip(*by_panel, strict=True)
    panels = Panels(datasets, width, generated=generated, least_width=3.0)
    panels.subtitles = [f"{method}, {curves.title}" for method in methods]
    if caption:
        panels.caption = "Means. Within a panel, darker is better, and the best is bold."
    down, across = (_AXIS_LABELS.get(name, name) for name in curves.over)
    with panels.drawn(across, down) as all_axes:
        for axes, points in zip(all_axes, by_panel.values(), strict=True):
            _draw_heat_map(axes, curves, points, panels.panel_width)
    return panels.figure


def _draw_heat_map(axes: Axes, curves: Curves, points: Sequence[Point], width: float) -> None:
    of_panel = replace(curves, points=list(points))
    down, across = of_panel.levels(0), of_panel.levels(1)
    rows = [down.index(point.at[0]) for point in points]
    columns = [across.index(point.at[1]) for point in points]
    means = np.array([point.mean for point in points])

    gains = np.ma.masked_invalid(means if curves.higher_is_better else -means)
    darkness = np.full((len(down), len(across)), np.nan)
    darkness[rows, columns] = ((gains - gains.min()) / (np.ptp(gains) or 1)).filled(np.nan)
    axes.pcolormesh(darkness, cmap="Blues", vmin=-0.1, vmax=1.15, edgecolors="white", linewidth=0.5)

    digits = decimals_to_suit(np.nanmax([0, *abs(means)])) - 1
    numbers = with_best([Number(mean, digits) for mean in means], curves.higher_is_better)
    cell_points = 72 * (width - 0.6) / len(across)
    size = min(7, cell_points / (0.72 * max(len(str(number)) for number in numbers)))
    if size < _LEAST_FONT_SIZE or len(down) > _MOST_NUMBERED_ROWS:
        _add_colour_bar(axes, means, digits, curves.higher_is_better)
    else:
        for row, column, number in zip(rows, columns, numbers, strict=True):
            colour = "white" if darkness[row, column] > 0.6 else "black"
            weight = "bold" if number.best else "normal"
            font: dict = {"size": size, "color": colour, "weight": weight}
            axes.text(column + 0.5, row + 0.5, str(number), ha="center", va="center", **font)

    for axis, levels in ((axes.xaxis, across), (axes.yaxis, down)):
        step = math.ceil(len(levels) / (_MOST_TICKS + 1))
        labels = [spell_level(level) for level in levels[::step]]
        axis.set_ticks(np.arange(0, len(levels), step) + 0.5, labels)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _add_colour_bar(axes: Axes, means: Array, digits: int, higher_is_better: bool) -> None:
    shades = np.linspace(0, 1, 50)
    bar = axes.figure.colorbar(axes.collections[0], ax=axes, ticks=[0, 1], values=shades)
    worst_and_best = sorted([np.nanmin(means), np.nanmax(means)], reverse=not higher_is_better)
    bar.set_ticklabels([str(Number(mean, digits)) for mean in worst_and_best])


def draw_objectives(
    records: Sequence[Record],
    generated: Collection[str] = (),
    width: float | None = None,
    caption: bool = True,
) -> Figure:
    """Draw the objective by iteration, in the final fit of each method's first run."""
    with_history = cells(run for run in records if run.history).values()
    first_runs = [min(runs, key=lambda run: (run.seed, run.fold or 0)) for runs in with_history]
    if not first_runs:
        raise InputError(
            "No run kept its objective by iteration. lrml:solver=sgd, adml and glocal do, and so "
            "does a method of your own that sets history_."
        )
    # Two estimators' objectives share no scale, so only one's settings share a panel.
    by_panel = group_by(first_runs, lambda run: (run.dataset, _estimator_of(run)))
    methods = list(dict.fromkeys(run.method for run in first_runs))
    panels = Panels([dataset for dataset, _ in by_panel], width, methods, generated)
    if caption:
        panels.caption = "The final fit, on the first fold of the lowest seed."

    with panels.drawn("Iteration", "Objective") as all_axes:
        for axes, runs in zip(all_axes, by_panel.values(), strict=True):
            for run in runs:
                iterations, objectives = np.transpose(run.history)
                every = math.ceil(len(iterations) / _MOST_MARKERS)
                style = line_style(methods.index(run.method))
                axes.plot(iterations, objectives, markevery=every, **style)
            values = [objective for run in runs for _, objective in run.history]
            axes.set_yscale("log" if 0 < _LOG_SPAN * min(values) <= max(values) else "linear")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return panels.figure


def _estimator_of(run: Record) -> str:
    """Return the run's specification without its settings."""
    head, equals, _ = run.specification.partition("=")
    return head.rpartition(":")[0] if equals else head


# The grid of panels, with the legend and the caption that they share


def line_style(at: int) -> dict[str, Any]:
    """Return the style of the line at this place in the legend."""
    return {
        "color": COLOURS[at % len(COLOURS)],
        "marker": _MARKERS[at % len(_MARKERS)],
        "linestyle": _DASHES[at // len(COLOURS) % len(_DASHES)],
        "linewidth": 1.1,
        "markersize": 3.2,
    }


@dataclass
class Panels:
    """A grid of panels. By default it is as wide as a column for one, and as a page for more.

    `datasets` and `subtitles` head the panels. `legend` names the lines, in the order of their
    `line_style`.
    """

    datasets: Sequence[str]
    width: float | None = None
    legend: Sequence[str] = ()
    generated: Collection[str] = ()
    least_width: float = 2.2
    subtitles: Sequence[str] = ()
    caption: str = ""

    def __post_init__(self) -> None:
        count = len(self.datasets)
        if count > _MAX_PANELS:
            raise InputError(
                f"That is {count:,} panels, past the limit of {_MAX_PANELS}. Choose fewer with "
                f"{option('dataset', keyword='datasets')}."
            )
        self._width = self.width or COLUMN_WIDTH * min(count, 2)
        most_columns = max(int(self._width / self.least_width), 1)
        self._rows = math.ceil(count / most_columns)
        self._columns = math.ceil(count / self._rows)
        self.panel_width = self._width / self._columns

    @contextmanager
    def drawn(self, x_label: str, y_label: str) -> Iterator[list[Axes]]:
        """Yield each panel's axes to draw on. The result is then in `figure`."""
        letters_across = int(_LETTERS_AN_INCH * self._width)
        names = [shortened_method(name, letters_across - 10) for name in self.legend]
        letters_an_entry = max(map(len, names), default=0) + 8
        legend_rows = math.ceil(len(names) / max(letters_across // letters_an_entry, 1))
        caption = textwrap.wrap(self.caption, int(1.15 * letters_across))  # its type is smaller
        panel_height = min(0.62 * self.panel_width, 2.1) + 0.35 + (0.15 if self.subtitles else 0)
        height = self._rows * panel_height + 0.17 * (legend_rows + len(caption) + 1)

        with our_style([x_label, y_label, *names, *self.datasets, *self.subtitles]):
            self.figure = new_figure(figsize=(self._width, height), layout="constrained")
            yield [self._add_panel(at, x_label, y_label) for at in range(len(self.datasets))]
            if names:
                self.figure.legend(
                    [Line2D([], [], **line_style(at)) for at in range(len(names))],
                    names,
                    loc="outside upper center",
                    ncols=math.ceil(len(names) / legend_rows),
                    frameon=False,
                    fontsize=7.5,
                )
            if caption:
                self.figure.supxlabel("\n".join(caption), size=7, color="0.25")

    def _add_panel(self, at: int, x_label: str, y_label: str) -> Axes:
        letters = int(_LETTERS_AN_INCH * self.panel_width)
        dataset = self.datasets[at]
        title = [f"{dataset} (generated)" if dataset in self.generated else dataset]
        if self.subtitles:
            title.append(self.subtitles[at])

        axes = self.figure.add_subplot(self._rows, self._columns, at + 1)
        axes.set_title("\n".join(shortened(line, letters - 6) for line in title), size=8)
        is_lowest_of_its_column = at + self._columns >= len(self.datasets)
        if is_lowest_of_its_column:
            axes.set_xlabel(shortened(x_label, letters), size=8)
        if at % self._columns == 0:
            axes.set_ylabel(textwrap.fill(shortened(y_label, 60), 26), size=8)
        axes.tick_params(which="both", labelsize=7)
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
        return axes

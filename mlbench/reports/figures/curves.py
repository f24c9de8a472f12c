"""Scores along a condition or a setting, and the objective along a fit's iterations."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench.analysis.scores import cells
from mlbench.analysis.verdicts.curves import Curves, Level, Point, spell_level
from mlbench.reports.figures.panels import Panels, line_style
from mlbench.reports.tables.base import Number, with_best
from mlbench.reports.text import decimals_to_suit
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
    down = [level for level in curves.levels(0) if level in {point.at[0] for point in points}]
    across = [level for level in curves.levels(1) if level in {point.at[1] for point in points}]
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

"""Scores along a condition or a setting, as a table, as JSON, as lines and as a heat map."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlbench._utils.grouping import group_by
from mlbench.analysis.rules import OWN_RULE
from mlbench.analysis.verdicts.curves import Curves, Level, Point
from mlbench.reports.figures.panels import LOG_SPAN, Panels, line_style
from mlbench.reports.tables.table import (
    Cell,
    Number,
    Table,
    decimals_to_suit,
    with_best,
    with_direction,
)

_AXES = {
    "hide-labels": "Share of labels hidden",
    "hide-positives": "Share of positives hidden",
    "flip-labels": "Share of labels flipped",
    "train-share": "Share of training rows",
}
_MOST_TICKS = 6
_BANDS = "Means, with bands of one standard deviation over folds and seeds."


def file_stem(curves: Curves) -> str:
    return "-".join(["curve", *curves.over, curves.metric])


def curves_table(curves: Curves, decimals: int | None = None) -> Table:
    """Tabulate a row for each dataset and level, with the best method of each marked."""
    largest = np.nanmax([0, *(abs(point.mean) for point in curves.points)])
    digits = decimals_to_suit(largest) if decimals is None else decimals
    heading = curves.metric + (OWN_RULE if curves.title.endswith(OWN_RULE) else "")
    rows: list[list[Cell]] = []
    for (dataset, at), points in group_by(curves.points, lambda p: (p.dataset, p.at)).items():
        found = {p.method: Number(p.mean, digits, deviation=p.deviation) for p in points}
        cells = [found.get(method, Number(None)) for method in curves.methods]
        rows.append([dataset, *map(_spelt, at), *with_best(cells, curves.higher_is_better)])
    return Table(
        ["dataset", *curves.over, *curves.methods],
        rows,
        with_direction(f"{heading} by {' and '.join(curves.over)}", curves.higher_is_better),
        notes=curves.notes,
        key_columns=1 + len(curves.over),
        name=file_stem(curves),
    )


def curves_json(curves: Curves) -> dict[str, Any]:
    """Return one metric's part of the JSON output."""
    points = [asdict(p) | {"at": dict(zip(curves.over, p.at, strict=True))} for p in curves.points]
    return {"higher_is_better": curves.higher_is_better, "points": points, "notes": curves.notes}


def draw_curves(
    curves: Curves,
    generated: Collection[str] = (),
    width: float | None = None,
    caption: bool = True,
) -> Figure:
    """Draw a panel for each dataset: a line for each method or, over two names, a heat map."""
    draw = _draw_lines if len(curves.over) == 1 else _draw_heat_maps
    return draw(curves, generated, width, caption)


def _spelt(level: Level) -> str:
    return level if isinstance(level, str) else f"{level:.15g}"


def _draw_lines(
    curves: Curves, generated: Collection[str], width: float | None, caption: bool
) -> Figure:
    by_dataset = group_by(curves.points, lambda point: point.dataset)
    levels, (name,) = curves.levels(), curves.over
    numbers = [level for level in levels if not isinstance(level, str)]
    is_wide = len(numbers) > 1 and numbers[-1] >= LOG_SPAN * min(filter(None, map(abs, numbers)))
    is_log = is_wide and numbers[0] > 0
    # Words have no scale, and neither has a 0 beside several decades.
    has_scale = numbers == levels and (is_log or not is_wide)
    places = {level: level if has_scale else at for at, level in enumerate(levels)}
    has_bands = not all(np.isnan(point.deviation) for point in curves.points)
    panels = Panels(list(by_dataset), width, legend=curves.methods, generated=generated)
    panels.caption = _BANDS if caption and has_bands else ""
    with panels.drawn(_AXES.get(name, name), curves.title) as all_axes:
        for axes, points in zip(all_axes, by_dataset.values(), strict=True):
            for method, line in group_by(points, lambda point: point.method).items():
                x, style = [places[p.at[0]] for p in line], line_style(curves.methods.index(method))
                mean, spread = np.transpose([(p.mean, p.deviation) for p in line])
                axes.plot(x, mean, **style)
                band = {"color": style["color"], "alpha": 0.13, "linewidth": 0, "gid": "band"}
                axes.fill_between(x, mean - spread, mean + spread, **band)
            axes.set_xscale("log" if is_log else "linear")
            if not has_scale or len(levels) <= _MOST_TICKS:
                shown = levels[:: -(-len(levels) // _MOST_TICKS)]
                axes.set_xticks([places[level] for level in shown], list(map(_spelt, shown)))
                axes.minorticks_off()
    return panels.figure


def _draw_heat_maps(
    curves: Curves, generated: Collection[str], width: float | None, caption: bool
) -> Figure:
    by_panel = group_by(curves.points, lambda point: (point.dataset, point.method))
    datasets, methods = zip(*by_panel, strict=True)
    panels = Panels(datasets, width, generated=generated, least_width=3.0)
    panels.subtitles = [f"{method}, {curves.title}" for method in methods]
    panels.caption = "Means. Within a panel, darker is better, and the best is bold." * caption
    down, across = (_AXES.get(name, name) for name in curves.over)
    with panels.drawn(across, down) as all_axes:
        for axes, points in zip(all_axes, by_panel.values(), strict=True):
            _heat_map(axes, curves, points, panels.panel_width)
    return panels.figure


def _heat_map(axes: Axes, curves: Curves, points: Sequence[Point], width: float) -> None:
    down, across = (
        [level for level in curves.levels(axis) if any(p.at[axis] == level for p in points)]
        for axis in (0, 1)
    )
    cells = [(down.index(point.at[0]), across.index(point.at[1])) for point in points]
    means = np.array([point.mean for point in points])
    gains = np.ma.masked_invalid(means if curves.higher_is_better else -means)
    shades = np.full((len(down), len(across)), np.nan)
    shades[*np.transpose(cells)] = ((gains - gains.min()) / (np.ptp(gains) or 1)).filled(np.nan)
    axes.pcolormesh(shades, cmap="Blues", vmin=-0.1, vmax=1.15, edgecolors="white", linewidth=0.5)
    digits = decimals_to_suit(np.nanmax([0, *abs(means)])) - 1
    numbers = with_best([Number(mean, digits) for mean in means], curves.higher_is_better)
    size = min(7, 72 * (width - 0.6) / len(across) / (0.72 * max(len(str(n)) for n in numbers)))
    if size < 4 or len(down) > 14:
        key = axes.figure.colorbar(
            axes.collections[0], ax=axes, ticks=[0, 1], values=np.r_[0:1:50j]
        )
        ends = (np.nanmin(means), np.nanmax(means))[:: 1 if curves.higher_is_better else -1]
        key.set_ticklabels([str(Number(end, digits)) for end in ends])
        numbers = []
    for (row, column), number in zip(cells, numbers, strict=False):
        colour = "white" if shades[row, column] > 0.6 else "black"
        font: dict = {"size": size, "color": colour, "weight": "bold" if number.best else "normal"}
        axes.text(column + 0.5, row + 0.5, str(number), ha="center", va="center", **font)
    for axis, levels in ((axes.xaxis, across), (axes.yaxis, down)):
        some = slice(None, None, -(-len(levels) // (_MOST_TICKS + 1)))
        axis.set_ticks(np.arange(len(levels))[some] + 0.5, list(map(_spelt, levels[some])))
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

"""Each method's rank on each dataset, as a heat map."""

from collections.abc import Collection

import matplotlib
import numpy as np
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.friedman import rank
from mlbench.analysis.stats.pairs import best_first
from mlbench.reports.figures.sketch import MARGIN, SMALL, Sketch, height_of
from mlbench.reports.figures.style import COLUMN_WIDTH, our_style
from mlbench.reports.sentences import counted_datasets, left_out

_MEAN_COLUMN = 0.38
_LONGEST_HEADING = 1.3


def draw_heat_map(
    result: MetricComparison,
    generated: Collection[str] = (),
    width: float = COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Methods go down, best first. Narrow cells go without names and numbers."""
    if len(result.ranks) < 2:
        raise InputError(f"Fewer than two methods are ranked on {result.metric}.")
    methods = best_first(result.ranks)
    ranks = rank(result.scores.loc[result.datasets, methods].to_numpy(), result.higher_is_better).T
    inner, shades = width - 2 * MARGIN, 1 - (ranks - 1) / max(len(methods) - 1, 1)
    with our_style([result.title, *methods, *result.datasets]):
        sketch = Sketch()
        names = [sketch.wrap(method, 0.34 * inner, SMALL) for method in methods]
        left = max(sketch.width_of(name, SMALL) for name in names) + 0.05
        cell = min((inner - left - _MEAN_COLUMN) / len(result.datasets), 0.45)
        sketch.origin = (inner - left - cell * len(result.datasets) - _MEAN_COLUMN) / 2, 0
        xs = left + cell * np.arange(len(result.datasets) + 1)
        ys = -np.cumsum([0, *(height_of(name, SMALL) + 0.04 for name in names)])
        colours = matplotlib.colormaps["Blues"](0.05 + 0.85 * shades)
        edges: dict = {"edgecolors": "white", "linewidth": 0.4 if cell > 0.05 else 0}
        corners = np.stack(np.meshgrid(xs + sketch.origin[0], ys), axis=-1)
        mesh = QuadMesh(
            corners, facecolors=colours.reshape(-1, 4), transform=sketch.transform, **edges
        )
        sketch.figure.add_artist(mesh)

        columns, rows = (xs[1:] + xs[:-1]) / 2, (ys[1:] + ys[:-1]) / 2
        numbered = cell >= sketch.width_of(str(len(methods)), 6) + 0.02
        for y, method, name, own, darkness in zip(rows, methods, names, ranks, shades, strict=True):
            sketch.text(left - 0.05, y, name, ha="right", size=SMALL)
            sketch.text(
                xs[-1] + _MEAN_COLUMN, y, f"{result.ranks[method]:.2f}", ha="right", size=SMALL
            )
            for x, value, shade in zip(columns, own, darkness, strict=True) if numbered else ():
                fits = sketch.width_of(f"{value:g}", 6) + 0.02 <= cell
                text = f"{value:g}" if fits else str(int(value))
                sketch.text(x, y, text, size=6, color="white" if shade > 0.6 else "black")
        sketch.text(xs[-1] + _MEAN_COLUMN, 0.04, "mean", ha="right", va="bottom", size=SMALL)
        top = 0.2
        headings = [_heading(sketch, name, cell) for name in result.datasets]
        if named := all(height_of(heading, 6) <= cell + 0.015 for heading in headings):
            for x, heading in zip(columns, headings, strict=True):
                sketch.text(x, 0.04, heading, rotation=90, va="bottom", size=6)
            top = max(top, 0.1 + max(sketch.width_of(heading, 6) for heading in headings))

        sketch.origin = 0, 0
        title = sketch.wrap(result.title, inner, 9, "bold")
        sketch.text(inner / 2, top, title, va="bottom", size=9, weight="bold")
        text = f"Rank on each of {counted_datasets(result.datasets, generated)}; darker is better."
        if not named:
            text += " They are in the table's order."
        if numbered and any(sketch.width_of(f"{r:g}", 6) + 0.02 > cell for r in np.unique(ranks)):
            text += " Half ranks are rounded down where space is short."
        end = sketch.paragraph(inner, ys[-1] - 0.06, text + left_out(result)) if caption else ys[-1]
        return sketch.finish(inner, end, top + height_of(title, 9))


def _heading(sketch: Sketch, name: str, cell: float) -> str:
    """Wrap a dataset's name to as many lines as its column has room for, keeping both ends."""
    lines = sketch.wrap(name, _LONGEST_HEADING, 6).split("\n")
    if height_of("\n".join(lines), 6) <= cell or len(lines) == 1:
        return "\n".join(lines)
    return f"{lines[0][:12]}…{''.join(lines[1:])[-12:]}"

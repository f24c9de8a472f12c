"""Each method's rank on each dataset, as a heat map."""

from collections.abc import Collection

import matplotlib
import numpy as np
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import best_first
from mlbench.analysis.stats.significance import rank
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.figures.sketch import MARGIN, SMALL, Sketch, height_of
from mlbench.reports.figures.style import our_style
from mlbench.reports.sentences import counted_datasets, left_out

# These lengths are in inches.
_MEAN_COLUMN = 0.38
_WIDEST_CELL = 0.45
_LONGEST_HEADING = 1.3
# The size in points of the ranks, and of the datasets' names.
_TINY = 6


def draw_heat_map(
    result: MetricComparison,
    generated: Collection[str] = (),
    width: float = COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Draw the methods down, best first. Narrow cells go without names and numbers."""
    if len(result.ranks) < 2:
        raise InputError(f"Fewer than two methods are ranked on {result.metric}.")
    inner = width - 2 * MARGIN
    with our_style([result.title, *result.ranks, *result.datasets]):
        sketch = Sketch()
        grid = _Grid(sketch, result, inner)
        grid.draw_cells()
        grid.draw_rows()
        top = grid.draw_headings()

        sketch.origin = 0, 0
        title = sketch.wrap(result.title, inner, 9, "bold")
        sketch.text(inner / 2, top, title, va="bottom", size=9, weight="bold")
        bottom = grid.row_edges[-1]
        if caption:
            datasets = counted_datasets(result.datasets, generated)
            opening = f"Rank on each of {datasets}; darker is better."
            text = " ".join([opening, *grid.omissions(), *left_out(result)])
            bottom = sketch.paragraph(inner, bottom - 0.06, text)
        return sketch.finish(inner, bottom, top + height_of(title, 9))


class _Grid:
    """The cells, methods × datasets, which hang below y = 0 and are centred in the width."""

    def __init__(self, sketch: Sketch, result: MetricComparison, width: float) -> None:
        self.sketch = sketch
        self.average_ranks = result.ranks
        self.methods = best_first(result.ranks)
        scores = result.scores.loc[result.datasets, self.methods].to_numpy()
        self.ranks = rank(scores, result.higher_is_better).T
        self.darkness = 1 - (self.ranks - 1) / (len(self.methods) - 1)

        n_datasets = len(result.datasets)
        self.names = [sketch.wrap(method, 0.34 * width, SMALL) for method in self.methods]
        left = max(sketch.width_of(name, SMALL) for name in self.names) + 0.05
        self.cell_width = min((width - left - _MEAN_COLUMN) / n_datasets, _WIDEST_CELL)
        sketch.origin = (width - left - self.cell_width * n_datasets - _MEAN_COLUMN) / 2, 0
        self.column_edges = left + self.cell_width * np.arange(n_datasets + 1)
        self.row_edges = -np.cumsum([0, *(height_of(name, SMALL) + 0.04 for name in self.names)])

        self.headings = [self._heading(dataset) for dataset in result.datasets]
        tallest_heading = max(height_of(heading, _TINY) for heading in self.headings)
        self.has_headings = tallest_heading <= self.cell_width + 0.015
        self.has_numbers = self._fits(len(self.methods))

    def draw_cells(self) -> None:
        colours = matplotlib.colormaps["Blues"](0.05 + 0.85 * self.darkness)
        xs = self.column_edges + self.sketch.origin[0]
        mesh = QuadMesh(
            np.stack(np.meshgrid(xs, self.row_edges), axis=-1),
            facecolors=colours.reshape(-1, 4),
            transform=self.sketch.transform,
            edgecolors="white",
            linewidth=0.4 if self.cell_width > 0.05 else 0,
        )
        self.sketch.figure.add_artist(mesh)

    def draw_rows(self) -> None:
        """Write each method's name, its average rank and, if they fit, its ranks."""
        left, right = self.column_edges[0] - 0.05, self.column_edges[-1] + _MEAN_COLUMN
        for row, y in enumerate(_centres(self.row_edges)):
            average = self.average_ranks[self.methods[row]]
            self.sketch.text(left, y, self.names[row], ha="right", size=SMALL)
            self.sketch.text(right, y, f"{average:.2f}", ha="right", size=SMALL)
            if not self.has_numbers:
                continue
            for column, x in enumerate(_centres(self.column_edges)):
                value = self.ranks[row, column]
                text = f"{value:g}" if self._fits(value) else str(int(value))
                colour = "white" if self.darkness[row, column] > 0.6 else "black"
                self.sketch.text(x, y, text, size=_TINY, color=colour)
        self.sketch.text(right, 0.04, "mean", ha="right", va="bottom", size=SMALL)

    def draw_headings(self) -> float:
        """Write the datasets' names upwards, if they fit, and return the height that they reach."""
        if not self.has_headings:
            return 0.2
        for x, heading in zip(_centres(self.column_edges), self.headings, strict=True):
            self.sketch.text(x, 0.04, heading, rotation=90, va="bottom", size=_TINY)
        longest = max(self.sketch.width_of(heading, _TINY) for heading in self.headings)
        return max(0.2, 0.1 + longest)

    def omissions(self) -> list[str]:
        """Say, for the caption, what there was no room for."""
        sentences = []
        if not self.has_headings:
            sentences.append("They are in the table's order.")
        if self.has_numbers and not all(map(self._fits, np.unique(self.ranks))):
            sentences.append("Half ranks are rounded down where space is short.")
        return sentences

    def _fits(self, rank: float) -> bool:
        return self.sketch.width_of(f"{rank:g}", _TINY) + 0.02 <= self.cell_width

    def _heading(self, dataset: str) -> str:
        """Wrap a dataset's name if its column has room for that, or else keep its two ends."""
        wrapped = self.sketch.wrap(dataset, _LONGEST_HEADING, _TINY)
        first, *rest = wrapped.split("\n")
        if not rest or height_of(wrapped, _TINY) <= self.cell_width:
            return wrapped
        return f"{first[:12]}…{''.join(rest)[-12:]}"


def _centres(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2

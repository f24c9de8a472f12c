"""A figure with a panel for each dataset, and a legend and a caption that they share."""

import math
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.reports.figures.style import COLOURS, COLUMN_WIDTH, new_figure, our_style
from mlbench.reports.text import shortened

MAX_PANELS = 120
# These tell lines apart in print.
_MARKERS = "os^DvPX*<>"
_DASHES = ("-", "--", ":", "-.")
_LETTERS_AN_INCH = 15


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
        if count > MAX_PANELS:
            raise InputError(
                f"That is {count:,} panels, past the limit of {MAX_PANELS}. Choose fewer with "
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
        names = [shortened(name, letters_across - 10) for name in self.legend]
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

"""A figure with a panel for each dataset, and a legend and a caption that they share."""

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
from mlbench.reports.tables.table import shortened

# An axis whose values span this factor is logarithmic.
LOG_SPAN = 25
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
    """By default it is as wide as a column for one panel, and as a page for more."""

    datasets: Sequence[str]
    width: float | None = None
    legend: Sequence[str] = ()
    generated: Collection[str] = ()
    least_width: float = 2.2
    subtitles: Sequence[str] = ()
    caption: str = ""

    def __post_init__(self) -> None:
        if (count := len(self.datasets)) > MAX_PANELS:
            raise InputError(
                f"That is {count:,} panels, past the limit of {MAX_PANELS}. Choose fewer with "
                f"{option('dataset', keyword='datasets')}."
            )
        self._width = self.width or COLUMN_WIDTH * min(count, 2)
        self._rows = -(-count // max(int(self._width / self.least_width), 1))
        self._columns = -(-count // self._rows)
        self.panel_width = self._width / self._columns

    @contextmanager
    def drawn(self, x_label: str, y_label: str) -> Iterator[list[Axes]]:
        """Yield each panel's axes to draw on. The result is then in `figure`."""
        letters, room = (int(_LETTERS_AN_INCH * each) for each in (self._width, self.panel_width))
        names = [shortened(name, letters - 10) for name in self.legend]
        across = max(letters // (max(map(len, names), default=0) + 8), 1)
        legend_rows = -(-len(names) // across)
        caption = textwrap.wrap(self.caption, int(1.15 * letters))
        panel_height = min(0.62 * self.panel_width, 2.1) + 0.35 + 0.15 * bool(self.subtitles)
        height = self._rows * panel_height + 0.17 * (legend_rows + len(caption) + 1)
        with our_style([x_label, y_label, *names, *self.datasets, *self.subtitles]):
            self.figure = new_figure(figsize=(self._width, height), layout="constrained")
            all_axes = []
            for at in range(len(self.datasets)):
                axes = self.figure.add_subplot(self._rows, self._columns, at + 1)
                axes.set_title(self._title(at, room - 6), size=8)
                if at + self._columns >= len(self.datasets):
                    axes.set_xlabel(shortened(x_label, room), size=8)
                if not at % self._columns:
                    axes.set_ylabel(textwrap.fill(shortened(y_label, 60), 26), size=8)
                axes.tick_params(which="both", labelsize=7)
                axes.grid(color="0.92")
                axes.spines[["top", "right"]].set_visible(False)
                all_axes.append(axes)
            yield all_axes
            if names:
                handles = [Line2D([], [], **line_style(at)) for at in range(len(names))]
                look = {"ncols": -(-len(names) // legend_rows), "frameon": False, "fontsize": 7.5}
                self.figure.legend(handles, names, loc="outside upper center", **look)
            if caption:
                self.figure.supxlabel("\n".join(caption), size=7, color="0.25")

    def _title(self, at: int, room: int) -> str:
        name = self.datasets[at]
        lines = [
            f"{name} (generated)" if name in self.generated else name,
            *self.subtitles[at:][:1],
        ]
        return "\n".join(shortened(line, room) for line in lines)

"""Critical-difference diagrams (Demšar, 2006), alone or as a panel."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from string import ascii_lowercase

from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench._utils.wording import dialect, option
from mlbench.analysis.options import TESTS, TESTS_OF_ALL_PAIRS
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import best_first
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.figures.sketch import MARGIN, SIZE, SMALL, Sketch, height_of
from mlbench.reports.figures.style import ACCENT, our_style
from mlbench.reports.sentences import conclusion, counted_datasets, left_out
from mlbench.reports.text import printable

_LEFT, _RIGHT = -1, 1
# These lengths are in inches. The first is between two levels of bars.
_BAR_STEP = 0.07
# A bar reaches this far past its outer methods, unless another stands near.
_BAR_REACH = 0.025
# A line to a name runs level for at least the stub, and stops a gap short of the name.
_STUB = 0.09
_GAP = 0.04
_BETWEEN_PANELS = 0.2
_LEAST_PANEL_WIDTH = 3.2


def draw_cd_diagram(
    result: MetricComparison,
    generated: Collection[str] = (),
    width: float = COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Draw the average ranks, best on the right, with bars over methods that do not differ."""
    return draw_cd_panel([result], generated, width, caption)


def draw_cd_panel(
    results: Sequence[MetricComparison],
    generated: Collection[str] = (),
    width: float = 2 * COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Draw several diagrams in as many columns as fit the width."""
    for result in results:
        if not result.pairs:
            raise InputError(_why_no_diagram(result))
    inner = width - 2 * MARGIN
    columns = min(len(results), max(int(width / _LEAST_PANEL_WIDTH), 1))
    panel_width = (inner - (columns - 1) * _BETWEEN_PANELS) / columns
    with our_style(name for result in results for name in (result.title, *result.ranks)):
        sketch = Sketch()
        top = bottom = 0.0
        for at, result in enumerate(results):
            row, column = divmod(at, columns)
            if row > 0 and column == 0:
                top = bottom - _BETWEEN_PANELS
            sketch.origin = column * (panel_width + _BETWEEN_PANELS), top
            letter = f"({ascii_lowercase[at % 26]}) " if len(results) > 1 else ""
            sentences = _caption(result, generated) if caption else []
            end = _Diagram(sketch, result, panel_width).draw(letter + result.title, sentences)
            bottom = min(bottom, top + end)
        return sketch.finish(inner, bottom)


def _why_no_diagram(result: MetricComparison) -> str:
    if len(result.scores) == 1:
        drawing = "interval_plot()" if dialect() == "python" else option("interval-plot", True)
        return (
            "A critical-difference diagram needs several datasets, and there is only "
            f"{result.scores.index[0]}. {drawing} draws the runs on one."
        )
    return f"There is no diagram without a test. {conclusion(replace(result, paired=()))}"


def _caption(result: MetricComparison, generated: Collection[str]) -> list[str]:
    level = f"α = {result.alpha:g}" if result.rope is None else f"rope ±{result.rope:g}"
    if result.too_few_datasets:
        finding = "Too few datasets: no difference could be found."
    elif result.vetoed:
        finding = "The Iman-Davenport test finds no difference."
    elif result.test in TESTS_OF_ALL_PAIRS:
        finding = "Methods on one bar do not differ significantly."
    elif result.test == "bayesian":
        finding = f"On the bar: not {1 - result.alpha:.0%} likely to differ from the control."
    else:
        finding = "On the bar: no significant difference from the control."
    # A bar cannot join two methods if one that differs from either lies between them.
    bars = list(map(set, result.groups))
    unjoined = []
    for pair in result.pairs:
        if not pair.different and not any({pair.method, pair.other} <= bar for bar in bars):
            unjoined.append(pair)
    if unjoined:
        first = f"{unjoined[0].method[:40]} and {unjoined[0].other[:40]}"
        more = f", and {len(unjoined) - 1} more pairs" if len(unjoined) > 1 else ""
        finding += f" Not told apart either, though no bar can join them: {first}{more}."
    datasets = counted_datasets(result.datasets, generated)
    return [
        f"Average rank on {datasets}; {TESTS[result.test]}, {level}.",
        " ".join([finding, *left_out(result)]),
    ]


class _Diagram:
    """One diagram, drawn from the top down.

    Each step takes the height at which it starts, and returns that at which it ends.
    """

    def __init__(self, sketch: Sketch, result: MetricComparison, width: float) -> None:
        self.sketch = sketch
        self.result = result
        self.width = width
        self.n_methods = len(result.ranks)
        self.size = SIZE if self.n_methods <= 12 else SMALL
        # The better half are named on the right. On both sides, the outermost comes first.
        ordered = best_first(result.ranks)
        half = math.ceil(self.n_methods / 2)
        self.names_on = {_RIGHT: ordered[:half], _LEFT: ordered[half:][::-1]}
        self.axis_left = self._room_for(self.names_on[_LEFT])
        self.axis_right = width - self._room_for(self.names_on[_RIGHT])

    def draw(self, title: str, caption: Sequence[str]) -> float:
        y = self.sketch.paragraph(self.width, 0, title, size=10, color="black")
        y = self._draw_critical_difference(y - 0.03)
        axis = self._draw_axis(y)
        below_bars = self._draw_bars(axis)
        y = min(self._draw_names(side, axis, below_bars) for side in (_RIGHT, _LEFT)) - 0.06
        for sentence in caption:
            y = self.sketch.paragraph(self.width, y, sentence)
        return y

    def _x(self, rank: float) -> float:
        length = self.axis_right - self.axis_left
        return self.axis_left + length * (self.n_methods - rank) / (self.n_methods - 1)

    def _label(self, method: str) -> str:
        return f"{printable(method)} ({self.result.ranks[method]:.2f})"

    def _weight(self, method: str) -> str:
        return "bold" if method == self.result.control else "normal"

    def _room_for(self, methods: Sequence[str]) -> float:
        """Return the margin that these names get beside the axis."""
        widest = max(
            self.sketch.width_of(self._label(method), self.size, self._weight(method))
            for method in methods
        )
        return min(widest + _STUB + _GAP, 0.27 * self.width)

    def _draw_critical_difference(self, y: float) -> float:
        difference = self.result.critical_difference
        if difference is None:
            return y
        label = f"CD = {difference:.2f}"
        if difference > self.n_methods - 1:
            return self.sketch.paragraph(self.width, y, f"{label}, longer than the axis") - 0.03
        end = self._x(self.n_methods - difference)
        self.sketch.text((self.axis_left + end) / 2, y - 0.06, label, size=SMALL)
        style = {"marker": "|", "markersize": 4, "markeredgewidth": 0.7, "gid": "cd"}
        self.sketch.line([self.axis_left, end], [y - 0.16] * 2, **style)
        return y - 0.21

    def _draw_axis(self, top: float) -> float:
        y = top - 0.2
        self.sketch.line([self.axis_left, self.axis_right], [y, y], linewidth=0.9, gid="axis")
        # Number only as many ticks as have room.
        spacing = self._x(1) - self._x(2)
        roomy = [every for every in (1, 2, 5, 10, 20) if every * spacing >= 0.19]
        every = roomy[0] if roomy else self.n_methods // 5 + 1
        # All the ticks are one line, broken by NaN, which is quicker to draw.
        xs, ys = [], []
        for rank in range(1, self.n_methods + 1):
            is_numbered = rank == 1 or (rank % every == 0 and (rank - 1) * spacing >= 0.14)
            xs += [self._x(rank)] * 3
            ys += [y, y + (0.055 if is_numbered else 0.03), math.nan]
            if is_numbered:
                self.sketch.text(self._x(rank), y + 0.125, str(rank), size=self.size)
        self.sketch.line(xs, ys)
        return y

    def _draw_bars(self, axis: float) -> float:
        """Draw the bars from right to left, each on the first level that has a clear gap for it."""
        left_ends: list[float] = []  # of the last bar on each level
        for group in self.result.groups:
            left, right = self._bar_ends(group)
            free = [level for level, end in enumerate(left_ends) if right < end - 0.12]
            if free:
                level = free[0]
                left_ends[level] = left
            else:
                level = len(left_ends)
                left_ends.append(left)
            y = axis - _BAR_STEP * (level + 1.2)
            style = {"linewidth": 2.6, "solid_capstyle": "butt", "gid": "not-different"}
            self.sketch.line([left, right], [y, y], zorder=3, **style)
        return axis - _BAR_STEP * (len(left_ends) + 1)

    def _bar_ends(self, group: Sequence[str]) -> tuple[float, float]:
        """Reach a little past the group's outer methods, but never as far as another method."""
        places = [self._x(rank) for rank in self.result.ranks.values()]
        left = self._x(self.result.ranks[group[-1]])
        right = self._x(self.result.ranks[group[0]])
        free_left = min((left - x for x in places if x < left), default=1)
        free_right = min((x - right for x in places if x > right), default=1)
        return left - min(_BAR_REACH, free_left / 3), right + min(_BAR_REACH, free_right / 3)

    def _draw_names(self, side: int, axis: float, top: float) -> float:
        """Lead a line from each rank on one side to its name.

        A long name starts further in, where the lines of the names above it have ended.
        """
        page_edge = self.width if side == _RIGHT else 0
        axis_end = self.axis_right if side == _RIGHT else self.axis_left
        usual_room = abs(page_edge - axis_end) - _STUB - _GAP
        for method in self.names_on[side]:
            x, weight = self._x(self.result.ranks[method]), self._weight(method)
            most_room = abs(page_edge - x) - _STUB - _GAP
            label = self.sketch.wrap(self._label(method), most_room, self.size, weight)
            room = max(self.sketch.width_of(label, self.size, weight), usual_room)
            start = page_edge - side * room
            height = height_of(label, self.size) + 0.025
            y = top - height / 2

            colour = ACCENT if method == self.result.control else "black"
            leader = {"color": colour, "linewidth": 0.6, "gid": "leader"}
            self.sketch.line([x, x, start - side * _GAP], [axis, y, y], **leader)
            align = "left" if side == _RIGHT else "right"
            self.sketch.text(start, y, label, ha=align, color=colour, size=self.size, weight=weight)
            top -= height
        return top

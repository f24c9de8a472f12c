"""Critical-difference diagrams (Demšar, 2006), alone or as a panel."""

import math
from collections.abc import Collection, Sequence
from string import ascii_lowercase

from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench._utils.wording import dialect, option
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import best_first
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS
from mlbench.reports.figures.sketch import MARGIN, SIZE, SMALL, Sketch, height_of
from mlbench.reports.figures.style import ACCENT, COLUMN_WIDTH, our_style
from mlbench.reports.sentences import conclusion, counted_datasets, left_out
from mlbench.reports.tables.table import printable

_BAR_STEP = 0.07
# A bar reaches this far past its outer methods, unless another stands near.
_BAR_REACH = 0.025
_GAP = 0.04
_STUB = 0.09
_BETWEEN_PANELS = 0.2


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
    columns = min(len(results), max(int(width / 3.2), 1))
    each = (inner - (columns - 1) * _BETWEEN_PANELS) / columns
    with our_style(name for result in results for name in (result.title, *result.ranks)):
        sketch, top, bottom = Sketch(), 0.0, 0.0
        for at, result in enumerate(results):
            if at and not at % columns:
                top = bottom - _BETWEEN_PANELS
            sketch.origin = (at % columns) * (each + _BETWEEN_PANELS), top
            letter = f"({ascii_lowercase[at % 26]}) " if len(results) > 1 else ""
            sentences = _caption(result, generated) if caption else []
            end = _Diagram(sketch, result, each).draw(letter + result.title, sentences)
            bottom = min(bottom, top + end)
        return sketch.finish(inner, bottom)


def _why_no_diagram(result: MetricComparison) -> str:
    if len(result.scores) == 1:
        drawing = "interval_plot()" if dialect() == "python" else option("interval-plot", True)
        return (
            "A critical-difference diagram needs several datasets, and there is only "
            f"{result.scores.index[0]}. {drawing} draws the runs on one."
        )
    return f"There is no diagram without a test. {conclusion(result)}"


def _caption(result: MetricComparison, generated: Collection[str]) -> list[str]:
    level = f"α = {result.alpha:g}" if result.rope is None else f"rope ±{result.rope:g}"
    if result.too_few_datasets:
        finding = "Too few datasets: no difference could be found."
    elif result.vetoed:
        finding = "The Iman-Davenport test finds no difference."
    elif result.test in ALL_PAIRS:
        finding = "Methods on one bar do not differ significantly."
    elif result.test == "bayesian":
        finding = f"On the bar: not {1 - result.alpha:.0%} likely to differ from the control."
    else:
        finding = "On the bar: no significant difference from the control."
    groups = list(map(set, result.groups))
    unjoined = [
        pair
        for pair in result.pairs
        if not pair.different and not any({pair.method, pair.other} <= group for group in groups)
    ]
    if unjoined:
        first = f"{unjoined[0].method[:40]} and {unjoined[0].other[:40]}"
        more = f", and {len(unjoined) - 1} more pairs" if len(unjoined) > 1 else ""
        finding += f" Not told apart either, though no bar can join them: {first}{more}."
    datasets = counted_datasets(result.datasets, generated)
    return [
        f"Average rank on {datasets}; {TESTS[result.test]}, {level}.",
        finding + left_out(result),
    ]


class _Diagram:
    """Each step takes the height at which it starts, and returns that at which it ends."""

    def __init__(self, sketch: Sketch, result: MetricComparison, width: float) -> None:
        self.sketch, self.result, self.width, self.k = sketch, result, width, len(result.ranks)
        ordered = best_first(result.ranks)
        half = math.ceil(self.k / 2)
        self.sides = {1: ordered[:half], -1: ordered[half:][::-1]}
        self.size = SIZE if self.k <= 12 else SMALL
        left, right = (self._margin(self.sides[side]) for side in (-1, 1))
        self.left, self.right = left, width - right

    def _label(self, method: str) -> str:
        return f"{printable(method)} ({self.result.ranks[method]:.2f})"

    def _weight(self, method: str) -> str:
        return "bold" if method == self.result.control else "normal"

    def _margin(self, methods: Sequence[str]) -> float:
        widest = max(
            self.sketch.width_of(self._label(each), self.size, self._weight(each))
            for each in methods
        )
        return min(widest + _STUB + _GAP, 0.27 * self.width)

    def x(self, rank: float) -> float:
        return self.left + (self.right - self.left) * (self.k - rank) / (self.k - 1)

    def draw(self, title: str, caption: Sequence[str]) -> float:
        y = self.sketch.paragraph(self.width, 0, title, size=10, color="black")
        axis = self._axis(self._ruler(y - 0.03))
        y = self._methods(axis, self._bars(axis)) - 0.06
        for sentence in caption:
            y = self.sketch.paragraph(self.width, y, sentence)
        return y

    def _ruler(self, y: float) -> float:
        if (difference := self.result.critical_difference) is None:
            return y
        label = f"CD = {difference:.2f}"
        if difference > self.k - 1:
            return self.sketch.paragraph(self.width, y, f"{label}, longer than the axis") - 0.03
        end = self.x(self.k - difference)
        self.sketch.text((self.left + end) / 2, y - 0.06, label, size=SMALL)
        style = {"marker": "|", "markersize": 4, "markeredgewidth": 0.7, "gid": "cd"}
        self.sketch.line([self.left, end], [y - 0.16] * 2, **style)
        return y - 0.21

    def _axis(self, top: float) -> float:
        y, step = top - 0.2, self.x(1) - self.x(2)
        every = next((n for n in (1, 2, 5, 10, 20) if n * step >= 0.19), self.k // 5 + 1)
        self.sketch.line([self.left, self.right], [y, y], linewidth=0.9, gid="axis")
        xs, ys = [], []
        for rank in range(1, self.k + 1):
            named = rank == 1 or (rank % every == 0 and (rank - 1) * step >= 0.14)
            xs += [self.x(rank)] * 3
            ys += [y, y + (0.055 if named else 0.03), math.nan]
            if named:
                self.sketch.text(self.x(rank), y + 0.125, str(rank), size=self.size)
        self.sketch.line(xs, ys)
        return y

    def _bars(self, axis: float) -> float:
        """Bars share a level only if there is a clear gap between them."""
        places = sorted({self.x(rank) for rank in self.result.ranks.values()})
        ends: list[float] = []
        for group in self.result.groups:
            high, low = (self.x(self.result.ranks[group[at]]) for at in (0, -1))
            before = [low - place for place in places if place < low]
            after = [place - high for place in places if place > high]
            low, high = (
                end + side * min(_BAR_REACH, min(gaps, default=1) / 3)
                for end, side, gaps in ((low, -1, before), (high, 1, after))
            )
            level = next((at for at, end in enumerate(ends) if high < end - 0.12), len(ends))
            ends[level : level + 1] = [low]
            style = {"linewidth": 2.6, "solid_capstyle": "butt", "gid": "not-different"}
            self.sketch.line([low, high], [axis - _BAR_STEP * (level + 1.2)] * 2, zorder=3, **style)
        return axis - _BAR_STEP * (len(ends) + 1)

    def _methods(self, axis: float, start: float) -> float:
        """Lead each rank to its name. A long name starts further in, where no line is left."""
        bottom = start
        for side, methods in self.sides.items():
            page, aligned = (self.width, self.right) if side > 0 else (0, self.left)
            top = start
            for method in methods:
                x, font = self.x(self.result.ranks[method]), (self.size, self._weight(method))
                label = self.sketch.wrap(self._label(method), abs(page - x) - _STUB - _GAP, *font)
                room = max(self.sketch.width_of(label, *font), abs(page - aligned) - _STUB - _GAP)
                height, inside = height_of(label, self.size) + 0.025, page - side * room
                y, colour = top - height / 2, ACCENT if method == self.result.control else "black"
                style = {"color": colour, "linewidth": 0.6, "gid": "leader"}
                self.sketch.line([x, x, inside - side * _GAP], [axis, y, y], **style)
                align = "left" if side > 0 else "right"
                self.sketch.text(
                    inside, y, label, ha=align, color=colour, size=font[0], weight=font[1]
                )
                top -= height
            bottom = min(bottom, top)
        return bottom

"""Score, or average rank, against training time."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.overview import Overview, typical_seconds, unbeaten
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.figures.sketch import MARGIN, SMALL, Sketch, height_of
from mlbench.reports.figures.style import ACCENT, our_style
from mlbench.reports.sentences import counted_datasets, first_and_more

# A method's seconds and score.
Points = Mapping[str, tuple[float, float]]
_LEAST_HEIGHT = 1.9
# The lines to more names than this would be a tangle.
_MOST_NAMED = 12


def draw_time_plot(
    result: MetricComparison,
    seconds: pd.DataFrame,
    generated: Collection[str] = (),
    time_unit: str = "seconds",
    width: float = COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Plot the mean score against the geometric mean of the seconds, over the ranked datasets."""
    overview = Overview.of(result, seconds)
    scores, typical = overview.scores, typical_seconds(overview.seconds).dropna()
    if typical.empty:
        raise InputError(f"No method has both {result.metric} and a time on every ranked dataset.")
    points = {name: (time, scores[name].mean()) for name, time in typical.items()}
    text = f"Means over {counted_datasets(result.datasets, generated)}; for time, geometric."
    untimed = [name for name in (*result.scores, *result.set_aside) if name not in points]
    if untimed:
        text += f" Lacking a time or a score: {first_and_more(untimed)}."
    with our_style([result.title, *result.scores]):
        sketch, inner = Sketch(), width - 2 * MARGIN
        end = plot_points(sketch, points, result.title, result.higher_is_better, inner, time_unit)
        if caption:
            text += " Filled: no method is both quicker and better."
            end = sketch.paragraph(inner, end, text)
        return sketch.finish(inner, end)


def draw_front(overview: Overview, title: str, width: float = COLUMN_WIDTH) -> Figure:
    """Plot the average rank against the time, of the methods that finished on every dataset."""
    timed = overview.methods.dropna(subset="seconds")
    points = {name: (row["seconds"], row["rank"]) for name, row in timed.iterrows()}
    with our_style([title, *points]):
        sketch, inner = Sketch(), width - 2 * MARGIN
        end = plot_points(sketch, points, title, False, inner, overview.time_unit)
        return sketch.finish(inner, end)


@dataclass(frozen=True)
class _Scale:
    """Maps the values from `first` to `last` onto the page, from `start` to `end`."""

    first: float
    last: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.first) / (self.last - self.first)
        return self.start + (self.end - self.start) * share


def plot_points(
    sketch: Sketch,
    points: Points,
    title: str,
    higher_is_better: bool,
    width: float,
    time_unit: str = "seconds",
) -> float:
    """Draw below the origin, with the best at the top, and return the lowest height.

    The names stand in a column on the right. Of many methods, only the unbeaten are named.
    """
    top = sketch.paragraph(width, 0, title, size=9, weight="bold", color="black") - 0.08
    sign = 1 if higher_is_better else -1
    methods = sorted(points, key=lambda name: (-sign * points[name][1], name))
    times, scores = np.transpose([points[name] for name in methods])
    on_front = unbeaten(times, sign * scores)

    named = np.flatnonzero(on_front | (len(points) <= _MOST_NAMED))
    labels = [sketch.wrap(methods[at], 0.36 * width, SMALL) for at in named]
    label_heights = np.array([height_of(label, SMALL) + 0.02 for label in labels])
    labels_left = width - max(sketch.width_of(label, SMALL) for label in labels)
    bottom = top - max(_LEAST_HEIGHT, label_heights.sum())

    padding = max(0.05 * np.ptp(scores), 1e-4 * abs(scores[0])) or 1
    low, high = scores.min() - padding, scores.max() + padding
    ticks = _score_ticks(low, high)
    y_of = _Scale(low, high, bottom, top) if higher_is_better else _Scale(high, low, bottom, top)
    # The time axis is logarithmic, and spans whole powers of ten.
    x_of = _Scale(
        first=math.floor(np.log10(times.min()) - 0.05),
        last=math.ceil(np.log10(times.max()) + 0.05),
        start=0.08 + max(sketch.width_of(text, SMALL) for text in ticks.values()),
        end=labels_left - 0.22,
    )
    _draw_axes(sketch, x_of, y_of, ticks)
    axis_label = sketch.wrap(time_unit.capitalize(), width, SMALL)
    label_height = height_of(axis_label, SMALL)
    # Under the middle of the axis, unless it would then start outside the figure.
    middle = max((x_of.start + x_of.end) / 2, sketch.width_of(axis_label, SMALL) / 2)
    sketch.text(middle, bottom - 0.22 - label_height / 2, axis_label, size=SMALL)

    xs = [x_of(math.log10(time)) for time in times]
    ys = [y_of(score) for score in scores]
    for x, y, is_unbeaten in zip(xs, ys, on_front, strict=True):
        face = ACCENT if is_unbeaten else "white"
        dot = {"marker": "o", "markersize": 4, "markerfacecolor": face, "markeredgewidth": 0.8}
        sketch.line([x], [y], color=ACCENT, gid="unbeaten" if is_unbeaten else "beaten", **dot)
    label_ys = _spread([ys[at] for at in named], label_heights, top, bottom)
    leader = {"color": "0.7", "linewidth": 0.4, "zorder": 1, "gid": "leader"}
    for at, label, y in zip(named, labels, label_ys, strict=True):
        sketch.line([xs[at], labels_left - 0.12, labels_left - 0.04], [ys[at], y, y], **leader)
        sketch.text(labels_left, y, label, ha="left", size=SMALL)
    return bottom - 0.28 - label_height


def _score_ticks(low: float, high: float) -> dict[float, str]:
    """Choose round scores within a range, and write each with just enough decimals."""
    candidates = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = [tick for tick in candidates if low <= tick <= high]
    decimals = max(math.ceil(-math.log10(ticks[1] - ticks[0]) - 1e-6), 0)
    spelling = f"z.{decimals}f" if decimals < 7 and high < 1e7 else ".6g"
    return {tick: format(tick, spelling) for tick in ticks}


def _draw_axes(sketch: Sketch, x_of: _Scale, y_of: _Scale, ticks: Mapping[float, str]) -> None:
    left, right, bottom, top = x_of.start, x_of.end, y_of.start, y_of.end
    sketch.line([left, left, right], [top, bottom, bottom])
    for score, text in ticks.items():
        sketch.line([left - 0.04, left], [y_of(score)] * 2)
        sketch.text(left - 0.06, y_of(score), text, ha="right", size=SMALL)
    # Number only as many powers of ten as have room.
    every = math.ceil(0.4 / (x_of(1) - x_of(0)))
    for count, exponent in enumerate(range(int(x_of.first), int(x_of.last) + 1)):
        sketch.line([x_of(exponent)] * 2, [bottom, bottom - 0.04])
        if count % every == 0:
            sketch.text(x_of(exponent), bottom - 0.13, f"{10.0**exponent:g}", size=SMALL)


def _spread(wanted: list[float], heights: Array, top: float, bottom: float) -> list[float]:
    """Move labels, given from the top down, just far enough apart and within the bounds."""
    # First push each one down, below the one above it.
    places, ceiling = [], top
    for y, height in zip(wanted, heights, strict=True):
        places.append(min(y, ceiling - height / 2))
        ceiling = places[-1] - height / 2
    # Then push back up any that fell below the bottom.
    floor = bottom
    for at in reversed(range(len(places))):
        places[at] = max(places[at], floor + heights[at] / 2)
        floor = places[at] + heights[at] / 2
    return places

"""Score against training time."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlbench._utils.errors import InputError
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.verdicts.overview import Overview, typical_seconds, unbeaten
from mlbench.reports.figures.sketch import MARGIN, SMALL, Sketch, height_of
from mlbench.reports.figures.style import ACCENT, COLUMN_WIDTH, our_style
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
    if untimed := [name for name in (*result.scores, *result.set_aside) if name not in points]:
        text += f" Lacking a time or a score: {first_and_more(untimed)}."
    with our_style([result.title, *result.scores]):
        sketch, inner = Sketch(), width - 2 * MARGIN
        end = plot_points(sketch, points, result.title, result.higher_is_better, inner)
        if caption:
            text += " Filled: no method is both quicker and better."
            end = sketch.paragraph(inner, end, text)
        return sketch.finish(inner, end)


def plot_points(
    sketch: Sketch, points: Points, title: str, higher_is_better: bool, width: float
) -> float:
    """Draw below the origin, with the best at the top, and return the lowest height.

    The names stand in a column on the right. Of many methods, only the unbeaten are named.
    """
    top = sketch.paragraph(width, 0, title, size=9, weight="bold", color="black") - 0.08
    sign = 1 if higher_is_better else -1
    ordered = sorted(points, key=lambda name: (-sign * points[name][1], name))
    times, scores = np.transpose([points[name] for name in ordered])
    front = unbeaten(times, sign * scores)
    named = np.flatnonzero(front | (len(points) <= _MOST_NAMED))
    labels = [sketch.wrap(ordered[at], 0.36 * width, SMALL) for at in named]
    heights = np.array([height_of(label, SMALL) + 0.02 for label in labels])
    bottom = top - max(_LEAST_HEIGHT, heights.sum())

    pad = max(0.05 * np.ptp(scores), 1e-4 * abs(scores[0])) or 1
    low, high = scores.min() - pad, scores.max() + pad
    ticks = [
        t for t in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= t <= high
    ]
    decimals = max(math.ceil(-math.log10(ticks[1] - ticks[0]) - 1e-6), 0)
    spelt = {
        tick: f"{tick:z.{decimals}f}" if decimals < 7 and high < 1e7 else f"{tick:.6g}"
        for tick in ticks
    }
    left = 0.08 + max(sketch.width_of(text, SMALL) for text in spelt.values())
    names_at = width - max(sketch.width_of(label, SMALL) for label in labels)
    right = names_at - 0.22
    first, last = math.floor(np.log10(times.min()) - 0.05), math.ceil(np.log10(times.max()) + 0.05)

    def y_of(score: float) -> float:
        share = (score - low if higher_is_better else high - score) / (high - low)
        return bottom + (top - bottom) * share

    def x_of(exponent: float) -> float:
        return left + (right - left) * (exponent - first) / (last - first)

    sketch.line([left, left, right], [top, bottom, bottom])
    for tick in ticks:
        sketch.line([left - 0.04, left], [y_of(tick)] * 2)
        sketch.text(left - 0.06, y_of(tick), spelt[tick], ha="right", size=SMALL)
    every = math.ceil(0.4 / (x_of(1) - x_of(0)))
    for exponent in range(first, last + 1):
        sketch.line([x_of(exponent)] * 2, [bottom, bottom - 0.04])
        if (exponent - first) % every == 0:
            sketch.text(x_of(exponent), bottom - 0.13, f"{10.0**exponent:g}", size=SMALL)
    sketch.text((left + right) / 2, bottom - 0.28, "Seconds", size=SMALL)

    xs, ys = [x_of(math.log10(time)) for time in times], [y_of(score) for score in scores]
    for x, y, is_unbeaten in zip(xs, ys, front, strict=True):
        face = ACCENT if is_unbeaten else "white"
        dot = {"marker": "o", "markersize": 4, "markerfacecolor": face, "markeredgewidth": 0.8}
        sketch.line([x], [y], color=ACCENT, gid="unbeaten" if is_unbeaten else "beaten", **dot)
    places = _spread([ys[at] for at in named], heights, top, bottom)
    for at, label, place in zip(named, labels, places, strict=True):
        leader = {"color": "0.7", "linewidth": 0.4, "zorder": 1, "gid": "leader"}
        sketch.line([xs[at], names_at - 0.12, names_at - 0.04], [ys[at], place, place], **leader)
        sketch.text(names_at, place, label, ha="left", size=SMALL)
    return bottom - 0.4


def _spread(wanted: list[float], heights: np.ndarray, top: float, bottom: float) -> list[float]:
    """Move labels, given from the top down, just far enough apart and within the bounds."""
    places, ceiling, floor = [], top, bottom
    for y, height in zip(wanted, heights, strict=True):
        places.append(min(y, ceiling - height / 2))
        ceiling = places[-1] - height / 2
    for at in reversed(range(len(places))):
        places[at] = max(places[at], floor + heights[at] / 2)
        floor = places[at] + heights[at] / 2
    return places

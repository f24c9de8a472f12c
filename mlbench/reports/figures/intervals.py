"""A dot and an interval for each method: its score on one dataset, or its average rank."""

import math

from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.overview import Overview
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.reports.sentences import gap_decimals, without_a_score
from mlbench.reports.text import confidence, shortened, shortened_method


def draw_intervals(
    result: MetricComparison, width: float = COLUMN_WIDTH, caption: bool = True
) -> Figure:
    """Draw each method's score and interval on one dataset, best at the top."""
    standings = result.standings
    if not standings:
        raise InputError("Intervals are drawn for runs on one dataset.")
    names = [shortened_method(standing.method, int(7 * width)) for standing in standings]
    for method, fate in without_a_score(result).items():
        names.append(f"{shortened_method(method, int(5 * width))} ({fate})")
    title = shortened(result.scores.index[0], int(9 * width))
    if any(standing.test for standing in standings):
        title += f", with {confidence(result.alpha)} intervals"

    with our_style([result.title, title, *names]):
        figure = new_figure(figsize=(width, 1.15 + 0.22 * len(names)), layout="constrained")
        axes = figure.subplots()
        for row, standing in enumerate(standings):
            if not math.isnan(standing.low):
                axes.plot([standing.low, standing.high], [row, row], color=ACCENT, linewidth=1.2)
            face = "white" if standing.verdict == "worse" else ACCENT
            axes.plot(standing.score, row, "o", color=ACCENT, markerfacecolor=face, markersize=5)
        axes.set_yticks(range(len(names)), names)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=shortened(result.title, int(9 * width)))
        axes.locator_params("x", nbins=4)
        axes.grid(axis="x", color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(title, size=9, weight="bold", wrap=True)
        if caption and any(standing.verdict == "worse" for standing in standings):
            against = shortened(standings[0].against, int(7 * width))
            figure.supxlabel(f"Hollow: significantly worse than {against}.", size=7.5, wrap=True)
    return figure


def draw_ranks(overview: Overview, title: str, width: float = COLUMN_WIDTH) -> Figure:
    """Draw each method's average rank with its interval, and write its mean gap to the best."""
    methods = overview.methods
    names = []
    for method, times_last in methods["last"].items():
        name = shortened_method(method, int(7 * width))
        names.append(f"{name} (last on {times_last})" if times_last else name)
    rows = range(len(names))
    low = (methods["rank"] - overview.margin).clip(1, len(names))
    high = (methods["rank"] + overview.margin).clip(1, len(names))
    faces = ["white" if method in overview.outranked else ACCENT for method in methods.index]

    with our_style([title, *names]):
        figure = new_figure(figsize=(width, 0.85 + 0.155 * len(names)), layout="constrained")
        axes = figure.subplots()
        # A band carries the best method's interval down past the others.
        axes.axvspan(low.iloc[0], high.iloc[0], color=ACCENT, alpha=0.08, linewidth=0)
        axes.hlines(rows, low, high, color=ACCENT, linewidth=1.2)
        axes.scatter(methods["rank"], rows, 20, faces, edgecolors=ACCENT, zorder=3)
        axes.set_yticks(rows, names)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="Average rank; 1 is best")
        axes.set_xlim(0.5, len(names) + 0.5)
        axes.grid(axis="y", color="0.93")

        gap_axis = axes.secondary_yaxis("right")
        gap_axis.set_ticks(rows, [f"{gap:.{gap_decimals(overview)}f}" for gap in methods["gap"]])
        gap_axis.set_ylabel("Mean gap to the best")
        for side in (axes, gap_axis):
            side.tick_params(axis="y", length=0, labelsize=7.5)
            side.spines[["top", "left", "right"]].set_visible(False)
        figure.suptitle(title, size=9, weight="bold", wrap=True)
    return figure

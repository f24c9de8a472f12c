"""F1 against support, and the reliability diagram."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from mlbench._utils.errors import InputError
from mlbench.metrics.probabilities import calibration_error
from mlbench.reports.figures import INSPECTION_WIDTH as WIDTH
from mlbench.reports.figures.style import COLOURS, new_figure, our_style
from mlbench.reports.text import shortened, shortened_method

# These tell the methods apart in grey too.
_MARKERS = "os^Dv"
_LINE: dict[str, Any] = {"markersize": 3.5, "linewidth": 1}
_NAMED_LABELS = 5
# More labels than this would be a cloud of marks, so they are averaged.
_MOST_MARKED_LABELS = 1000
_LEGEND_LINE = 0.17
_SUPPORT = "Support: the rows that have the label"


def draw_f1_by_support(labels: pd.DataFrame, width: float = WIDTH) -> Figure:
    """Draw one dataset's label scores, which come worst first. The worst labels are named."""
    shown = labels[(labels["support"] > 0) & labels["f1"].notna()]
    if shown.empty:
        raise InputError("No label has both a true row and predictions.")
    if shown["label"].nunique() > _MOST_MARKED_LABELS:
        return _draw_mean_f1_by_support(shown, width)
    methods = shown.groupby("method", sort=False)
    worst = shown.drop_duplicates("label").head(_NAMED_LABELS)
    with our_style([shown["dataset"].iloc[0], *shown["method"].unique(), *worst["label"]]):
        figure = _figure(width, 0.62 * width, methods.ngroups)
        axes = figure.subplots()
        size = 22 if len(shown) < 200 else 8
        marks, names = [], []
        for (method, own), look in zip(methods, _looks(), strict=False):
            style = {"alpha": 0.75, "linewidths": 0, **look}
            marks.append(axes.scatter(own["support"], own["f1"], size, **style))
            names.append(shortened_method(str(method), int(11 * width)))
        _use_logarithmic_counts(axes, shown["support"])
        axes.set(ylim=(-0.04, 1.04), xlabel=_SUPPORT, ylabel="F1")
        _name_the_worst(axes, shown, worst["label"].tolist())
        title = f"Each label of {shortened(shown['dataset'].iloc[0], int(8 * width))}"
        _finish(figure, title, marks, names)
    return figure


def _draw_mean_f1_by_support(shown: pd.DataFrame, width: float) -> Figure:
    """Draw the mean F1 of the labels with 1 row, with 2 or 3, with 4 to 7, and so on."""
    dataset, methods = shown["dataset"].iloc[0], shown.groupby("method", sort=False)
    with our_style([dataset, *methods.groups]):
        figure = _figure(width, 0.8 * width, methods.ngroups)
        above, below = figure.subplots(2, sharex=True, height_ratios=(3.2, 1))
        marks, names = [], []
        for (method, own), look in zip(methods, _looks(), strict=False):
            bins = own.groupby(np.log2(own["support"]).astype(int))
            support = bins["support"].mean()
            marks += above.plot(support, bins["f1"].mean(), **_LINE, **look)
            below.plot(support, bins.size(), **_LINE, **look)
            names.append(shortened_method(str(method), int(11 * width)))
        _use_logarithmic_counts(below, shown["support"])
        above.set(ylim=(-0.04, 1.04), ylabel="Mean F1")
        below.set(xlabel=_SUPPORT)
        _show_sizes_of_bins(below, "Labels")
        title = f"The labels of {shortened(dataset, int(6 * width))}, in bins of support"
        _finish(figure, title, marks, names)
    return figure


def draw_reliability(
    dataset: str,
    bins: Mapping[str, Mapping[str, Sequence[float]]],
    width: float = WIDTH,
    of_best_scores: bool = False,
) -> Figure:
    """Draw, for each method and tenth of probability, the share of its cells that are true.

    If the bins are only `of_best_scores` in each row, the figure says so.
    """
    if not bins:
        raise InputError("No run has probabilities.")
    with our_style([dataset, *bins]):
        figure = _figure(width, 0.9 * width, len(bins))
        above, below = figure.subplots(2, sharex=True, height_ratios=(3.2, 1))
        above.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--")
        marks, names = [], []
        for (method, own), look in zip(bins.items(), _looks(), strict=False):
            filled = pd.DataFrame(own).query("cells > 0")
            cells, true, expected = filled[["cells", "true", "expected"]].to_numpy().T
            style = {**_LINE, **look}
            marks += above.plot(expected / cells, true / cells, **style)
            below.plot(expected / cells, cells, **style)
            names.append(
                f"{shortened_method(method, int(8 * width))} (ECE {calibration_error(own):.3f})"
            )
        above.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), ylabel="Share that is true")
        among = ", among each row's best labels" if of_best_scores else ""
        below.set(xlabel=f"Probability given{among}")
        _show_sizes_of_bins(below, "Cells")
        _finish(figure, f"Reliability on {shortened(dataset, int(8 * width))}", marks, names)
    return figure


def _figure(width: float, height: float, methods: int) -> Figure:
    return new_figure(figsize=(width, height + _LEGEND_LINE * methods), layout="constrained")


def _looks() -> Iterator[dict[str, Any]]:
    for colour, marker in zip(cycle(COLOURS), cycle(_MARKERS)):
        yield {"color": colour, "marker": marker}


def _show_sizes_of_bins(axes: Axes, unit: str) -> None:
    axes.set(ylabel=unit, yscale="log")
    axes.set_ylim(0.7, 3 * axes.get_ylim()[1])
    axes.yaxis.set_major_locator(LogLocator(numticks=4))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()


def _use_logarithmic_counts(axes: Axes, counts: pd.Series) -> None:
    axes.set(xscale="log", xlim=(counts.min() / 1.5, counts.max() * 1.5))
    steps = (1,) if counts.max() > 200 * counts.min() else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    # The default labels are mathematical text, which the style switches off.
    axes.xaxis.set_major_formatter(lambda count, _: f"{count:,.0f}" if count >= 1 else "")
    axes.xaxis.set_minor_formatter("")


def _name_the_worst(axes: Axes, shown: pd.DataFrame, names: Sequence[str]) -> None:
    """Put the names in a column on the right, each joined to its best mark."""
    points = shown.groupby("label")[["support", "f1"]].max().loc[list(names)]
    from_the_bottom = points.sort_values(["f1", "support"], ascending=[True, False])
    height = -1.0
    for name, (support, f1) in from_the_bottom.iterrows():
        # A name stands just above its mark, or else clear of the name below it.
        height = max(min(f1, 0.7) + 0.06, height + 0.07)
        axes.annotate(
            shortened(str(name), 16),
            (support, f1),
            (1.02, height),
            textcoords=axes.get_yaxis_transform(),
            size=7.5,
            va="center",
            arrowprops={"arrowstyle": "-", "color": "0.75", "linewidth": 0.5, "relpos": (0, 0.5)},
            zorder=0,
        )


def _finish(figure: Figure, title: str, marks: Sequence[Any], names: Sequence[str]) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, size=9, weight="bold")
    # Matplotlib would leave out a name that starts with an underscore.
    legend = figure.legend(marks, ["-"] * len(names), loc="outside lower left", frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)

"""The objective by iteration, for the methods that keep it."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench.analysis.scores import cells
from mlbench.reports.figures.panels import LOG_SPAN, Panels, line_style
from mlbench.runs.records.record import Record

_MOST_MARKERS = 12


def draw_objectives(
    records: Sequence[Record],
    generated: Collection[str] = (),
    width: float | None = None,
    caption: bool = True,
) -> Figure:
    """Draw the final fit of each method's first run. Only one method's settings share a panel."""
    kept = cells(run for run in records if run.history)
    firsts = [min(runs, key=lambda run: (run.seed, run.fold or 0)) for runs in kept.values()]
    if not firsts:
        raise InputError(
            "No run kept its objective by iteration. lrml:solver=sgd, adml and glocal do, and so "
            "does a method of your own that sets history_."
        )
    by_panel = group_by(firsts, lambda run: (run.dataset, _estimator_of(run)))
    methods = list(dict.fromkeys(run.method for run in firsts))
    panels = Panels([dataset for dataset, _ in by_panel], width, methods, generated)
    panels.caption = "The final fit, on the first fold of the lowest seed." * caption
    with panels.drawn("Iteration", "Objective") as all_axes:
        for axes, runs in zip(all_axes, by_panel.values(), strict=True):
            for run in runs:
                every = -(-len(run.history) // _MOST_MARKERS)
                style = line_style(methods.index(run.method))
                axes.plot(*np.transpose(run.history), markevery=every, **style)
            values = [objective for run in runs for _, objective in run.history]
            axes.set_yscale("log" if 0 < LOG_SPAN * min(values) <= max(values) else "linear")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return panels.figure


def _estimator_of(run: Record) -> str:
    """Return the specification without its settings. Two estimators' objectives share no scale."""
    head, equals, _ = run.specification.partition("=")
    return head.rpartition(":")[0] if equals else head

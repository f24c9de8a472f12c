"""The figures that can be drawn of some comparisons, and their files' names."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from mlbench._utils.files.writing import distinct_file_names
from mlbench.analysis.comparisons import ComparisonSet
from mlbench.reports.figures.cd_diagram import draw_cd_diagram, draw_cd_panel
from mlbench.reports.figures.curves import draw_objectives
from mlbench.reports.figures.heat_map import draw_heat_map
from mlbench.reports.figures.intervals import draw_intervals
from mlbench.reports.figures.time_plot import draw_time_plot

# What the HTML report calls each kind of figure.
DESCRIPTIONS = {
    "interval_plot": "Scores and their intervals",
    "cd_diagram": "Critical-difference diagram",
    "heat_map": "Heat map of ranks",
    "time_plot": "Score against time",
}


class Drawing(NamedTuple):
    """A figure that is not drawn yet. `draw` raises InputError if the scores lack what it shows."""

    kind: str
    file_stem: str
    subject: str
    draw: Callable[[], Figure]


def drawings(
    comparisons: ComparisonSet,
    kinds: Collection[str],
    width: float | None = None,
    caption: bool = True,
) -> list[Drawing]:
    """List the figures of these kinds."""
    score_set, results = comparisons.score_set, comparisons.results
    style: dict = {"caption": caption}
    if width:  # or else each kind has a width of its own
        style["width"] = width
    found = []

    def add(kind: str, stem: str, subject: str, draw: Callable[..., Figure], *data: object) -> None:
        if kind in kinds:
            found.append(Drawing(kind, stem, subject, partial(draw, *data, **style)))

    generated = score_set.generated
    seconds = score_set.seconds if "time_plot" in kinds else None
    timing = seconds, generated, score_set.time_unit
    stems = distinct_file_names((result.metric for result in results), taken=["panel"])
    for result, stem in zip(results, stems, strict=True):
        add("interval_plot", f"intervals-{stem}", result.metric, draw_intervals, result)
        add("cd_diagram", f"cd-{stem}", result.metric, draw_cd_diagram, result, generated)
        add("heat_map", f"ranks-{stem}", result.metric, draw_heat_map, result, generated)
        add("time_plot", f"time-{stem}", result.metric, draw_time_plot, result, *timing)
    add(
        "objective_plot",
        "objective",
        "the objective",
        draw_objectives,
        score_set.records,
        generated,
    )
    tested = [result for result in results if result.pairs] or results
    add("panel", "cd-panel", "the panel", draw_cd_panel, tested, generated)
    return found

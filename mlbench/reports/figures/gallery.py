"""The figures that can be drawn of some comparisons, and their files' names."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from mlbench._utils.files.writing import distinct_file_names
from mlbench.analysis.comparisons import ComparisonSet
from mlbench.reports.figures.cd_diagram import draw_cd_diagram, draw_cd_panel
from mlbench.reports.figures.curves import draw_objectives
from mlbench.reports.figures.heat_map import draw_heat_map
from mlbench.reports.figures.intervals import draw_intervals
from mlbench.reports.figures.style import COLUMN_WIDTH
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
) -> Iterator[Drawing]:
    """Yield the figures of these kinds."""
    score_set, results = comparisons.score_set, comparisons.results
    shared: dict = {"generated": score_set.generated, "caption": caption}
    if width:  # or else each kind has a width of its own
        shared["width"] = width
    stems = distinct_file_names((result.metric for result in results), taken=["panel"])
    for result, stem in zip(results, stems, strict=True):
        if "interval_plot" in kinds:
            draw = partial(draw_intervals, result, width or COLUMN_WIDTH, caption)
            yield Drawing("interval_plot", f"intervals-{stem}", result.metric, draw)
        if "cd_diagram" in kinds:
            draw = partial(draw_cd_diagram, result, **shared)
            yield Drawing("cd_diagram", f"cd-{stem}", result.metric, draw)
        if "heat_map" in kinds:
            draw = partial(draw_heat_map, result, **shared)
            yield Drawing("heat_map", f"ranks-{stem}", result.metric, draw)
        if "time_plot" in kinds:
            draw = partial(draw_time_plot, result, score_set.seconds, **shared)
            yield Drawing("time_plot", f"time-{stem}", result.metric, draw)
    if "objective_plot" in kinds:
        draw = partial(draw_objectives, score_set.records, **shared)
        yield Drawing("objective_plot", "objective", "the objective", draw)
    if "panel" in kinds:
        tested = [result for result in results if result.pairs] or results
        yield Drawing("panel", "cd-panel", "the panel", partial(draw_cd_panel, tested, **shared))

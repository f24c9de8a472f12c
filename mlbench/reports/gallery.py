"""The figures that can be drawn of some comparisons, and their files' names."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from matplotlib.figure import Figure

from mlbench.analysis.comparisons import ComparisonSet
from mlbench.io.files import distinct_file_names
from mlbench.reports.cd_diagram import draw_cd_diagram, draw_cd_panel
from mlbench.reports.figures import COLUMN_WIDTH
from mlbench.reports.heat_map import draw_heat_map
from mlbench.reports.objective_plot import draw_objectives
from mlbench.reports.standings import draw_intervals
from mlbench.reports.time_plot import draw_time_plot

KINDS = {
    "interval_plot": "Scores and their intervals",
    "cd_diagram": "Critical-difference diagram",
    "heat_map": "Heat map of ranks",
    "time_plot": "Score against time",
}


def drawings(
    comparisons: ComparisonSet,
    kinds: Collection[str],
    width: float | None = None,
    caption: bool = True,
) -> Iterator[tuple[str, str, Callable[[], Figure]]]:
    """Yield each figure's file name, its subject, and a function that draws it.

    That raises InputError if the scores lack what the figure shows.
    """
    score_set, results = comparisons.score_set, comparisons.results
    shared: dict = {"generated": score_set.generated, "caption": caption}
    shared |= {"width": width} if width else {}
    stems = distinct_file_names((result.metric for result in results), taken=["panel"])
    for result, stem in zip(results, stems, strict=True):
        if "interval_plot" in kinds:
            standings = comparisons.standings.get(result.metric, [])
            draw = partial(draw_intervals, result, standings, width or COLUMN_WIDTH, caption)
            yield f"intervals-{stem}", result.metric, draw
        if "cd_diagram" in kinds:
            yield f"cd-{stem}", result.metric, partial(draw_cd_diagram, result, **shared)
        if "heat_map" in kinds:
            yield f"ranks-{stem}", result.metric, partial(draw_heat_map, result, **shared)
        if "time_plot" in kinds:
            yield (
                f"time-{stem}",
                result.metric,
                partial(draw_time_plot, result, score_set.seconds, **shared),
            )
    if "objective_plot" in kinds:
        yield "objective", "the objective", partial(draw_objectives, score_set.records, **shared)
    if "panel" in kinds:
        tested = [result for result in results if result.pairs] or results
        yield "cd-panel", "the panel", partial(draw_cd_panel, tested, **shared)

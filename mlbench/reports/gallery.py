"""The figures that can be drawn of some comparisons, and their files' names."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from mlbench.analysis.sources import ScoreSet
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.io.files import safe_file_name
from mlbench.reports.cd_diagram import draw_cd_diagram, draw_cd_panel
from mlbench.reports.heat_map import draw_heat_map
from mlbench.reports.time_plot import draw_time_plot

KINDS = {
    "cd_diagram": "Critical-difference diagram",
    "heat_map": "Heat map of ranks",
    "time_plot": "Score against time",
}


def drawings(
    score_set: ScoreSet,
    results: Sequence[MetricComparison],
    kinds: Collection[str],
    width: float | None = None,
) -> Iterator[tuple[str, str, Callable[[], Figure]]]:
    """Yield each figure's file name, its subject, and a function that draws it.

    That raises InputError if the scores lack what the figure shows.
    """
    shared: dict = {"generated": score_set.generated} | ({"width": width} if width else {})
    stems: set[str] = set()
    for at, result in enumerate(results, start=1):
        stem = safe_file_name(result.metric)
        if stem.casefold() in (*stems, "panel"):
            stem += f"-{at}"
        stems.add(stem.casefold())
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
    if "panel" in kinds:
        tested = [result for result in results if result.pairs] or results
        yield "cd-panel", "the panel", partial(draw_cd_panel, tested, **shared)

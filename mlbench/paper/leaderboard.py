"""Every configuration of the leaderboard's experiment file, on every one of its datasets."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from mlbench._utils.wording import counted
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.options import ComparisonOptions, ScoreOptions
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.overview import Overview
from mlbench.data.catalogue.registry import suites
from mlbench.metrics.names import PAPER_METRICS
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.reports.figures.intervals import draw_ranks
from mlbench.reports.figures.time_plot import draw_front
from mlbench.reports.sentences import evidence, recommendation
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.scores import ranks_table
from mlbench.runs.records.store import reference_folder

TESTING = ComparisonOptions(test="nemenyi")
_ON_THE_PAGE = 8
# The stack's members and features were chosen on the training rows of the suite `mulan`.
_STACK = "stack"


def published_scores(metrics: Sequence[str] = PAPER_METRICS) -> ScoreSet:
    """Read the published runs on the leaderboard's datasets."""
    found = load_scores([reference_folder()], ScoreOptions(metrics=tuple(metrics)))
    return replace(found, datasets=[n for n in found.datasets if n in suites()["leaderboard"]])


def leaderboard(study: Study) -> Artefact:
    if not study.published:
        raise NotRunError("It shows the published runs: give --published.")
    score_set = published_scores()
    results = [score_set.comparison(metric, TESTING) for metric in PAPER_METRICS]
    overviews = [
        Overview.of(result, score_set.seconds, time_unit=score_set.time_unit) for result in results
    ]
    lead, ranks = overviews[0], _ranks(results, overviews[0], for_programs=False)
    title = f"{results[0].title} on {counted(len(lead.scores), 'dataset')}"
    figures = {
        "leaderboard.svg": draw_ranks(lead, title, width=5.5),
        f"time-{lead.metric}.svg": draw_front(lead, "Average rank against time", width=5.5),
    }
    best = replace(ranks, rows=ranks.rows[:_ON_THE_PAGE], title="The best over seven metrics")
    legend = [
        "A line is a 95% interval: two methods differ where theirs do not overlap. The gap is how "
        f"far a method's {lead.metric} is from each dataset's best, on average.",
        "Seconds are the processor's, on one thread, for the search, the fit and the scoring, as a "
        "geometric mean over the datasets. A run past a limit on its size or time counts as last.",
        f"No two datasets share their examples, but {len(suites()['yahoo'])} are Yahoo's, which "
        "are much alike. Every run has seed 0, and its record has any warnings.",
    ]
    data = [
        _ranks(results, lead, for_programs=True),
        _matrix("gaps", pd.DataFrame({view.metric: view.gaps.mean() for view in overviews}), 6),
        *(_matrix(view.metric, view.scores.T, 6) for view in overviews),
        _matrix("seconds", lead.seconds.T, 2),
    ]
    lines = [f"{recommendation(lead)} {evidence(lead)}"]
    return Artefact(
        [best, _stack_on_new_data(overviews, [result.heading for result in results])],
        figures,
        legend,
        lead=lines,
        data=data,
    )


def _ranks(results: Sequence[MetricComparison], lead: Overview, for_programs: bool) -> Table:
    ranks, methods = ranks_table(results, for_programs), lead.methods
    rows = [
        [*row, Number(methods["gap"][row[0]], 4), Number(methods["seconds"][row[0]], 1)]
        for row in ranks.rows
    ]
    return replace(ranks, header=[*ranks.header, "gap", "seconds"], rows=rows)


def _stack_on_new_data(overviews: Sequence[Overview], headings: Sequence[str]) -> Table:
    """Rank the stack on the datasets that it was designed on, and on the others."""
    is_known = overviews[0].scores.index.isin(suites()["mulan"])
    rows: list[list[Cell]] = []
    for kind, chosen in (("that it was designed on", is_known), ("others", ~is_known)):
        ranks = [view.ranks[chosen].mean() for view in overviews]
        where = f"The {chosen.sum()} {kind}"
        rows.append([where, _STACK, *(Number(r[_STACK], 2) for r in ranks)])
        rows.append([where, "the best other", *(Number(r.drop(_STACK).min(), 2) for r in ranks)])
    header = ["datasets", "method", *headings]
    return Table(
        header, rows, "The stack's ranks, where it was designed and elsewhere", key_columns=2
    )


def _matrix(name: str, values: pd.DataFrame, digits: int) -> Table:
    rows: list[list[Cell]] = [
        [str(method), *(Number(value, digits) for value in row)]
        for method, row in values.iterrows()
    ]
    return Table(["method", *values.columns], rows, name, name=name)

"""Every configuration of the leaderboard's experiment file, on every one of its datasets."""

from dataclasses import replace

import numpy as np

from mlbench.metrics.names import PAPER_METRICS
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.reports.cd_diagram import draw_cd_panel
from mlbench.reports.comparison import all_notes, ranks_table, scores_table
from mlbench.reports.sentences import listed
from mlbench.reports.table import Cell, Number, Table, transposed
from mlbench.reports.time_plot import draw_time_plot
from mlbench.results.reference import reference_folder
from mlbench.results.sources import Choosing, gather
from mlbench.stats.comparison import Testing

_SHOWN = ("micro-f1", "top-3")


def leaderboard(study: Study) -> Artefact:
    if not study.published:
        raise NotRunError("It shows the published runs: give --published.")
    gathered = gather([reference_folder()], Choosing(metrics=PAPER_METRICS))
    testing = Testing(test="nemenyi")
    results = {metric: gathered.comparison(metric, testing) for metric in PAPER_METRICS}
    ranks, seconds = ranks_table(list(results.values())), gathered.seconds
    ranked = seconds.loc[results[_SHOWN[0]].datasets]
    typical = np.exp(np.log(ranked).mean(skipna=False))
    rows = [[*row, Number(typical[row[0]], 1)] for row in ranks.rows]
    order = [str(row[0]) for row in rows]
    times: list[list[Cell]] = [
        [name, *(Number(value, 1) for value in seconds[name])] for name in order
    ]
    tables = [
        Table([*ranks.header, "seconds"], rows, ranks.title),
        *(
            replace(
                transposed(scores_table(replace(results[metric], deviations=None), 3), "method"),
                notes=(),
            )
            for metric in _SHOWN
        ),
        Table(["method", *seconds.index], times, "Processor seconds of one tuned run"),
    ]
    shown = [results[metric] for metric in _SHOWN]
    figures = {"leaderboard.svg": draw_cd_panel(shown)}
    figures |= {f"time-{each.metric}.svg": draw_time_plot(each, seconds) for each in shown}
    notes = [
        f"The best three by mean rank over the seven metrics are {listed(order[:3])}.",
        "Seconds are of one thread, for the search, the fit and the scoring; beside the ranks, "
        "their geometric mean over the ranked datasets.",
        *all_notes(gathered, list(results.values())),
    ]
    return Artefact(tables, figures, notes)

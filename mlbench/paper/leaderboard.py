"""Every configuration of the leaderboard's experiment file, on every one of its datasets."""

from dataclasses import replace

import numpy as np

from mlbench.analysis.sources import ScoreQuery, load_scores
from mlbench.analysis.stats.comparison import StatsOptions
from mlbench.errors import counted
from mlbench.metrics.names import PAPER_METRICS
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.reports.cd_diagram import draw_cd_panel
from mlbench.reports.comparison import all_notes, ranks_table, scores_table
from mlbench.reports.table import Cell, Number, Table, transposed
from mlbench.reports.time_plot import draw_time_plot
from mlbench.runs.reference import reference_folder
from mlbench.wording import listed

_SHOWN = ("micro-f1", "top-3")


def leaderboard(study: Study) -> Artefact:
    if not study.published:
        raise NotRunError("It shows the published runs: give --published.")
    score_set = load_scores([reference_folder()], ScoreQuery(metrics=PAPER_METRICS))
    testing = StatsOptions(test="nemenyi")
    results = {metric: score_set.comparison(metric, testing) for metric in PAPER_METRICS}
    ranks, seconds = ranks_table(list(results.values())), score_set.seconds
    ranked = seconds.loc[results[_SHOWN[0]].datasets]
    typical = np.exp(np.log(ranked).mean(skipna=False))
    rows = [[*row, Number(typical[row[0]], 1)] for row in ranks.rows]
    order = [str(row[0]) for row in rows]
    times: list[list[Cell]] = [
        [name, *(Number(value, 1) for value in seconds[name])] for name in order
    ]
    among_all = [
        score_set.comparison(name, StatsOptions(missing="drop-dataset")) for name in results
    ]
    shared = counted(len(among_all[0].datasets), "dataset")
    tables = [
        Table(
            [*ranks.header, "seconds"], rows, f"{ranks.title}, on {counted(len(ranked), 'dataset')}"
        ),
        replace(
            ranks_table(among_all), title=f"The same on the {shared} where every method has a score"
        ),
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
    figures = {"leaderboard.svg": draw_cd_panel(shown, width=6)}
    figures |= {f"time-{each.metric}.svg": draw_time_plot(each, seconds) for each in shown}
    notes = [
        f"The best three by mean rank over the seven metrics are {listed(order[:3])}.",
        "Seconds are of one thread, for the search, the fit and the scoring; beside the ranks, "
        "their geometric mean over the ranked datasets.",
        *(
            note.replace(" (see --missing)", "")
            for note in all_notes(score_set, [*results.values()])
        ),
    ]
    return Artefact(tables, figures, notes)

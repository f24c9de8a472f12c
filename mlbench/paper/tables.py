"""Tables I to IV, and Figure 2."""

from collections.abc import Sequence
from functools import partial

from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.scores import cells, summarise_alike
from mlbench.analysis.stats.comparison import StatsOptions
from mlbench.data.statistics import describe
from mlbench.metrics.names import PAPER_METRICS, higher_is_better
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.study import NORMS, RIVALS, Artefact, NotRunError, Study, at_edges
from mlbench.reports.figures.cd_diagram import draw_cd_panel
from mlbench.reports.tables.comparison import all_notes, ranks_table
from mlbench.reports.tables.table import Cell, Number, Table
from mlbench.runs.records.record import Record
from mlbench.solvers.losses import LOSSES

OWN_GRIDS = (
    "ADML's and MaxMargin's grids are scaled to the data under both protocols, which may favour "
    "them under the paper's."
)
_STATISTICS = {
    **dict.fromkeys(("train", "test", "features", "labels"), 0),
    **{"cardinality": 3, "density": 4, "distinct": 0},
}


def statistics(study: Study) -> Artefact:
    def of(name: str) -> dict:
        return describe(study.data(name))

    rows: list[list[Cell]] = []
    for name in study.at_hand.paper:
        found = study.computed("statistics", name, partial(of, name))
        rows.append(
            [name, *(Number(found[key], decimals) for key, decimals in _STATISTICS.items())]
        )
    return Artefact(
        [Table(["dataset", *_STATISTICS], rows)], notes=study.not_run((*IMAGES, *TEXTS))
    )


def losses_and_norms(study: Study) -> Artefact:
    metrics = ("macro-f1", "micro-f1", "hamming-loss", TRAIN_HAMMING_LOSS)
    named = {
        loss: {norm: norm if loss == "squared" else f"{norm}:loss={loss}" for norm in NORMS}
        for loss in LOSSES
    }
    runs = study.runs(
        [study.main], [text for each in named.values() for text in each.values()], "paper"
    )
    rows = [
        [loss, norm, *scores]
        for loss, texts in named.items()
        for norm, scores in zip(
            texts, score_rows(runs, study.main, list(texts.values()), metrics), strict=True
        )
    ]
    table = Table(["loss", "method", *metrics], rows, study.main, key_columns=2)
    return Artefact([table], notes=_notes(runs, len(rows)))


def _notes(runs: Sequence[Record], rows: int) -> list[str]:
    lacking = rows - len(cells(runs))
    gaps = [f"{lacking} of the {rows} rows were not run, and have dashes."] if lacking else []
    return [*gaps, *caveats(runs), *at_edges(runs)]


def score_rows(
    runs: Sequence[Record], dataset: str, methods: Sequence[str], metrics: Sequence[str]
) -> list[list[Cell]]:
    """A row for each method, with the best of each metric marked."""
    if not runs:
        raise NotRunError("It was not run.")
    by_cell = cells(runs)
    columns = []
    for metric in metrics:
        rivals = [by_cell.get((dataset, method), []) for method in methods]
        scores = [score for score, _ in summarise_alike(rivals, metric)]
        numbers = [score for score in scores if not Number(score).missing]
        best = (max if higher_is_better(metric) else min)(numbers, default=None)
        columns.append([Number(score, 4, score == best) for score in scores])
    return list(map(list, zip(*columns, strict=True)))


def on_images(study: Study) -> Artefact:
    return _rivals(study, study.at_hand.images, IMAGES, ("macro-f1", "micro-f1"))


def on_texts(study: Study) -> Artefact:
    return _rivals(study, study.at_hand.texts, TEXTS, PAPER_METRICS)


def _rivals(
    study: Study, datasets: Sequence[str], wanted: Sequence[str], metrics: Sequence[str]
) -> Artefact:
    if not datasets:
        raise NotRunError(" ".join(f"{note}." for note in study.not_run(wanted)))
    runs = study.runs(datasets, RIVALS, "paper")
    rows = [
        [dataset, method, *scores]
        for dataset in datasets
        for method, scores in zip(RIVALS, score_rows(runs, dataset, RIVALS, metrics), strict=True)
    ]
    table = Table(["dataset", "method", *metrics], rows, key_columns=2)
    return Artefact([table], notes=[*study.not_run(wanted), OWN_GRIDS, *_notes(runs, len(rows))])


def norms_diagrams(study: Study) -> Artefact:
    lacking = study.not_run((*IMAGES, *TEXTS))
    if len(study.at_hand.paper) < 2:
        raise NotRunError(" ".join(["Ranks need two datasets.", *(f"{note}." for note in lacking)]))
    score_set = study.scores(study.at_hand.paper, NORMS, "paper", PAPER_METRICS)
    results = [
        score_set.comparison(metric, StatsOptions(control="lrml")) for metric in PAPER_METRICS
    ]
    tested = [result for result in results if result.pairs]
    figures = {"figure-2.svg": draw_cd_panel(tested, score_set.generated)} if tested else {}
    # The page's opening says of which revision the runs are.
    caveats_here = [
        note for note in all_notes(score_set, results) if note not in study.revision_notes
    ]
    notes = [*lacking, *caveats_here, *at_edges(score_set.records)]
    return Artefact([ranks_table(results)], figures, notes)

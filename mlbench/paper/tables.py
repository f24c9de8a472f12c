"""Tables I to IV, and Figure 2."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.scores import cells, summarise_alike
from mlbench.analysis.stats.comparison import StatsOptions
from mlbench.data.statistics import describe
from mlbench.metrics.names import PAPER_METRICS, higher_is_better
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.notes.note import Note
from mlbench.notes.paper import rows_not_run
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.study import NORMS, RIVALS, Artefact, NotRunError, Study, grid_edge_notes
from mlbench.reports.figures.cd_diagram import draw_cd_panel
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.comparison import all_notes, ranks_table
from mlbench.runs.records.record import Record
from mlbench.solvers.losses import LOSSES

OWN_GRIDS = (
    "ADML's and MaxMargin's grids are scaled to the data under both protocols, which may favour "
    "them under the paper's."
)
# The columns of Table I, with their numbers of decimals.
_STATISTICS = {
    "train": 0,
    "test": 0,
    "features": 0,
    "labels": 0,
    "cardinality": 3,
    "density": 4,
    "distinct": 0,
}


def statistics(study: Study) -> Artefact:
    """Table I."""

    def count(name: str) -> dict:
        return describe(study.data(name))

    rows: list[list[Cell]] = []
    for name in study.available.paper:
        counts = study.cached("statistics", name, partial(count, name))
        numbers = [Number(counts[key], decimals) for key, decimals in _STATISTICS.items()]
        rows.append([name, *numbers])
    table = Table(["dataset", *_STATISTICS], rows)
    return Artefact([table], notes=study.missing_notes((*IMAGES, *TEXTS)))


def losses_and_norms(study: Study) -> Artefact:
    """Table II."""
    metrics = ("macro-f1", "micro-f1", "hamming-loss", TRAIN_HAMMING_LOSS)
    methods_by_loss = {}
    for loss in LOSSES:
        setting = "" if loss == "squared" else f":loss={loss}"
        methods_by_loss[loss] = [norm + setting for norm in NORMS]
    runs = study.runs([study.main], list(chain(*methods_by_loss.values())), "paper")

    rows = []
    for loss, methods in methods_by_loss.items():
        for norm, scores in zip(NORMS, score_rows(runs, study.main, methods, metrics), strict=True):
            rows.append([loss, norm, *scores])
    table = Table(["loss", "method", *metrics], rows, study.main, key_columns=2)
    return Artefact([table], notes=_notes(runs, len(rows)))


def _notes(runs: Sequence[Record], n_rows: int) -> list[Note]:
    n_missing = n_rows - len(cells(runs))
    notes = [rows_not_run(n_missing, n_rows)] if n_missing else []
    return [*notes, *caveats(runs), *grid_edge_notes(runs)]


def score_rows(
    runs: Sequence[Record], dataset: str, methods: Sequence[str], metrics: Sequence[str]
) -> list[list[Cell]]:
    """Make a row for each method, with the best of each metric marked."""
    if not runs:
        raise NotRunError("It has no runs.")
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
    """Table III."""
    return _rivals(study, study.available.images, IMAGES, ("macro-f1", "micro-f1"))


def on_texts(study: Study) -> Artefact:
    """Table IV."""
    return _rivals(study, study.available.texts, TEXTS, PAPER_METRICS)


def _rivals(
    study: Study, datasets: Sequence[str], wanted: Sequence[str], metrics: Sequence[str]
) -> Artefact:
    if not datasets:
        raise NotRunError(" ".join(study.missing_notes(wanted)))
    runs = study.runs(datasets, RIVALS, "paper")
    rows = []
    for dataset in datasets:
        for method, scores in zip(RIVALS, score_rows(runs, dataset, RIVALS, metrics), strict=True):
            rows.append([dataset, method, *scores])
    table = Table(["dataset", "method", *metrics], rows, key_columns=2)
    notes = [*study.missing_notes(wanted), *_notes(runs, len(rows))]
    return Artefact([table], legend=[OWN_GRIDS], notes=notes)


def norms_diagrams(study: Study) -> Artefact:
    """Figure 2."""
    lacking = study.missing_notes((*IMAGES, *TEXTS))
    if len(study.available.paper) < 2:
        raise NotRunError(" ".join(["Ranks need two datasets.", *lacking]))
    score_set = study.scores(study.available.paper, NORMS, "paper", PAPER_METRICS)
    results = [
        score_set.comparison(metric, StatsOptions(control="lrml")) for metric in PAPER_METRICS
    ]
    tested = [result for result in results if result.pairs]
    figures = {"figure-2.svg": draw_cd_panel(tested, score_set.generated)} if tested else {}
    # The page's opening says of which revision the runs are.
    caveats_here = [
        note for note in all_notes(score_set, results) if note not in study.revision_notes
    ]
    notes = [*lacking, *caveats_here, *grid_edge_notes(score_set.records)]
    return Artefact([ranks_table(results)], figures, notes=notes)

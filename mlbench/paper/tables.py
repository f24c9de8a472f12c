"""Tables I to V."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.scores import cells, summarise_alike
from mlbench.data.dataset import Dataset, describe
from mlbench.methods.linear.lrml import LRML
from mlbench.metrics.names import PAPER_METRICS, higher_is_better
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.notes.note import Note
from mlbench.notes.paper import rows_not_run
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.study import (
    NORMS,
    RIVALS,
    Artefact,
    NotRunError,
    Study,
    grid_edge_notes,
    training_matrix,
)
from mlbench.reports.figures.style import new_figure, our_style
from mlbench.reports.tables.base import Cell, Number, Table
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

THETA_METRICS = ("macro-f1", "micro-f1")
# Small counts, and then the paper's shares of the rank.
_THETAS = (0, 1, 2, 4, 8, *(tenths / 10 for tenths in range(1, 10)))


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


def theta_sweep(study: Study) -> Artefact:
    """Table V: LRML at each θ, with the spectrum of its weights and Theorem 3's bound."""
    methods = [f"lrml:theta={theta}" for theta in ((0, 2, 0.5) if study.quick else _THETAS)]
    runs = study.runs([study.main], methods, "paper")
    spectra = study.cached(
        "spectra", study.main, lambda: [_spectrum(run, study.data(study.main)) for run in runs]
    )
    metrics = (*THETA_METRICS, "hamming-loss", "auc", "top-3")
    rows: list[list[Cell]] = []
    for fit, scores in zip(spectra, score_rows(runs, study.main, methods, metrics), strict=True):
        theta, sigma = fit["theta"], fit["sigma"]
        of_spectrum = [Number(len(sigma)), Number(sum(sigma[theta:]), 2), Number(fit["bound"], 2)]
        rows.append([Number(theta), f"{fit['C']:g}", *scores, *of_spectrum])

    legend = (
        "C is cross-validated for each θ. The bound is Theorem 3's, with r at the model's own "
        "‖WWᵀ‖. The theorem assumes ‖W‖ ≤ 1, and the largest singular value here is "
        f"{max(max(fit['sigma'], default=0) for fit in spectra):.3g}."
    )
    table = Table(["θ", "C", *metrics, "rank of W", "tail sum", "bound"], rows, study.main)
    notes = [*caveats(runs), *grid_edge_notes(runs)]
    return Artefact([table], {"table-5.svg": _draw_spectra(spectra)}, [legend], notes)


def _spectrum(run: Record, data: Dataset) -> dict[str, Any]:
    """Fit the run's model again, since a record does not hold the singular values."""
    with warnings.catch_warnings(action="ignore"):  # the run's record has them
        model = LRML(**run.parameters).fit(training_matrix(run, data), data.Y_train)
    sigma = np.linalg.svd(model.coef_, compute_uv=False)
    kept = [float(f"{value:.5g}") for value in sigma[sigma > 1e-8 * sigma[0]]]
    return {"theta": model.theta_, "C": model.C, "sigma": kept, "bound": model.rademacher_bound()}


def _draw_spectra(spectra: Sequence[dict[str, Any]]) -> Figure:
    with our_style():
        figure = new_figure(figsize=(7, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="Index", ylabel="Singular value of W", yscale="log")
        shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(spectra)))
        for fit, shade in zip(spectra, shades, strict=True):
            index = np.arange(len(fit["sigma"])) + 1
            axes.plot(index, fit["sigma"], color=shade, linewidth=1, label=f"θ = {fit['theta']}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        figure.legend(loc="outside right center", frameon=False, fontsize=7)
    return figure

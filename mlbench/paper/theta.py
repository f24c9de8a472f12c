"""Table V: LRML as θ varies, with the spectrum of W and Theorem 3's bound."""

import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mlbench.analysis.gathering.caveats import caveats
from mlbench.data.dataset import Dataset
from mlbench.methods.linear.lrml import LRML
from mlbench.paper.study import Artefact, Study, grid_edge_notes, training_matrix
from mlbench.paper.tables import score_rows
from mlbench.reports.figures.style import new_figure, our_style
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.runs.records.record import Record

METRICS = ("macro-f1", "micro-f1")
# Small counts, and then the paper's shares of the rank.
_THETAS = (0, 1, 2, 4, 8, *(tenths / 10 for tenths in range(1, 10)))


def theta_sweep(study: Study) -> Artefact:
    """Run LRML at each θ, and tabulate its scores beside the spectrum of its weights."""
    methods = [f"lrml:theta={theta}" for theta in ((0, 2, 0.5) if study.quick else _THETAS)]
    runs = study.runs([study.main], methods, "paper")
    spectra = study.cached(
        "spectra", study.main, lambda: [_spectrum(run, study.data(study.main)) for run in runs]
    )
    metrics = (*METRICS, "hamming-loss", "auc", "top-3")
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
    return Artefact([table], {"table-5.svg": _draw(spectra)}, [legend], notes)


def _spectrum(run: Record, data: Dataset) -> dict[str, Any]:
    """Fit the run's model again, since a record does not hold the singular values."""
    with warnings.catch_warnings(action="ignore"):  # the run's record has them
        model = LRML(**run.parameters).fit(training_matrix(run, data), data.Y_train)
    sigma = np.linalg.svd(model.coef_, compute_uv=False)
    kept = [float(f"{value:.5g}") for value in sigma[sigma > 1e-8 * sigma[0]]]
    return {"theta": model.theta_, "C": model.C, "sigma": kept, "bound": model.rademacher_bound()}


def _draw(spectra: Sequence[dict[str, Any]]) -> Figure:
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

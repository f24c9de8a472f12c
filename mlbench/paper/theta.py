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
from mlbench.paper.study import Artefact, Study, at_edges, scaled_as_in
from mlbench.paper.tables import score_rows
from mlbench.reports.figures.style import new_figure, our_style
from mlbench.reports.tables.table import Number, Table
from mlbench.runs.records.record import Record

METRICS = ("macro-f1", "micro-f1")
# Small counts, and then the paper's shares of the rank.
_THETAS = (0, 1, 2, 4, 8, *(tenths / 10 for tenths in range(1, 10)))


def theta_sweep(study: Study) -> Artefact:
    methods = [f"lrml:theta={theta}" for theta in ((0, 2, 0.5) if study.quick else _THETAS)]
    runs = study.runs([study.main], methods, "paper")
    spectra = study.computed(
        "spectra", study.main, lambda: [_spectrum(run, study.data(study.main)) for run in runs]
    )
    metrics = (*METRICS, "hamming-loss", "auc", "top-3")
    rows = [
        [
            *(Number(each["theta"]), f"{each['C']:g}", *scores, Number(len(each["sigma"]))),
            *(Number(sum(each["sigma"][each["theta"] :]), 2), Number(each["bound"], 2)),
        ]
        for each, scores in zip(
            spectra, score_rows(runs, study.main, methods, metrics), strict=True
        )
    ]
    note = (
        "C is cross-validated for each θ. The bound is Theorem 3's, with r at the model's own "
        "‖WWᵀ‖. The theorem assumes ‖W‖ ≤ 1, and the largest singular value here is "
        f"{max(max(each['sigma'], default=0) for each in spectra):.3g}."
    )
    table = Table(["θ", "C", *metrics, "rank of W", "tail sum", "bound"], rows, study.main)
    return Artefact(
        [table], {"table-5.svg": _draw(spectra)}, [note, *caveats(runs), *at_edges(runs)]
    )


def _spectrum(run: Record, data: Dataset) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # the run's record has them
        model = LRML(**run.parameters).fit(scaled_as_in(run, data), data.Y_train)
    sigma = np.linalg.svd(model.coef_, compute_uv=False)
    kept = [float(f"{value:.5g}") for value in sigma[sigma > 1e-8 * sigma[0]]]
    return {"theta": model.theta_, "C": model.C, "sigma": kept, "bound": model.rademacher_bound()}


def _draw(spectra: Sequence[dict[str, Any]]) -> Figure:
    with our_style():
        figure = new_figure(figsize=(7, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="Index", ylabel="Singular value of W", yscale="log")
        shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(spectra)))
        for each, shade in zip(spectra, shades, strict=True):
            index = np.arange(len(each["sigma"])) + 1
            axes.plot(index, each["sigma"], color=shade, linewidth=1, label=f"θ = {each['theta']}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        figure.legend(loc="outside right center", frameon=False, fontsize=7)
    return figure

"""Figure 6: the paper's optimiser, with and without variance control."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mlbench.analysis.stats.significance import wilcoxon
from mlbench.methods.linear.lrml import LRML
from mlbench.paper.study import Artefact, Study, training_matrix
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.training.options import PROTOCOLS

_SEEDS = 8
_STYLES: dict[str, dict] = {
    "with": {"color": ACCENT},
    "without": {"color": "0.35", "linestyle": "--"},
}


def curves(study: Study, protocol: str) -> dict[str, Any]:
    """Return each seed's objective by iteration, at the C and θ that LRML chose."""
    return study.cached(f"convergence {protocol}", study.main, lambda: _descend(study, protocol))


def _descend(study: Study, protocol: str) -> dict[str, Any]:
    (run,) = study.runs([study.main], ["lrml"], protocol)
    data = study.data(study.main)
    X, Y = training_matrix(run, data), data.Y_train
    settings = {name: run.parameters[name] for name in ("C", "theta")}
    steps = 30 if study.quick else 300

    # The paper's optimiser is stopped early on purpose, and the run's record has other warnings.
    with warnings.catch_warnings(action="ignore"):
        found: dict[str, Any] = {**settings, "best": LRML(**settings).fit(X, Y).objective_}
        for name in _STYLES:
            model = LRML(**settings, solver="sgd", tol=0, max_iter=steps)
            found[name] = []
            for seed in range(_SEEDS):
                model.set_params(variance_control=name == "with", random_state=seed)
                iterations, objectives = model.fit(X, Y).history_.T
                found[name].append(objectives.round(6).tolist())
    return found | {"iterations": iterations.tolist()}


def speed_up(found: dict[str, Any]) -> tuple[float, float, int]:
    """Compare the areas under the curves of the objective's excess, seed by seed.

    Returns the share by which variance control lowers the area, and Wilcoxon's p and sign.
    """
    controlled, plain = (
        (np.array(found[name])[:, 1:] - found["best"]).mean(axis=1) for name in _STYLES
    )
    return float(1 - controlled.mean() / plain.mean()), *wilcoxon(plain - controlled)


def convergence(study: Study) -> Artefact:
    """Draw the curves in a panel for each protocol."""
    with our_style():
        figure = new_figure(figsize=(7, 2.8), layout="constrained")
        for panel, protocol in enumerate(reversed(PROTOCOLS), start=1):
            found = curves(study, protocol)
            title = f"{protocol}: C = {found['C']:g}, θ = {found['theta']}"
            axes = figure.add_subplot(1, 2, panel, title=title)
            _draw_curves(axes, found)
    legend = (
        f"On {study.main}: the median and the range of {_SEEDS} seeds, with batches of 100 rows."
    )
    return Artefact(figures={"figure-6.svg": figure}, legend=[legend])


def _draw_curves(axes: Axes, found: dict[str, Any]) -> None:
    steps = found["iterations"]
    for name, style in _STYLES.items():
        objectives = np.array(found[name])
        axes.plot(steps, np.median(objectives, axis=0), label=f"{name} variance control", **style)
        least, most = objectives.min(axis=0), objectives.max(axis=0)
        axes.fill_between(steps, least, most, color=style["color"], alpha=0.2, linewidth=0)
    axes.axhline(
        found["best"], color="black", linewidth=0.7, linestyle=":", label="the default solver"
    )
    axes.set(xlabel="Iteration", ylabel="Objective")
    axes.legend(frameon=False)

"""Figure 6: the paper's optimiser, with and without variance control."""

import warnings
from typing import Any

import numpy as np

from mlbench.analysis.stats.posthoc import wilcoxon
from mlbench.methods.linear.lrml import LRML
from mlbench.paper.study import Artefact, Study, scaled_as_in
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.training.options import PROTOCOLS

_SEEDS = 8
_STYLES: dict[str, dict] = {
    "with": {"color": ACCENT},
    "without": {"color": "0.35", "linestyle": "--"},
}


def curves(study: Study, protocol: str) -> dict[str, Any]:
    """Each seed's objective by iteration, at the C and θ that LRML chose under the protocol."""

    def descend() -> dict[str, Any]:
        (run,) = study.runs([study.main], ["lrml"], protocol)
        data, steps = study.data(study.main), 30 if study.quick else 300
        X = scaled_as_in(run, data)
        settings = {name: run.parameters[name] for name in ("C", "theta")}
        # The paper's optimiser is stopped early on purpose, and the run's record has the rest.
        with warnings.catch_warnings(action="ignore"):
            best = LRML(**settings).fit(X, data.Y_train).objective_
            found: dict[str, Any] = {**settings, "best": best}
            for name in _STYLES:
                model = LRML(
                    **settings, solver="sgd", variance_control=name == "with", tol=0, max_iter=steps
                )
                histories = [
                    model.set_params(random_state=seed).fit(X, data.Y_train).history_
                    for seed in range(_SEEDS)
                ]
                found |= {
                    "iterations": histories[0][:, 0].tolist(),
                    name: [each[:, 1].round(6).tolist() for each in histories],
                }
        return found

    return study.computed(f"convergence {protocol}", study.main, descend)


def speed_up(found: dict[str, Any]) -> tuple[float, float, int]:
    """Compare the areas under the curves of the objective's excess, seed by seed.

    Returns the share by which variance control lowers the area, and Wilcoxon's p and sign.
    """
    controlled, plain = (
        (np.array(found[name])[:, 1:] - found["best"]).mean(axis=1) for name in _STYLES
    )
    return float(1 - controlled.mean() / plain.mean()), *wilcoxon(plain - controlled)


def convergence(study: Study) -> Artefact:
    with our_style():
        figure = new_figure(figsize=(7, 2.8), layout="constrained")
        for at, protocol in enumerate(reversed(PROTOCOLS), start=1):
            found = curves(study, protocol)
            title = f"{protocol}: C = {found['C']:g}, θ = {found['theta']}"
            axes = figure.add_subplot(1, 2, at, title=title, xlabel="Iteration", ylabel="Objective")
            for name, style in _STYLES.items():
                values, steps = np.array(found[name]), found["iterations"]
                axes.plot(
                    steps, np.median(values, axis=0), label=f"{name} variance control", **style
                )
                axes.fill_between(
                    steps,
                    values.min(axis=0),
                    values.max(axis=0),
                    color=style["color"],
                    alpha=0.2,
                    linewidth=0,
                )
            axes.axhline(
                found["best"],
                color="black",
                linewidth=0.7,
                linestyle=":",
                label="the default solver",
            )
            axes.legend(frameon=False)
    note = f"On {study.main}: the median and the range of {_SEEDS} seeds, with batches of 100 rows."
    return Artefact(figures={"figure-6.svg": figure}, notes=[note])

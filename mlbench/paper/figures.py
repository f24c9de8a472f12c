"""Figures 1 to 6."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import optimize

from mlbench._utils.arrays import Array, sample_rows
from mlbench._utils.errors import InputError
from mlbench.analysis.options import ComparisonOptions
from mlbench.analysis.stats.significance import wilcoxon
from mlbench.data.catalogue.download import is_fetched, local_path
from mlbench.data.catalogue.registry import registry
from mlbench.methods.linear.lrml import LRML
from mlbench.metrics.names import PAPER_METRICS
from mlbench.paper.data import IMAGES, TEXTS
from mlbench.paper.study import (
    NORMS,
    Artefact,
    NotRunError,
    Study,
    grid_edge_notes,
    succeeded,
    training_matrix,
)
from mlbench.preprocessing.images.pictures import BrokenImageError, Pictures, decode, read_listing
from mlbench.reports.figures.cd_diagram import draw_cd_panel
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.comparison import all_notes
from mlbench.reports.tables.scores import ranks_table
from mlbench.reports.text import printable
from mlbench.runs.records.predictions import load_output
from mlbench.training.options import PROTOCOLS

# Figure 1's matrix, and the θ of each of its norms.
_KNOWN = np.array([[2.0, 1, 2, 1], [1, 1, 0, 2], [1, 1, 2, 0]])
_NORMS = {"trace norm": 0, "tail norm, θ = 2": 2}

# Figures 3 to 5 have so many photographs, tags for each, and pixels on a side.
_SHOWN, _TAGS, _SIDE = 8, 5, 256

# Figure 6's seeds, and its lines with and without variance control.
_SEEDS = 8
_STYLES: dict[str, dict] = {
    "with": {"color": ACCENT},
    "without": {"color": "0.35", "linestyle": "--"},
}


# Figure 1: completing a 3 × 4 matrix by the trace norm, and by its tail


def singular_values(first: Array, second: Array) -> Array:
    """Return the singular values with these entries, or arrays of them, at (2, 3) and (3, 4)."""
    matrices = np.tile(_KNOWN, (*np.shape(first), 1, 1))
    matrices[..., 1, 2], matrices[..., 2, 3] = first, second
    return np.linalg.svd(matrices, compute_uv=False)


def best_completion(theta: int) -> Array:
    """Minimise Σ_{j>θ} σⱼ over the two entries: on a grid first, since it is not convex."""
    return optimize.brute(
        lambda entries: singular_values(*entries)[theta:].sum(),
        [(0, 4), (0, 4)],
        Ns=30,
        finish=lambda cost, start, **_: optimize.minimize(
            cost, start, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-13}
        ),
    )


def completion(study: Study) -> Artefact:
    """Draw each norm over the two unknown entries, and tabulate where it is least."""
    entries = np.meshgrid(np.linspace(1, 3, 121), np.linspace(1, 3, 121))
    sigma = singular_values(*entries)
    rows: list[list[Cell]] = []
    with our_style():
        figure = new_figure(figsize=(7, 6), layout="constrained")
        for row, (name, theta) in enumerate(_NORMS.items()):
            best = best_completion(theta)
            rows.append([name, *(Number(value, 4) for value in (*best, *singular_values(*best)))])
            _draw_norm(figure, row, name, entries, sigma[..., theta:].sum(axis=-1), best)

    table = Table(["norm", "M₂,₃", "M₃,₄", "σ₁", "σ₂", "σ₃"], rows)
    legend = "The paper prints (1.8377, 1.4248) for the trace norm: near its optimum, not at it."
    return Artefact([table], {"figure-1.png": figure}, [legend])


def _draw_norm(
    figure: Figure, row: int, name: str, entries: Sequence[Array], norm: Array, best: Array
) -> None:
    """Fill one row of the figure with a norm's surface and its contours."""
    surface = figure.add_subplot(2, 2, 2 * row + 1, projection="3d")
    mesh: dict = {"rcount": 40, "ccount": 40, "linewidth": 0.1, "edgecolor": "0.3"}
    surface.plot_surface(*entries, norm, cmap="Blues_r", **mesh)

    contours = figure.add_subplot(2, 2, 2 * row + 2, aspect="equal")
    lines = contours.contour(*entries, norm, 10, colors="0.4", linewidths=0.6)
    contours.clabel(lines, fontsize=6)
    contours.plot(*best, "k*", markersize=9, label=f"least, at ({best[0]:.2f}, {best[1]:.2f})")
    contours.legend(loc="upper left", framealpha=1)

    for axes, letter in zip((surface, contours), ("ab", "cd")[row], strict=True):
        axes.set(title=f"({letter}) {name}", xlabel="M₂,₃", ylabel="M₃,₄")
        axes.set(xticks=[1, 2, 3], yticks=[1, 2, 3])


# Figure 2: the five norms' ranks


def norms_diagrams(study: Study) -> Artefact:
    """Draw a critical-difference diagram for each metric."""
    lacking = study.missing_notes((*IMAGES, *TEXTS))
    if len(study.available.paper) < 2:
        raise NotRunError(" ".join(["Ranks need two datasets.", *lacking]))
    score_set = study.scores(study.available.paper, NORMS, "paper", PAPER_METRICS)
    results = [
        score_set.comparison(metric, ComparisonOptions(control="lrml")) for metric in PAPER_METRICS
    ]
    tested = [result for result in results if result.pairs]
    figures = {"figure-2.svg": draw_cd_panel(tested, score_set.generated)} if tested else {}
    # The page's opening says of which revision the runs are.
    caveats_here = [
        note for note in all_notes(score_set, results) if note.code != "reference-earlier-revision"
    ]
    notes = [*lacking, *caveats_here, *grid_edge_notes(score_set.records)]
    return Artefact([ranks_table(results)], figures, notes=notes)


# Figures 3 to 5: test photographs with their true tags and LRML's top five


def annotations(number: int, study: Study) -> Artefact:
    """Make Figure 3, 4 or 5. Its photographs are drawn by chance, and not for their tags."""
    wanted = IMAGES[number - 3]
    available = [name for name in study.available.images if name.partition(":")[0] == wanted]
    if study.quick and number == 3:
        available = study.available.images
    if not available:
        raise NotRunError(
            " ".join(study.missing_notes([wanted])) or "The quick version has only Figure 3."
        )
    if study.published:
        raise NotRunError("The photographs are not ours to publish.")
    data = study.data(available[0])
    if data.X_test is None or data.Y_test is None:
        raise NotRunError(f"{data.name} has no test half.")
    rows = sample_rows(len(data.Y_test), _SHOWN, 0)
    if study.quick:
        pictures = [np.dstack([1 - data.X_test[row].reshape(8, 8) / 16] * 3) for row in rows]
    else:
        pictures = _photographs(wanted, study.images, study.tags, data.Y_test, rows)
    (run,) = study.runs(available, ["lrml"], "paper")
    tested = load_output(succeeded(run), "top-5")
    truth, scores = tested.truth, tested.scores
    figure = _draw_photographs(pictures, truth[rows], scores[rows], data.label_names)
    return Artefact(
        figures={f"figure-{number}.png": figure},
        legend=[f"Test images of {data.name}, drawn by chance."],
        private=True,
    )


def _photographs(
    name: str, images: Path | None, tags: Path | None, Y: Array, rows: Array
) -> list[Array]:
    """Find and decode the photographs of these test rows. `Y` has all the test rows' labels."""
    entry = registry()[name]
    if entry.images and local_path(entry, entry.images).exists():
        images, tags = local_path(entry, entry.images), None
    elif name != IMAGES[0]:
        raise NotRunError(f"It needs the photographs: mlbench features {name}")
    tags = tags or (local_path(entry, entry.files["archive"]) if is_fetched(entry) else None)
    if images is None or tags is None:
        raise NotRunError(
            f"It needs --images PHOTOGRAPHS, and `mlbench fetch {name}` or --tags FOLDER."
        )
    listing = read_listing(tags)[0]
    if not np.array_equal(listing.labels[-1] != 0, Y != 0):
        raise InputError(
            f"{tags}: its test tags are not those of the stored features, so its images would not "
            "match."
        )
    listed, pictures = [listing.images[-1][row] for row in rows], Pictures(images)
    files = pictures.find(image for half in listing.images for image in half)
    if lacking := [image for image in listed if image not in files]:
        raise InputError(f"{images}: it lacks {lacking[0]}. Check --images.")
    contents = dict(pictures.read({files[image] for image in listed}))
    try:
        return [decode(contents[files[image]], _SIDE) for image in listed]
    except BrokenImageError as error:
        raise InputError(f"{images}: a photograph cannot be read ({error}).") from None


def _draw_photographs(
    pictures: Sequence[Array], truth: Array, scores: Array, labels: Sequence[str]
) -> Figure:
    with our_style(labels):
        figure = new_figure(figsize=(7, 5.6))
        grid = figure.add_gridspec(
            2, _SHOWN // 2, left=0.01, right=0.99, top=0.98, bottom=0.2, hspace=0.75, wspace=0.08
        )
        for place, picture in enumerate(pictures):
            axes = figure.add_subplot(grid[place])
            axes.imshow(picture)
            axes.set_axis_off()
            _write_column(axes, 0, "True", _true_tags(truth[place], labels))
            _write_column(axes, 0.48, "LRML", _top_tags(truth[place], scores[place], labels))
    return figure


def _true_tags(truth: Array, labels: Sequence[str]) -> list[tuple[str, str]]:
    """Return the text and the colour of each line."""
    tags = [labels[label] for label in np.flatnonzero(truth).tolist()]
    if len(tags) > _TAGS + 1:
        tags[_TAGS:] = [f"and {len(tags) - _TAGS} more"]
    return [(tag, "black") for tag in tags]


def _top_tags(truth: Array, scores: Array, labels: Sequence[str]) -> list[tuple[str, str]]:
    """Return the text and the colour of each line."""
    lines = []
    for label in np.argsort(-scores, kind="stable")[:_TAGS]:
        mark, colour = ("✓", ACCENT) if truth[label] else ("✗", "0.4")
        lines.append((f"{mark} {labels[label]}", colour))
    return lines


def _write_column(axes: Axes, x: float, heading: str, lines: list[tuple[str, str]]) -> None:
    for line, (text, colour) in enumerate([(heading, "black"), *lines]):
        style: dict = {"size": 7, "color": colour, "weight": "normal" if line else "bold"}
        axes.text(x, -0.1 - 0.085 * line, printable(text)[:14], transform=axes.transAxes, **style)


# Figure 6: the paper's optimiser, with and without variance control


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

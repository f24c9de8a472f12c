"""Figure 1: completing a 3 × 4 matrix by the trace norm, and by its tail."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy import optimize

from mlbench._utils.arrays import Array
from mlbench.paper.study import Artefact, Study
from mlbench.reports.figures.style import new_figure, our_style
from mlbench.reports.tables.base import Cell, Number, Table

_KNOWN = np.array([[2.0, 1, 2, 1], [1, 1, 0, 2], [1, 1, 2, 0]])
_NORMS = {"trace norm": 0, "tail norm, θ = 2": 2}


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

"""Figure 1: completing a 3 × 4 matrix by the trace norm, and by its tail."""

import numpy as np
from scipy import optimize

from mlbench._utils.arrays import Array
from mlbench.paper.study import Artefact, Study
from mlbench.reports.figures.style import new_figure, our_style
from mlbench.reports.tables.table import Cell, Number, Table

_KNOWN = np.array([[2.0, 1, 2, 1], [1, 1, 0, 2], [1, 1, 2, 0]])
_NORMS = {"trace norm": 0, "tail norm, θ = 2": 2}


def singular_values(first: Array, second: Array) -> Array:
    """Of the matrix with these at (2, 3) and (3, 4). They may be arrays of one shape."""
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
    first, second = np.meshgrid(*[np.linspace(1, 3, 121)] * 2)
    sigma, rows = singular_values(first, second), list[list[Cell]]()
    with our_style():
        figure = new_figure(figsize=(7, 6), layout="constrained")
        for at, (name, theta) in enumerate(_NORMS.items()):
            norm, best = sigma[..., theta:].sum(axis=-1), best_completion(theta)
            rows.append([name, *(Number(value, 4) for value in (*best, *singular_values(*best)))])
            surface = figure.add_subplot(2, 2, 2 * at + 1, projection="3d")
            surface.plot_surface(
                first,
                second,
                norm,
                cmap="Blues_r",
                rcount=40,
                ccount=40,
                linewidth=0.1,
                edgecolor="0.3",
            )
            contours = figure.add_subplot(2, 2, 2 * at + 2, aspect="equal")
            contours.clabel(
                contours.contour(first, second, norm, 10, colors="0.4", linewidths=0.6), fontsize=6
            )
            contours.plot(
                *best, "k*", markersize=9, label=f"least, at ({best[0]:.2f}, {best[1]:.2f})"
            )
            contours.legend(loc="upper left", framealpha=1)
            for axes, letter in zip((surface, contours), "abcd"[2 * at :], strict=False):
                axes.set(
                    title=f"({letter}) {name}",
                    xlabel="M₂,₃",
                    ylabel="M₃,₄",
                    xticks=[1, 2, 3],
                    yticks=[1, 2, 3],
                )
    note = "The paper prints (1.8377, 1.4248) for the trace norm: near its optimum, not at it."
    return Artefact(
        [Table(["norm", "M₂,₃", "M₃,₄", "σ₁", "σ₂", "σ₃"], rows)], {"figure-1.png": figure}, [note]
    )

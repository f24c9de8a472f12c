"""A look at a dataset's labels before training. Only training rows are drawn."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.extmath import randomized_svd

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.dataset import Dataset
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.reports.text import shortened

_NAMED_LABELS = 20
# If both sides of the label matrix are longer than this, only its leading values are estimated.
_EXACT_SPECTRUM = 3000
_LEADING_VALUES = 200


def draw_labels(data: Dataset) -> Figure:
    """Draw the labels' frequencies, their co-occurrence and the label matrix's spectrum."""
    Y = data.labels[0].present.astype(float)
    counts = Y.getnnz(axis=0)
    order = np.argsort(-counts, kind="stable")
    with our_style([data.name, *data.label_names]):
        figure = new_figure(figsize=(11, 4), layout="constrained")
        left, middle, right = figure.subplots(1, 3, width_ratios=(1, 1.15, 1))
        _frequencies(left, counts[order])
        top = order[:_NAMED_LABELS]
        _co_occurrence(middle, Y[:, top], [shortened(data.label_names[at], 18) for at in top])
        _spectrum(right, singular_values(Y), min(Y.shape))
        for axes in (left, right):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.spines[["top", "right"]].set_visible(False)
        name = shortened(data.name, 60)
        if data.generated:
            name += " (generated)"
        figure.suptitle(
            f"{name}: {len(counts)} labels on {Y.shape[0]} training rows", weight="bold"
        )
    return figure


def singular_values(Y: Matrix) -> Array:
    """Return a sparse label matrix's singular values, or a very large one's leading ones."""
    if min(Y.shape) > _EXACT_SPECTRUM:
        return randomized_svd(Y, _LEADING_VALUES, random_state=0)[1]
    gram = Y.T @ Y if Y.shape[1] <= Y.shape[0] else Y @ Y.T
    return np.sqrt(np.maximum(np.linalg.eigvalsh(gram.toarray())[::-1], 0))


def _frequencies(axes: Axes, counts: Array) -> None:
    axes.stairs(counts, np.arange(len(counts) + 1) + 0.5, fill=True, color=ACCENT)
    axes.set(title="Label frequencies", xlabel="Labels, most frequent first", ylabel="Rows")
    if counts[0] > 50 * max(counts[-1], 1):
        axes.set(yscale="log", ylim=(0.7, None))
        # The default labels are mathematical text, which the style switches off.
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")


def _co_occurrence(axes: Axes, Y: Matrix, names: list[str]) -> None:
    together = (Y.T @ Y).toarray()
    shares = together / np.maximum(together.diagonal(), 1)[:, None]
    np.fill_diagonal(shares, np.nan)
    colours = matplotlib.colormaps["Blues"].with_extremes(bad="0.85")
    image = axes.imshow(shares, cmap=colours, vmin=0, vmax=1, interpolation="none")
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    axes.set_yticks(range(len(names)), names, size=7)
    axes.set_title(f"Co-occurrence of the {len(names)} most frequent")
    axes.figure.colorbar(image, shrink=0.8, label="P(column's label | row's label)")


def _spectrum(axes: Axes, sigma: Array, full_rank: int) -> None:
    marker = "o" if len(sigma) <= 60 else None
    axes.plot(np.arange(len(sigma)) + 1, sigma, color=ACCENT, marker=marker, markersize=3)
    which = "Index" if len(sigma) == full_rank else f"Index, of the first {len(sigma)}"
    axes.set(title="Spectrum of the label matrix", xlabel=which, ylabel="Singular value")
    axes.set_ylim(bottom=0)

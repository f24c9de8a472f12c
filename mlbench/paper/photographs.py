"""Figures 3 to 5: test photographs with their true tags and LRML's top five."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlbench._utils.arrays import Array, sample_rows
from mlbench._utils.errors import InputError
from mlbench.data.catalogue.download import is_fetched, local_path
from mlbench.data.catalogue.registry import registry
from mlbench.paper.data import IMAGES
from mlbench.paper.study import Artefact, NotRunError, Study, succeeded
from mlbench.preprocessing.images.pictures import BrokenImageError, Pictures, decode, read_listing
from mlbench.reports.figures.style import ACCENT, new_figure, our_style
from mlbench.reports.text import printable
from mlbench.runs.records.predictions import load_output

_SHOWN, _TAGS, _SIDE = 8, 5, 256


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
    figure = _draw(pictures, truth[rows], scores[rows], data.label_names)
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


def _draw(pictures: Sequence[Array], truth: Array, scores: Array, labels: Sequence[str]) -> Figure:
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

"""Which images a dataset has, and their tags."""

from pathlib import Path

from mlbench._utils.arrays import to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.readers.formats.lear import Annotations, Lear, is_dictionary
from mlbench.data.readers.paths import files_at, open_all
from mlbench.data.readers.recognition import recognise
from mlbench.data.readers.tables.delimited import clean_name, read_rows
from mlbench.data.readers.tables.tags import split_tags, tag_matrices
from mlbench.preprocessing.images.pictures import is_picture

_HEADINGS = {
    "image": {"image", "images", "path", "file", "filename", "image_path", "image_name", "photo"},
    "tags": {"tags", "tag", "labels", "label", "keywords"},
    "split": {"split", "set", "half"},
}
_HALVES = {"train": 0, "training": 0, "test": 1, "testing": 1}


def read_listing(path: Path, tag_separator: str | None = None) -> tuple[Annotations, list[str]]:
    """Read a LEAR dataset's lists, or a table of images and tags. Also give the reader's notes."""
    if path.is_file() and recognise(source := Source.of_file(path)) != "archive":
        return _read_table(source, tag_separator), source.notes
    sources = open_all(files_at(path))
    if not any(is_dictionary(each.name) for each in sources):
        raise InputError(f"{path}: give a LEAR dataset, or a CSV file of image paths and tags.")
    if tag_separator is not None:
        raise InputError(
            f"{path}: a LEAR dataset takes no {option('tag-separator')}. Leave it out."
        )
    return Lear(str(path), sources).annotations(), []


def _read_table(source: Source, tag_separator: str | None) -> Annotations:
    rows = [(line, list(map(clean_name, cells))) for line, cells in read_rows(source).all]
    line, first = rows[0]
    headings = [cell.lower().replace(" ", "_") for cell in first]
    columns = {
        role: at for role, names in _HEADINGS.items() for at, h in enumerate(headings) if h in names
    }
    has_header = bool(columns) and not any(map(is_picture, first))
    if not has_header and len(first) == 2 and is_picture(first[0]):
        columns = {"image": 0, "tags": 1}
    elif not has_header or not {"image", "tags"} <= columns.keys() or len(rows) < 2:
        raise InputError(
            f"{source}, line {line}: expected a header with the columns image and tags, and "
            "perhaps split, and then a row for each image."
        )
    rows = rows[has_header:]
    lines = [line for line, _ in rows]
    tags = split_tags(source, [cells[columns["tags"]] for _, cells in rows], lines, tag_separator)
    halves: list[list[tuple[str, list[str]]]] = [[], []]
    for (line, cells), own in zip(rows, tags, strict=True):
        half = cells[columns["split"]].lower() if "split" in columns else "train"
        if half not in _HALVES:
            raise InputError(f"{source}, line {line}: the split is '{half}'. Write train or test.")
        if not cells[columns["image"]]:
            raise InputError(f"{source}, line {line}: no image is named. Name one, or remove it.")
        halves[_HALVES[half]].append((cells[columns["image"]], own))
    halves = [half for half in halves if half]
    labels, names = tag_matrices(source, [[own for _, own in half] for half in halves])
    if not names:
        raise InputError(f"{source}: no image has a tag. Fill in the column of tags.")
    return Annotations(
        [[image for image, _ in half] for half in halves], list(map(to_dense, labels)), names
    )

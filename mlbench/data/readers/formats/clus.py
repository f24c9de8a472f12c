"""The labels of Clus's ARFF files, which are all in one attribute of the type `hierarchical`.

Its declaration lists a tree's paths, as in `a,a/b,a/b/c`, and a label's name is its whole path. Or
it lists a graph's edges, as in `root/a,root/b,a/c,b/c`, where `root` is no label. A row joins its
labels with `@`. A file that has no slash may part the steps with dots.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_DENSE_VALUES, MAX_LABELS, require_within
from mlbench._utils.wording import option
from mlbench.data.hierarchy import MAX_DEPTH, Hierarchy
from mlbench.data.readers.formats.arff import Arff
from mlbench.data.readers.links import Link, hierarchy_of
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import name_finder
from mlbench.notes.data import declaring

_ROOT = "root"
_MISSING = "?"


def hierarchical_attribute(file: Arff, reading: Reading) -> int | None:
    """Return the position of the hierarchical attribute that holds the labels, if one does."""
    if not file.hierarchies:
        return None
    find = name_finder(file.names)
    positions = {file.names.index(name) for name in file.hierarchies}
    if reading.labels is not None:
        positions &= {find(name) for name in reading.label_columns}
    positions -= {find(name) for name in reading.drop}
    if len(positions) > 1:
        example = option("labels", f"tags:{file.names[min(positions)]}", quote=True)
        raise InputError(
            f"{file.source}: it has {len(positions)} hierarchical attributes. Choose one, as in "
            f"{example}, and leave the others out with {option('drop')}."
        )
    return next(iter(positions), None)


def read_hierarchical_labels(
    files: Sequence[Arff], position: int, reading: Reading
) -> tuple[list[Matrix], list[str], Hierarchy | None]:
    """Return each file's rows × labels matrix, the labels' names and their hierarchy.

    The matrices have only the labels that the rows list, and not yet their ancestors.
    """
    attribute = files[0].names[position]
    cells = [file.tag_cells(position) for file in files]
    # Each path or edge, with the first place that has it.
    items: dict[str, str] = {}
    for file in files:
        declaration = file.hierarchies[attribute]
        for item in declaration.items:
            items.setdefault(item, declaration.place)

    in_rows = {cell for part in cells for cell in part}
    separator = "/" if any("/" in text for text in (*items, *in_rows)) else "."
    has_paths_in_rows = any(separator in cell for cell in in_rows)
    are_pairs = bool(items) and all(item.count(separator) == 1 for item in items)
    has_root = any(item.startswith(_ROOT + separator) for item in items)
    # Clus is told by a file of settings whether it is a graph, but the content shows that too.
    if are_pairs and (has_root or not has_paths_in_rows):
        columns, links = _read_edges(items, separator)
    else:
        columns, links = _read_paths(items or _paths_in_rows(files, cells), separator)
    require_within(files[0].source.label, "the number of labels", len(columns), MAX_LABELS)

    names = list(columns)
    hierarchy = hierarchy_of(names, links)
    matrices = [
        _label_matrix(file, part, columns, reading) for file, part in zip(files, cells, strict=True)
    ]
    return matrices, names, hierarchy


def _read_edges(edges: Mapping[str, str], separator: str) -> tuple[dict[str, int], list[Link]]:
    """Return each label's column, and the links, of edges that are written as parent/child."""
    columns: dict[str, int] = {}
    links = []
    ends = {edge: _steps(edge, place, separator) for edge, place in edges.items()}
    children = {child for _, child in ends.values()}
    has_root = any(parent == _ROOT for parent, _ in ends.values())
    for edge, place in edges.items():
        parent, child = ends[edge]
        # Without a root, nothing tells a top label from a misspelt one.
        if has_root and parent != _ROOT and parent not in children:
            raise InputError(
                f"{place}: the parent {parent[:40]!r} is unknown, since no edge leads to it. Mend "
                f"it, or add {_ROOT}{separator}{parent[:40]} for a top label."
            )
        if child == _ROOT:
            raise InputError(f"{place}: '{edge}' gives the root a parent, which is a cycle.")
        if parent != _ROOT:
            columns.setdefault(parent, len(columns))
        columns.setdefault(child, len(columns))
        if parent != _ROOT:
            links.append(Link(columns[child], columns[parent], place))
    return columns, links


def _read_paths(paths: Mapping[str, str], separator: str) -> tuple[dict[str, int], list[Link]]:
    """Return each label's column, and the links. A path declares the labels above it too."""
    columns: dict[str, int] = {}
    links = []
    for path, place in paths.items():
        steps = _steps(path, place, separator)
        require_within(place, "the depth of a label", len(steps), MAX_DEPTH)
        parent = None
        for depth in range(1, len(steps) + 1):
            name = separator.join(steps[:depth])
            if name not in columns:
                columns[name] = len(columns)
                if parent is not None:
                    links.append(Link(columns[name], parent, place))
            parent = columns[name]
    return columns, links


def _steps(item: str, place: str, separator: str) -> list[str]:
    steps = item.split(separator)
    if not all(steps):
        raise InputError(
            f"{place}: {item[:40]!r} lacks a name beside {separator!r}. Write it as a{separator}b."
        )
    return steps


def _paths_in_rows(files: Sequence[Arff], cells: Sequence[Sequence[str]]) -> dict[str, str]:
    """Gather the paths of files that declare none, sorted so that the rows' order cannot show."""
    paths: dict[str, str] = {}
    for file, part in zip(files, cells, strict=True):
        for row, cell in enumerate(part):
            for path in cell.split("@"):
                if path not in paths and path not in ("", _MISSING):
                    paths[path] = file.place(row)
    return dict(sorted(paths.items()))


def _label_matrix(
    file: Arff, cells: Sequence[str], columns: Mapping[str, int], reading: Reading
) -> Matrix:
    """Return 1 for the labels that each row lists, and NaN throughout a row that is unknown."""
    gap_meaning = reading.label_meanings.get(_MISSING, "unknown" if reading.keep_unknown else None)
    n_unknown = cells.count(_MISSING) * len(columns) if gap_meaning == "unknown" else 0
    require_within(file.source.label, "the number of unknown labels", n_unknown, MAX_DENSE_VALUES)

    indices: list[int] = []
    values: list[float] = []
    row_ends = [0]
    for row, cell in enumerate(cells):
        if cell != _MISSING:
            listed = _listed_columns(file, row, cell, columns)
            indices += listed
            values += [1.0] * len(listed)
        elif gap_meaning == "unknown":
            indices += range(len(columns))
            values += [np.nan] * len(columns)
        elif gap_meaning != "no":
            raise InputError(
                f"{file.place(row)}: the labels are missing (?). If the row has none, give "
                f"{declaring(_MISSING, 'no')}. If they are unknown, give "
                f"{option('keep-unknown', True)}."
            )
        row_ends.append(len(indices))
    return sparse.csr_matrix((values, indices, row_ends), (len(cells), len(columns)))


def _listed_columns(file: Arff, row: int, cell: str, columns: Mapping[str, int]) -> list[int]:
    listed = set()
    for name in cell.split("@"):
        if name in columns:
            listed.add(columns[name])
        elif name not in ("", _ROOT):
            raise InputError(
                f"{file.place(row)}: the label {name[:40]!r} is not in the hierarchy that the "
                "header declares. Add it there, or mend it."
            )
    return sorted(listed)

"""A sparse matrix as text, as pyxclib writes it, and the names of its pairs of files.

The first line is `rows columns`. Each later one is a row of `index:value` pairs, whose indices
count from 0. An empty line is a row of zeros.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.text import with_line_feeds
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.files.streams import TextStream, in_parts

_HEADER = re.compile(r"\s*([0-9]{1,18}) +([0-9]{1,18})\s*")
_FIRST_PAIR = re.compile(r"\s*[0-9]+:[^\s:,;]+(\s+[0-9]+(:|$)|\s*$)")
# trn_X_Xf.txt has the features of the training rows, and trn_X_Y.txt has their labels.
_FILE_NAME = re.compile(r"(?P<half>trn|val|tst)_X_(?P<kind>Xf|Y)\.(txt|npz)")
_HALVES = {"trn": "train", "val": "valid", "tst": "test"}
_KINDS = {"Xf": "X", "Y": "Y"}


def is_sparse_text(source: Source) -> bool:
    """Return whether the file starts with two counts, and goes on with pairs or empty rows."""
    first, _, rest = with_line_feeds(source.head_text).partition("\n")
    header = _HEADER.fullmatch(first)
    if header is None:
        return False
    if rest.strip():
        return _FIRST_PAIR.match(rest.lstrip().partition("\n")[0]) is not None
    return rest.count("\n") == int(header[1])


def read_sparse_text(source: Source) -> Matrix:
    """Read the whole matrix as CSR, in the shape that its header gives."""
    require_shape(f"{source}, line 1", *_declared_shape(source), 0)
    return sparse.vstack(list(_parts(source)), format="csr")


def read_sparse_text_parts(source: Source, n_features: int) -> Iterator[Matrix]:
    """Yield some rows at a time, for a model that has so many features."""
    _, width = _declared_shape(source)
    if width != n_features:
        raise InputError(
            f"{source}, line 1: it has {width} columns, but the model has {n_features} features. "
            "Give rows with the features that it was trained on."
        )
    return _parts(source)


def _declared_shape(source: Source) -> tuple[int, int]:
    header = _HEADER.fullmatch(with_line_feeds(source.head_text).partition("\n")[0])
    assert header is not None
    return int(header[1]), int(header[2])


def _parts(source: Source) -> Iterator[Matrix]:
    from mlbench.data.readers.formats.libsvm import parse_pairs  # scikit-learn is slow to import

    n_rows, width = _declared_shape(source)
    if not n_rows or not width:
        raise InputError(f"{source}, line 1: it has no rows, or no columns. Is the file complete?")
    next_line = 2
    for rows in in_parts(_rows(source, TextStream(source), n_rows), len):
        part = parse_pairs(source, rows, range(next_line, next_line + len(rows)), width)
        part.resize(len(rows), width)
        next_line += len(rows)
        yield part


def _rows(source: Source, lines: Iterable[str], n_rows: int) -> Iterator[str]:
    """Yield the lines below the header, and refuse more or fewer than it counts."""
    n_found, line = 0, ""
    for n_found, (_, line) in enumerate(pairwise(lines), start=1):
        if n_found <= n_rows:
            yield line
        elif line.strip():
            raise InputError(
                f"{source}, line {n_found + 1}: the header says {n_rows} rows, but there are more. "
                "Mend the header, in which an empty line counts as a row."
            )
    if not line:  # what follows the last line feed is no line
        n_found -= 1
    if n_found < n_rows:
        raise InputError(
            f"{source}, line 1: the header says {n_rows} rows, but there are {n_found}. Is the "
            "file complete? A row with no values needs an empty line."
        )


# The pairs of files


def role_in_pair(name: str) -> tuple[str, str] | None:
    """Return whether a file of this name is "X" or "Y", and its half: train, valid or test."""
    found = _FILE_NAME.fullmatch(plain_name(name))
    return (_KINDS[found["kind"]], _HALVES[found["half"]]) if found else None


def paired_names(names: Collection[str]) -> list[str]:
    """Order the files as X and Y of each half, or return none unless each has one partner."""
    named = [name for name in names if role_in_pair(name)]
    ordered = []
    for half in _HALVES.values():
        for kind in "XY":
            ordered += [name for name in named if role_in_pair(name) == (kind, half)]
    roles = [role_in_pair(name) for name in ordered]
    halves = dict.fromkeys(role[1] for role in roles if role)
    return ordered if roles == [(kind, half) for half in halves for kind in "XY"] else []


def with_partner(path: Path) -> list[Path]:
    """Return the X and the Y that this file is one of, or else just the file."""
    if role_in_pair(path.name) is None:
        return [path]
    pair = [path.with_name(re.sub("_X_(Xf|Y)", f"_X_{kind}", path.name)) for kind in _KINDS]
    return pair if all(file.is_file() for file in pair) else [path]


def lacks_partner(source: Source) -> InputError:
    """Describe a matrix that was given alone for a dataset."""
    return InputError(
        f"{source}: this is one sparse matrix, and a dataset needs features and labels. Put the "
        "two in one folder, as trn_X_Xf.txt and trn_X_Y.txt, and give that folder."
    )

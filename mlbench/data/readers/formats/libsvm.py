"""LIBSVM's multi-label format, and the extreme-classification one, which adds a header."""

import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from mlbench._utils.arrays import Matrix, sparse_labels
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench.data.dataset import Dataset
from mlbench.data.readers.assembly import assemble
from mlbench.data.readers.tables.streams import TextStream, in_parts, read_text
from mlbench.data.readers.tables.tags import tag_matrices

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})\s*")
# The first branch is the usual case of the second, and much quicker.
_LABELS = re.compile(r"(?:[0-9]++,)*+[0-9]++(?= [0-9])|\s*(?:[^\s:,]++\s*,\s*)*+[^\s:,]++(?!:),?")
# Writers give a row with no labels and no features as one space, or as an empty line. These tell
# a row in the usual way, and then in the others that may fit a header's count.
_READINGS: tuple[Callable[[str], object], ...] = (
    lambda text: text.strip() or text == " ",
    str.strip,
    lambda text: True,
)

# A line's number and its text.
_Line = tuple[int, str]


@dataclass(frozen=True)
class _File:
    """A parsed file. `shape` is the header's rows, features and labels, if there is one."""

    source: Source
    shape: tuple[int, ...] | None
    X: Matrix
    labels: list[tuple[str, ...]]
    line_numbers: list[int]


def read_libsvm(sources: Sequence[Source]) -> Dataset:
    """Read one file, or a pair, which gets one index base, one width and one list of labels."""
    files = list(map(_read_file, sources))
    train, last = files[0], files[-1]
    if (train.shape or ())[1:] != (last.shape or ())[1:]:
        raise InputError(
            f"{last.source}, line 1: its numbers of features and labels differ from those of "
            f"{train.source.name}. Give both files a header with the same."
        )
    if train.shape:
        first, width = 0, train.shape[1]
        all_labels, names = [_numbered_labels(file, train.shape[2]) for file in files], None
    else:
        first = int(all(file.X.indices.all() for file in files))
        width = max(file.X.shape[1] for file in files) - first
        require_shape(train.source.label, 0, width, 0)
        all_labels, names = tag_matrices(train.source, [file.labels for file in files])
        _refuse_other_targets(files, names)
    matrices = [
        sparse.csr_matrix((X.data, X.indices - first, X.indptr), shape=(X.shape[0], width))
        for X in (file.X for file in files)
    ]
    # Named by their index, so that a saved model knows where a new file starts counting.
    features = [f"#{index}" for index in range(first, first + width)]
    return assemble(
        sources, list(zip(matrices, all_labels, strict=True)), names, features, is_table=False
    )


def read_libsvm_features(source: Source) -> Iterator[tuple[Matrix, bool]]:
    """Yield some rows' features at a time, indexed as written, and whether there is a header."""
    shape, rows = _shape_and_rows(source, TextStream(source))
    for part in in_parts(rows, lambda row: len(row[1])):
        yield _of_rows(source, shape, part).X, shape is not None


def _read_file(source: Source) -> _File:
    opening = source.head_text.splitlines()[:1]
    if opening and (claimed := _HEADER.fullmatch(opening[0])):
        require_shape(f"{source}, line 1", *map(int, claimed.groups()))
    shape, rows = _shape_and_rows(source, read_text(source).split("\n"), whole=True)
    return _of_rows(source, shape, list(rows))


def _shape_and_rows(
    source: Source, lines: Iterable[str], whole: bool = False
) -> tuple[tuple[int, ...] | None, Iterator[_Line]]:
    """Return any header's shape, and the rows. The lines are passed over several times."""

    def rows_after(line: int, is_row: Callable[[str], object] = _READINGS[0]) -> Iterator[_Line]:
        # What follows the last line feed is a line only if it is not empty.
        ended = (text for text, later in pairwise(chain(lines, ["\n"])) if text or later != "\n")
        numbered = islice(enumerate(ended, 1), line, None)
        found = ((at, text.partition("#")[0]) for at, text in numbered if text[:1] != "#")
        return (row for row in found if is_row(row[1]))

    start, opening = 0, list(islice(rows_after(0), 2))
    if len(opening) > 1 and _is_title(opening[0][1], rows_after(opening[0][0])):
        start = opening.pop(0)[0]
        source.note(f"line {start} was taken for a title.")
    shape, is_row = None, _READINGS[0]
    if opening and (header := _HEADER.fullmatch(opening[0][1])):
        shape, start = tuple(map(int, header.groups())), opening[0][0]
        require_shape(f"{source}, line {start}", shape[0] if whole else 0, *shape[1:])
        counts = []
        for is_row in _READINGS:
            counts.append(sum(1 for _ in rows_after(start, is_row)))
            if counts[-1] == shape[0]:
                break
        else:
            raise InputError(
                f"{source}, line {start}: the header says {shape[0]} rows, but there are "
                f"{counts[0]}. Is the file complete?"
            )
    if next(rows_after(start, is_row), None) is None:
        raise InputError(f"{source}: it has no rows. Is the file complete?")
    return shape, rows_after(start, is_row)


def _of_rows(source: Source, shape: tuple[int, ...] | None, rows: Sequence[_Line]) -> _File:
    labels, features = [], []
    for line, text in rows:
        found = _LABELS.match(text)
        # Shared strings and tuples keep millions of labels small, and out of the collector's way.
        labels.append(tuple(map(sys.intern, found[0].replace(",", " ").split())) if found else ())
        if len(set(labels[-1])) < len(labels[-1]):
            raise InputError(
                f"{source}, line {line}: a label is repeated. A row starts with the labels that "
                "it has, such as 2,5, and not with a 0 or 1 for each."
            )
        features.append(text[found.end() if found else 0 :])
    line_numbers = [line for line, _ in rows]
    X = _parse_features(source, features, line_numbers, shape[1] if shape else 2**31)
    return _File(source, shape, X, labels, line_numbers)


def _is_title(first: str, others: Iterable[_Line]) -> bool:
    """Return whether the first row has no features, and a word that no other row has."""
    words = re.findall(r"[^\W\d]+", first) if not re.search(r"\d:", first) else []
    return any(all(word not in text for _, text in others) for word in words[:1])


def _parse_features(source: Source, rows: list[str], lines: list[int], width: int) -> Matrix:
    # scikit-learn needs rising indices. Most files have them, and sorting is slow.
    for ordered in (rows, map(_sorted_pairs, rows)):
        with suppress(ValueError, OverflowError):
            # Labels may be words, which scikit-learn refuses, so it is given a 0 for them.
            stream = io.BytesIO(("0 " + "\n0 ".join(ordered)).encode())
            X = load_svmlight_file(stream, zero_based=True)[0]
            if X.indices.max(initial=-1) < width and not np.isinf(X.data).any():
                return X
    for line, row in zip(lines, rows, strict=True):
        if cause := _diagnose(row, width):
            raise InputError(f"{source}, line {line}: {cause}")
    raise InputError(f"{source}: it has a character that is not ASCII among its features.")


def _sorted_pairs(row: str) -> str:
    return " ".join(sorted(row.split(), key=lambda pair: int(pair.partition(":")[0])))


def _diagnose(row: str, width: int) -> str | None:
    seen = set()
    for pair in row.split():
        try:
            index, value = int(pair.partition(":")[0]), float(pair.partition(":")[2])
        except ValueError:
            return f"{pair[:40]!r} is not an index and a value, as in 3:0.5. Is the file complete?"
        if index < 0:
            return f"the index {index} is negative. Count the features from 0 or from 1."
        if index in seen:
            return f"the index {index} appears twice. Remove one of them."
        if index >= width:
            return f"the index {index} is past the last feature, which is {width - 1}."
        if math.isinf(value):
            return f"the value of feature {index} is infinite. Give a number, or nan if missing."
        seen.add(index)
    return None


def _numbered_labels(file: _File, count: int) -> Matrix:
    try:
        return sparse_labels(file.labels, count, {str(at): at for at in range(count)})
    except KeyError as error:
        row = next(at for at, labels in enumerate(file.labels) if error.args[0] in labels)
        raise InputError(
            f"{file.source}, line {file.line_numbers[row]}: the label {error} is not one of the "
            f"header's {count}, which count from 0."
        ) from None


def _refuse_other_targets(files: Sequence[_File], names: Sequence[str]) -> None:
    wrong = {name for name in names if re.fullmatch(r"[+-]?\d*\.\d*[1-9]\d*", name)}
    for file in files if wrong else ():
        for line, labels in zip(file.line_numbers, file.labels, strict=True):
            if found := wrong.intersection(labels):
                raise InputError(
                    f"{file.source}, line {line}: the target {min(found)} is not a label. A row "
                    "starts with the labels that it has, such as 2,5."
                )
    if all(len(labels) == 1 for file in files for labels in file.labels):
        files[0].source.note("every row has exactly one label, as in multi-class data.")

"""LIBSVM's multi-label format, and the extreme-classification one, which adds a header."""

import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.memory import require_room
from mlbench.data.contents import Contents, assemble
from mlbench.data.files.sources import Source
from mlbench.data.files.streams import TextStream, in_parts
from mlbench.data.readers.tables.tags import tag_matrices
from mlbench.notes.data import libsvm_title, one_label_a_row

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})\s*")
# The first branch is the usual case of the second, and much quicker.
_LABELS = re.compile(r"(?:[0-9]++,)*+[0-9]++(?= [0-9])|\s*(?:[^\s:,]++\s*,\s*)*+[^\s:,]++(?!:),?")
# Writers give a row with no labels and no features as one space, or as an empty line. The first
# of these tells a row in the usual way. The others are tried if a header counts other rows.
_ROW_TESTS: tuple[Callable[[str], object], ...] = (
    lambda text: text.strip() or text == " ",
    str.strip,
    lambda text: True,
)
_LABEL_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")
# A value and its index take 12 bytes, and loading holds three copies of them at once.
_BYTES_FOR_A_VALUE = 36

# A line's number and its text.
_Line = tuple[int, str]


class _Header(NamedTuple):
    """The first line of a file in the extreme-classification format."""

    rows: int
    features: int
    labels: int


@dataclass(frozen=True)
class _File:
    """A parsed file, or some of its rows.

    X has its features at the indices that are written, counting from 0. Below a header the labels
    are numbers, which go in Y. Without one they are words, and each row's go in `labels`.
    """

    source: Source
    header: _Header | None
    X: Matrix
    Y: Matrix | None = None
    labels: Sequence[tuple[str, ...]] = ()
    line_numbers: Sequence[int] = ()


def read_libsvm(sources: Sequence[Source]) -> Contents:
    """Read one file, or a pair, which gets one index base, one width and one list of labels."""
    files = [_read_file(source) for source in sources]
    train = files[0]
    for file in files[1:]:
        if _declared_widths(file) != _declared_widths(train):
            raise InputError(
                f"{file.source}, line 1: its numbers of features and labels differ from those of "
                f"{train.source.name}. Give both files a header with the same."
            )

    if train.header:
        first_index, width = 0, train.header.features
        all_labels = [file.Y for file in files]
        label_names = None
    else:
        first_index = 0 if any(0 in file.X.indices for file in files) else 1
        width = max(file.X.shape[1] for file in files) - first_index
        require_shape(train.source.label, 0, width, 0)
        all_labels, label_names = tag_matrices(train.source, [file.labels for file in files])
        _refuse_regression_targets(files, label_names)
        if all(len(labels) == 1 for file in files for labels in file.labels):
            train.source.notes.append(one_label_a_row(train.source.file_name))

    halves = []
    for file, Y in zip(files, all_labels, strict=True):
        file.X.indices -= first_index
        stored = file.X.data, file.X.indices, file.X.indptr
        halves.append((sparse.csr_matrix(stored, shape=(file.X.shape[0], width)), Y))
    # Named by their index, so that a saved model knows where a new file starts counting.
    feature_names = [f"#{index}" for index in range(first_index, first_index + width)]
    return assemble(sources, halves, label_names, feature_names, is_table=False)


def read_libsvm_features(source: Source) -> Iterator[tuple[Matrix, bool]]:
    """Yield some rows' features at a time, indexed as written, and whether there is a header."""
    header, rows = _header_and_rows(source, is_held_whole=False)
    for part in in_parts(rows, lambda row: len(row[1])):
        yield _of_rows(source, header, part).X, header is not None


def _declared_widths(file: _File) -> tuple[int, int] | None:
    return None if file.header is None else (file.header.features, file.header.labels)


def _read_file(source: Source) -> _File:
    # A file that says it is too large is refused before it is read.
    claimed = _parse_header("".join(source.head_text.splitlines()[:1]))
    if claimed:
        require_shape(f"{source}, line 1", *claimed)
    header, rows = _header_and_rows(source, is_held_whole=True)
    # Only a part of the text is held at a time, since published files have several gigabytes.
    features, numbered, labels = [], [], []
    line_numbers: list[int] = []
    n_rows = n_values = 0
    for some_rows in in_parts(rows, lambda row: len(row[1])):
        part = _of_rows(source, header, some_rows)
        features.append(part.X)
        if header:
            numbered.append(_numbered_labels(part, header.labels))
        else:
            # Shared strings keep millions of labels small.
            labels += [tuple(map(sys.intern, row_labels)) for row_labels in part.labels]
            line_numbers += part.line_numbers
        n_rows, n_values = n_rows + len(some_rows), n_values + part.X.nnz
        require_shape(source.label, n_rows, 0, 0)
        require_room(f"{source}: reading it", _BYTES_FOR_A_VALUE * n_values)

    width = max(X.shape[1] for X in features)
    for X in features:
        X.resize(X.shape[0], width)
    Y = sparse.vstack(numbered, "csr") if header else None
    return _File(source, header, sparse.vstack(features, "csr"), Y, labels, line_numbers)


def _parse_header(text: str) -> _Header | None:
    found = _HEADER.fullmatch(text)
    return _Header(*map(int, found.groups())) if found else None


def _header_and_rows(source: Source, is_held_whole: bool) -> tuple[_Header | None, Iterator[_Line]]:
    """Return any header, and the rows. The lines are passed over several times."""
    lines, last_skipped = TextStream(source), 0
    opening = list(islice(_rows_after(lines, 0), 2))
    if len(opening) == 2:
        first_line, first_text = opening[0]
        if _is_title(first_text, _rows_after(lines, first_line)):
            source.notes.append(libsvm_title(source.file_name, first_line))
            last_skipped, _ = opening.pop(0)

    header = _parse_header(opening[0][1]) if opening else None
    is_row = _ROW_TESTS[0]
    if header:
        last_skipped = opening[0][0]
        where = f"{source}, line {last_skipped}"
        require_shape(where, header.rows if is_held_whole else 0, header.features, header.labels)
        is_row = _test_that_finds(header.rows, lines, last_skipped, where)
    if next(_rows_after(lines, last_skipped, is_row), None) is None:
        raise InputError(f"{source}: it has no rows. Is the file complete?")
    return header, _rows_after(lines, last_skipped, is_row)


def _rows_after(
    lines: Iterable[str], last_skipped: int, is_row: Callable[[str], object] = _ROW_TESTS[0]
) -> Iterator[_Line]:
    """Yield the rows after the line of this number, without their comments."""
    # An empty line waits for the next, since what follows the last line feed is no line.
    empty_row = None
    for number, line in islice(enumerate(lines, start=1), last_skipped, None):
        if empty_row:
            yield empty_row
            empty_row = None
        text = line.partition("#")[0]
        if line.startswith("#") or not is_row(text):
            continue
        if line:
            yield number, text
        else:
            empty_row = number, text


def _test_that_finds(
    n_rows: int, lines: Iterable[str], header_line: int, where: str
) -> Callable[[str], object]:
    """Return the first of `_ROW_TESTS` by which the file has as many rows as its header says."""
    counts = []
    for is_row in _ROW_TESTS:
        counts.append(sum(1 for _ in _rows_after(lines, header_line, is_row)))
        if counts[-1] == n_rows:
            return is_row
    raise InputError(
        f"{where}: the header says {n_rows} rows, but there are {counts[0]}. Is the file complete?"
    )


def _of_rows(source: Source, header: _Header | None, rows: Sequence[_Line]) -> _File:
    labels, features = [], []
    for line, text in rows:
        found = _LABELS.match(text)
        label_text = found[0] if found else ""
        row_labels = tuple(label_text.replace(",", " ").split())
        if len(set(row_labels)) < len(row_labels):
            raise InputError(
                f"{source}, line {line}: a label is repeated. A row starts with the labels that "
                "it has, such as 2,5, and not with a 0 or 1 for each."
            )
        labels.append(row_labels)
        features.append(text[len(label_text) :])
    line_numbers = [line for line, _ in rows]
    X = parse_pairs(source, features, line_numbers, header.features if header else 2**31)
    return _File(source, header, X, None, labels, line_numbers)


def _is_title(first: str, others: Iterable[_Line]) -> bool:
    """Return whether the first row has no features, and a word that no other row has."""
    word = re.search(r"[^\W\d]+", first)
    if word is None or re.search(r"\d:", first):
        return False
    return all(word[0] not in text for _, text in others)


def parse_pairs(source: Source, rows: list[str], lines: Sequence[int], width: int) -> Matrix:
    """Parse rows of `index:value` pairs, whose indices are below the width, into CSR."""
    # scikit-learn needs rising indices. Most files have them, and sorting is slow.
    for ordered in (rows, map(_sorted_pairs, rows)):
        with suppress(ValueError, OverflowError):
            # Labels may be words, which scikit-learn refuses, so it is given a 0 for them.
            stream = io.BytesIO(("0 " + "\n0 ".join(ordered)).encode())
            X = load_svmlight_file(stream, zero_based=True)[0]
            if X.indices.max(initial=-1) < width and not np.isinf(X.data).any():
                # SciPy narrows the indices to 32 bits, which scikit-learn leaves at 64.
                return sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)
    for line, row in zip(lines, rows, strict=True):
        cause = _diagnose(row, width)
        if cause:
            raise InputError(f"{source}, line {line}: {cause}")
    raise InputError(f"{source}: it has a character that is not ASCII among its features.")


def _sorted_pairs(row: str) -> str:
    return " ".join(sorted(row.split(), key=lambda pair: int(pair.partition(":")[0])))


def _diagnose(row: str, width: int) -> str | None:
    """Say what is wrong with a row's features, since scikit-learn's errors name no line."""
    seen = set()
    for pair in row.split():
        index_text, _, value_text = pair.partition(":")
        try:
            index, value = int(index_text), float(value_text)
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
    """Read labels that are numbers below the header's count."""
    written = list(chain.from_iterable(file.labels))
    if all(map(_LABEL_NUMBER.fullmatch, written)):
        positions = np.fromiter(map(int, written), int, len(written))
        if positions.max(initial=-1) < count:
            ends = np.cumsum([0, *map(len, file.labels)])
            marks = np.ones(len(written), bool), positions, ends
            return sparse.csr_matrix(marks, (len(file.labels), count))
    wrong = next(
        text for text in written if not _LABEL_NUMBER.fullmatch(text) or int(text) >= count
    )
    row = next(at for at, labels in enumerate(file.labels) if wrong in labels)
    raise InputError(
        f"{file.source}, line {file.line_numbers[row]}: the label {wrong[:40]!r} is not one of the "
        f"header's {count}, which count from 0."
    )


def _refuse_regression_targets(files: Sequence[_File], label_names: Sequence[str]) -> None:
    fractions = {name for name in label_names if re.fullmatch(r"[+-]?\d*\.\d*[1-9]\d*", name)}
    if not fractions:
        return
    for file in files:
        for line, labels in zip(file.line_numbers, file.labels, strict=True):
            found = fractions.intersection(labels)
            if found:
                raise InputError(
                    f"{file.source}, line {line}: the target {min(found)} is not a label. A row "
                    "starts with the labels that it has, such as 2,5."
                )

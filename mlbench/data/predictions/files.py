"""Reading true labels, scores or predictions from a file in any format."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import has_many_labels
from mlbench._utils.wording import option
from mlbench.data.files.archives import walk
from mlbench.data.files.npz import read_array
from mlbench.data.files.sources import Source
from mlbench.data.predictions import matrix as matrices
from mlbench.data.predictions.columns import Expected
from mlbench.data.predictions.matrix import LabelMatrix
from mlbench.data.predictions.score_pairs import of_pairs, pairs_in
from mlbench.data.predictions.tables import Wanted, output_in, predicted_tags, truth_in
from mlbench.data.readers.file_names import is_xml
from mlbench.data.readers.formats.arff import Arff, read_arff
from mlbench.data.readers.formats.clus import hierarchical_attribute
from mlbench.data.readers.formats.fasttext import texts_and_labels
from mlbench.data.readers.formats.lone_arrays import array_in_npz, named_array
from mlbench.data.readers.formats.matlab import read_matlab
from mlbench.data.readers.formats.mulan import declared_labels, nested_labels
from mlbench.data.readers.formats.named_arrays import is_named, role_of
from mlbench.data.readers.formats.sparse_text import is_sparse_text, read_sparse_text
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import (
    are_separate,
    files_at,
    parts_at,
    read_paths,
    with_declared_classes,
)
from mlbench.data.readers.recognition import is_table, read_table, recognise
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.readers.tables.pairing import ROW_HEADING, Key
from mlbench.data.readers.tables.table import Table, table_of_file
from mlbench.data.readers.tables.tags import TagColumn
from mlbench.data.readers.tables.values import is_number

# What each matrix may be called in a file of several.
_TRUTH_NAMES = ("truth", "ytest", "ytrue", "y", "labels")
_SCORE_NAMES = ("scores", "yscore", "probabilities", "outputs")
_PREDICTION_NAMES = ("predictions", "ypred", "prelabels")
_SAMPLE_LINES = 60
# Of an ARFF file's features, so many are enough to show which row is which.
_ARFF_FEATURES_KEPT = 12
# fastText's `predict-prob` writes `__label__a 0.9 __label__b 0.1`.
_LABEL_AND_NUMBER = re.compile(r"__label__(\S+) +(?=[-+.\d])")
# JSON whose rows are lists: all in one list, or one on each line.
_LIST_OF_LISTS = re.compile(r"\s*\[\s*\[")
_LINES_OF_LISTS = re.compile(r"\s*\[.*\]\s*\n\[")
# JSON's `"scores": {"refund": 0.9`.
_RECORD_OF_NUMBERS = re.compile(r'"([^"\\]{1,100})"\s*:\s*\{\s*"[^"]{0,1000}"\s*:\s*-?\d')


def sources_at(path: Path) -> list[Source]:
    """Return the parts of whatever is at a path, or none if it is only readable as a dataset."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    if path.is_file() and recognise(source := Source.of_file(path)) != "archive":
        return [with_declared_classes(source, path)]
    parts = parts_at(path)
    return [] if are_separate(parts) else parts


def read_truth(path: Path, test: Path | None, reading: Reading) -> LabelMatrix | None:
    """Return the labels of the test rows, or of all the rows if there is no split.

    Return None for a dataset in a format that has no columns to pass over, such as LIBSVM, and
    for Clus's ARFF.
    """
    sources = sources_at(path)
    if test is not None:
        sources = [*sources, *sources_at(test)] if sources else []
    if not sources:
        return None
    lone = _lone_array(sources[0], _TRUTH_NAMES) if len(sources) == 1 else None
    if lone is not None:
        return matrices.of_numbers(lone, reading, is_truth=True)
    if all(recognise(source) == "arff" for source in sources):
        return _truth_in_arff(sources, files_at(path), reading)
    if not all(map(is_table, sources)):
        return None
    tables = [read_table(source, reading) for source in sources]
    # No label is a 2, but a row of just 0 and 1 may well be labels.
    if _starts_with_count(tables[-1], reading) and len(tables[-1].names) > 2:
        tables = [read_table(source, reading.changed(header=True)) for source in sources]
    return truth_in(tables, reading)


def read_output(path: Path, reading: Reading, wanted: Wanted) -> LabelMatrix:
    """Read another tool's scores or predictions. Of a dataset's parts, the last is meant."""
    sources = sources_at(path)
    output = _output_in(sources[-1], path, reading, wanted) if sources else None
    if output is None and wanted.are_scores:
        raise InputError(
            f"{path}: it is a dataset, whose labels are no scores. Give it as "
            f"{option('predictions')}."
        )
    if output is None:
        output = _labels_of_dataset(path, reading)
    return output.as_scores() if wanted.are_scores else output.as_predictions()


def _output_in(source: Source, path: Path, reading: Reading, wanted: Wanted) -> LabelMatrix | None:
    lone = _lone_array(source, _SCORE_NAMES if wanted.are_scores else _PREDICTION_NAMES)
    if lone is not None:
        return lone if wanted.are_scores else matrices.of_numbers(lone, reading, is_truth=False)
    kind = recognise(source)
    if kind == "arff":
        file = read_arff(source)
        declared, _ = declared_labels(file, _xml_among(files_at(path)), reading)
        table = _table_of_arff(file, declared, reading)
        # Its declared labels may be a copy of the truth's, so they only serve if nothing else does.
        by_place = reading.labels if reading.labels or not declared else f"last:{len(declared)}"
        return output_in(table, reading.changed(labels=by_place), wanted)
    if kind in ("json", "csv") and (table_of_lists := _table_of_lists(source, reading)):
        return output_in(table_of_lists, reading, wanted)
    has_objects = kind == "json" and "{" in source.head_text
    if kind in ("csv", "fasttext", "libsvm", "json") and not (has_objects or reading.header):
        in_lines = _row_on_each_line(source, kind, reading, wanted)
        if in_lines is not None:
            return in_lines
    if not is_table(source):
        return None
    return output_in(_table_of_output(source, reading, wanted.expected), reading, wanted)


def _table_of_output(source: Source, reading: Reading, expected: Expected) -> Table:
    """Read a table. The truth's number of rows shows whether a first row of 0, 1… is a header."""
    own_reading = _as_it_applies(source, reading, expected)
    table = read_table(source, own_reading)
    if not _starts_with_count(table, reading):
        return table
    if len(table) == expected.shape[0] + 1:
        return read_table(source, own_reading.changed(header=True))
    if expected.may_start_with_header:
        raise InputError(
            f"{source}: it starts with the row 0,1, as the truth does. If that numbers the "
            f"columns, as pandas does, give {option('header', True)}; if it is data, give "
            f"{option('header', False)}."
        )
    return table


def _starts_with_count(table: Table, reading: Reading) -> bool:
    """Tell a first row that was taken for data, though pandas would head an array's columns so."""
    if table.has_header or reading.header is not None or len(table.names) < 2:
        return False
    cells = ["" if pd.isna(cell) else str(cell) for cell in table.frame.iloc[0]]
    count = list(map(str, range(len(cells))))
    return cells in (count, ["", *count[:-1]])  # the blank stands above an index


def _table_of_lists(source: Source, reading: Reading) -> Table | None:
    """Make one column of JSON's rows, if they are lists of tags, of scores or of pairs."""
    try:
        if _LINES_OF_LISTS.match(source.head_text):
            rows = [json.loads(line) for line in source.text().split("\n") if line.strip()]
        elif _LIST_OF_LISTS.match(source.head_text):
            rows = json.loads(source.text())
        else:
            return None
    except (ValueError, RecursionError):
        return None  # the reader of JSON names the place
    frame = pd.DataFrame({"lists": pd.Series(rows, dtype=object)})
    return table_of_file(source, frame, reading, range(1, len(rows) + 1))


def _as_it_applies(source: Source, reading: Reading, expected: Expected) -> Reading:
    """Keep only the options that help to find this file's header. It may lack any column."""
    plain = Reading(header=reading.header, decimal=reading.decimal, sheet=reading.sheet)
    # Any of these names shows that a row is the header, even if the labels are numbers.
    others = (*reading.drop, *expected.headings, reading.id or ROW_HEADING, ROW_HEADING)
    if recognise(source) == "workbook":
        return plain.changed(drop=others, labels=reading.tag_column and reading.labels)
    if recognise(source) == "json" and has_many_labels(*expected.shape):
        # A record that is dropped stays whole, and does not become a column for each label.
        return plain.changed(
            drop=tuple(dict.fromkeys(_RECORD_OF_NUMBERS.findall(source.head_text)))
        )
    if recognise(source) != "csv":
        return plain
    start = bare(" ".join(source.head_text.split("\n", 5)[:5]))
    has_tags = reading.tag_column is not None and bare(reading.tag_column) in start
    texts = tuple(name for name in reading.text if bare(name) in start)
    return plain.changed(text=texts, labels=reading.labels if has_tags else None, drop=others)


def _lone_array(source: Source, names: Sequence[str]) -> LabelMatrix | None:
    """Read a file that is one matrix, or has several of which one has one of these names."""
    kind = recognise(source)
    if is_sparse_text(source):
        return matrices.of_array(source, read_sparse_text(source))
    if kind == "npy":
        return matrices.of_array(source, read_array(source, "it", source.read()))
    if kind == "npz":
        # A sparse matrix is stored in parts, one of which stands for it here.
        members = [re.sub(r"(_indptr)?\.npy$", "", member.name) for member in walk(source)]
        if not _is_dataset(members, names):
            return matrices.of_array(source, array_in_npz(source, names))
    if kind == "matlab":
        variables = read_matlab(source, also=names)
        if not _is_dataset(list(variables), names):
            values = named_array(source, variables, names)
            if values is None:
                raise InputError(f"{source}: it needs a variable named {names[0]}. Save it so.")
            found = matrices.of_array(source, values)
            return replace(found, may_be_turned=True)  # MATLAB's tools often have labels × rows
    return None


def _is_dataset(variables: Sequence[str], wanted: Sequence[str]) -> bool:
    """Tell features among a file's matrices, unless it has scores or predictions beside them."""
    if wanted != _TRUTH_NAMES and any(is_named(name, wanted) for name in variables):
        return False
    # SciPy calls a sparse matrix's values `data`.
    features = [name for name in variables if name != "data" or "indptr" not in variables]
    return any((role_of(name) or "  ")[0] == "X" for name in features)


def _labels_of_dataset(path: Path, reading: Reading) -> LabelMatrix:
    own = Reading(label_value=reading.label_value)
    labels = read_paths(str(path), files_at(path), None, own, None).labels[-1]
    return LabelMatrix(Source.of_bytes(str(path), path.name, b""), labels.present, labels.names)


# Files with no header, which have a row on each line


def _row_on_each_line(
    source: Source, kind: str, reading: Reading, wanted: Wanted
) -> LabelMatrix | None:
    """Read lines of pairs or of tags, or return None if the file is anything else."""
    start = list(islice(filter(str.strip, source.head_text.splitlines()), _SAMPLE_LINES))
    start = [_LABEL_AND_NUMBER.sub(r"\1:", line) for line in start[:-1] or start]
    are_pairs = all(_are_pairs(line, wanted.expected) for line in start)
    if not (are_pairs or kind == "fasttext" or _are_tags(start, wanted.expected)):
        return None
    lines = source.text().removesuffix("\n").split("\n")
    # An empty line is a row with no labels, but an editor may have added some at the end.
    while len(lines) > wanted.expected.shape[0] and not lines[-1].strip():
        lines.pop()
    numbers = range(1, len(lines) + 1)
    if are_pairs:
        pairs = of_pairs(source, [_LABEL_AND_NUMBER.sub(r"\1:", line) for line in lines], numbers)
        return pairs if wanted.are_scores else matrices.as_predicted(pairs)
    if wanted.are_scores and len(lines) == 1 < wanted.expected.shape[0]:
        return None  # a header with no rows, which the reader of tables refuses as such
    if wanted.are_scores:
        raise InputError(
            f"{source}: it has tags, and no scores. Give it as {option('predictions')}."
        )
    if kind != "fasttext":
        cells = [line.strip() for line in lines]
        return predicted_tags(TagColumn(source, None, cells, numbers), reading, wanted.expected)
    rows = [next(texts_and_labels(source, [line]), ("", ())) for line in lines]
    listed = matrices.of_listed(source, [tags for _, tags in rows], numbers)
    texts = Key("", lambda: [text for text, _ in rows], is_identifier=False)
    return replace(listed, keys=[texts])


def _are_pairs(line: str, expected: Expected) -> bool:
    """Tell a line of pairs from a table's row, in which a name may stand before them."""
    pairs = pairs_in(line)
    if pairs is None:
        return False
    first_labels = pairs[0][:1]
    has_separator = any(re.search(r"[\s,;|]", label) for label in first_labels)
    return not has_separator or bare(first_labels[0]) in map(bare, expected.labels)


def _are_tags(lines: Sequence[str], expected: Expected) -> bool:
    """Tell lines of the truth's labels from a header of them, and from a matrix of numbers."""
    rows = [re.split(r"[\s,;|]+", line.strip()) for line in lines]
    is_matrix = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    if is_matrix and all(is_number(cell) or not cell for cell in rows[-1]):
        return False
    if not expected.are_labels([row[0] for row in rows]):
        return False  # each line starts with its row's name
    # A header may well have one word that is also a label.
    n_known = sum(expected.are_labels([word]) for word in rows[0])
    return 2 * n_known > len(rows[0]) and expected.are_labels(lines[1:] or lines)


# ARFF


def _truth_in_arff(
    sources: Sequence[Source], beside: Sequence[Path], reading: Reading
) -> LabelMatrix | None:
    files, xml = list(map(read_arff, sources)), _xml_among(beside)
    if hierarchical_attribute(files[0], reading) is not None:
        return None
    tables = []
    for file in files:
        labels, n_training = declared_labels(file, xml, reading)
        table = _table_of_arff(file, labels, reading)
        tables.append(table)
    declared = [file.names[position] for position in labels]
    if len(files) == 1 and n_training is not None:
        halves = table.frame.iloc[:n_training], table.frame.iloc[n_training:]
        tables = [replace(table, frame=half) for half in halves]
    truth = truth_in(tables, reading.changed(labels=tuple(declared)) if declared else reading)
    return replace(truth, hierarchy=nested_labels(files[-1], xml, reading))


def _table_of_arff(file: Arff, labels: list[int], reading: Reading) -> Table:
    """Return a table without most of the features, and with any declared `labels` last."""
    positions = list(range(len(file.names)))
    if labels or reading.tag_column:
        find = name_finder(file.names)
        named = (*reading.drop, reading.id, reading.tag_column, *file.strings)
        keys = {find(name) for name in named if name is not None} - {None, *labels}
        features = sorted(set(positions) - {*keys, *labels})
        # A copy of the labels under other names, as MEKA writes, may hold the predictions.
        copies = [
            at for at in features[-2 * len(labels) :] if labels and _is_copy(file, at, labels)
        ]
        kept = {*keys, *features[:_ARFF_FEATURES_KEPT], *copies}
        positions = [at for at in positions if at in kept] + labels
    columns = {}
    for position in positions:
        cells = file.spellings(position)
        columns[file.names[position]] = ["?" if cell is None else cell for cell in cells]
    return table_of_file(file.source, pd.DataFrame(columns), reading, file.lines)


def _is_copy(file: Arff, position: int, labels: Sequence[int]) -> bool:
    return any(file.names[label] in file.names[position] for label in labels)


def _xml_among(files: Sequence[Path]) -> list[Source]:
    return [Source.of_file(file) for file in files if is_xml(file.name)]

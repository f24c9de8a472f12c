"""Reading the true labels, and the scores or predictions that another tool wrote."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from mlbench._utils.errors import IncompleteError, InputError
from mlbench._utils.files.writing import write_file
from mlbench._utils.wording import option
from mlbench.api.datasets import fetch_missing, load_telling
from mlbench.api.progress import tell
from mlbench.data.catalogue.registry import gives_way, registry, suites
from mlbench.data.loading import is_path, needs_fetching, own_path_first
from mlbench.data.readers.matrix import (
    LabelMatrix,
    has_features,
    holds_a_matrix,
    in_sheet,
    read_matrix,
    row_keys,
    row_keys_at,
    sheet_at,
)
from mlbench.data.readers.options import Reading
from mlbench.data.readers.pairing import Keys
from mlbench.data.readers.paths import name_of
from mlbench.data.readers.tables.columns import name_finder
from mlbench.metrics.truth import Truth
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.records.external import Submission
from mlbench.runs.records.places import follow_way, way_from
from mlbench.runs.records.record import Record

# The names that each matrix may have in an .npz file.
_KEYS = {
    "truth": ("truth", "ytest", "ytrue", "y", "labels"),
    "scores": ("scores", "yscore", "probabilities"),
    "predictions": ("predictions", "ypred"),
}


def read_truth(
    source: str | None, name: str | None, reading: Reading, test: str | None, mirror: str | None
) -> Truth:
    """Read a matrix of labels, or a dataset's test labels. `name` is the dataset of the run."""
    if (source := source or name) is None:
        raise InputError(
            f"Give the true labels with {option('truth', 'FILE')}, or name a {option('dataset')}."
        )
    name, source = None if name == source else name, own_path_first(source)
    truth = _truth_at(source, reading, test, mirror)
    name = name or truth.name
    # The user may have had this name first. It is ours only for our labels, once they are here.
    is_shared = gives_way(name.partition(":")[0])
    is_theirs = is_shared and (":" in name or name in suites() or needs_fetching(name))
    if is_path(name) or not is_path(source) or is_theirs:
        return replace(truth, name=name)
    # Under a known name, the run will stand beside ours, so it must have the same test rows.
    ours = _test_labels(DatasetEntry(name), mirror)
    if not ours.has_the_labels_of(truth):
        if is_shared:
            return replace(truth, name=name)
        raise InputError(
            f"{source}: these are not the test labels of {name}, in mlbench's order of rows and "
            f"labels. Give {option('dataset')} another name."
        )
    return replace(
        ours,
        label_names=truth.label_names or ours.label_names,
        keys=truth.keys,
        scored=truth.scored,
    )


def remember_truth(record_file: Path, source: str, reading: Reading, test: str | None) -> None:
    """Store how the truth was read, in a hidden file, since a record holds no path."""
    folder = record_file.parent
    source = own_path_first(source)
    where = {"path": way_from(folder, source)} if is_path(source) else {"name": source}
    location = {**where, "test": test and way_from(folder, test), "reading": reading.given()}
    write_file(_location_file(record_file), json.dumps(location) + "\n")


def read_truth_again(run: Record) -> Truth | None:
    """Read a stored evaluation's truth as it is now, if that needs no download."""
    if run.path is None:
        return None
    folder = run.path.parent
    try:
        location = json.loads(_location_file(run.path).read_bytes())
        source = location.get("name") or follow_way(folder, location["path"])
        test = location["test"] and follow_way(folder, location["test"])
        reading = Reading.of(**location["reading"])
    except (OSError, ValueError, TypeError, KeyError, AttributeError):  # absent or damaged
        return None
    is_gone = not Path(source).exists() if is_path(source) else needs_fetching(source)
    if is_gone or (needs_fetching(run.dataset) and not gives_way(run.dataset)):
        return None
    return read_truth(source, run.dataset, reading, test, mirror=None)


def _location_file(record_file: Path) -> Path:
    return record_file.with_name(f".{record_file.stem}.location")


def read_submission(
    truth: Truth,
    scores: Path | None,
    predictions: Path | None,
    threshold: float | None,
    reading: Reading,
    by_order: Collection[str] = (),
) -> Submission:
    """Read the matrices, align them with the truth, and tell what had to be assumed."""
    submission = Submission.of(
        truth,
        _read_matrix(scores, "scores", _plain(reading)) if scores else None,
        _read_matrix(predictions, "predictions", _with_tags(reading)) if predictions else None,
        threshold,
        by_order,
    )
    _tell_notes(submission.notes)
    return submission


def _truth_at(source: str, reading: Reading, test: str | None, mirror: str | None) -> Truth:
    path = Path(source)
    if reading.labels is None and is_path(source) and test is None and holds_a_matrix(path):
        return _of_matrix(read_matrix(path, _KEYS["truth"], reading), path)
    if reading.labels is None or (reading.tag_column and not is_path(source)):
        # The options are meant for the other matrices.
        own = Reading(keep_unknown=reading.keep_unknown and is_path(source))
        entry = DatasetEntry(source, reading=own, test=test)
        return _with_keys(_test_labels(entry, mirror), _keys_of(source, reading, test))
    if not is_path(source) or (sheet := sheet_at(Path(test or source), reading)) is None:
        entry = DatasetEntry(source, reading=reading, test=test)
        return _with_keys(_test_labels(entry, mirror), _keys_of(source, reading, test))
    if test is None and not has_features(sheet, reading):
        return _of_matrix(in_sheet(sheet, reading), path)
    # Only the other matrices may have some of the dropped columns.
    find = name_finder(sheet.names)
    own = replace(reading, drop=tuple(name for name in reading.drop if find(name) is not None))
    truth = _test_labels(DatasetEntry(source, reading=own, test=test), mirror)
    return _with_keys(truth, row_keys(sheet, own))


def _keys_of(source: str, reading: Reading, test: str | None) -> Keys:
    """Return the names of a dataset's test rows, if a file of the user's has them."""
    if is_path(source):
        return row_keys_at(Path(test or source), reading)
    if (entry := registry().get(source)) is None or entry.path is None:
        return {}
    own = replace(entry.reading, drop=(*entry.reading.drop, *reading.drop))
    return row_keys_at(entry.test or entry.path, own)


def _with_keys(truth: Truth, keys: Keys) -> Truth:
    """A file with a split of its own has more rows than the truth, and its names are no use."""
    is_whole = all(len(cells) == len(truth.labels) for cells in keys.values())
    return replace(truth, keys=keys) if is_whole else truth


def _of_matrix(matrix: LabelMatrix, path: Path) -> Truth:
    truth = Truth.of_matrix(matrix, name_of(path))
    _tell_notes(matrix.source.notes)
    return truth


def _plain(reading: Reading) -> Reading:
    """Keep the options that apply to a table of numbers."""
    return Reading(drop=reading.drop, header=reading.header, decimal=reading.decimal)


def _with_tags(reading: Reading) -> Reading:
    return replace(_plain(reading), labels=reading.labels, tag_separator=reading.tag_separator)


def _read_matrix(path: Path, kind: str, reading: Reading) -> LabelMatrix:
    matrix = read_matrix(path, _KEYS[kind], reading)
    _tell_notes(matrix.source.notes)
    return matrix


def _tell_notes(notes: Collection[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def _test_labels(entry: DatasetEntry, mirror: str | None) -> Truth:
    if fetch_missing([str(entry.source)], mirror):
        raise IncompleteError(f"Could not fetch {entry.source}.")
    return Truth.of_dataset(load_telling(entry))

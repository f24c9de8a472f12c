"""Reading the truth of an evaluation, and telling which dataset it is."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import option
from mlbench.api.datasets import fetch_missing, load_and_show_notes, require_no_failed_fetch
from mlbench.api.messages import tell_notes
from mlbench.data.catalogue.registry import registry
from mlbench.data.names import is_path, locate, unambiguous
from mlbench.data.predictions.files import read_truth, sources_at
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import name_of
from mlbench.data.readers.recognition import recognise
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.pairing import Key
from mlbench.data.readers.usable_labels import objections_to, require_negatives
from mlbench.metrics.truth import Truth
from mlbench.notes.pairing import run_not_of_dataset
from mlbench.runs.options.entry import DatasetEntry


def read_true_labels(
    entry: DatasetEntry, dataset: str | None, mirror: str | None, is_stored: bool
) -> Truth:
    """Read the labels of a file's or a dataset's test rows.

    `dataset` is the name that their runs go by. If one `is_stored`, the truth gets its dataset's
    identity where that can be had, so that the run stands beside mlbench's own.
    """
    truth = _read(entry, dataset, mirror, is_stored)
    if entry.reading.vocabulary is None:
        return truth
    # A tool's columns may follow the labels as they were before the vocabulary added any.
    plain = replace(entry, reading=entry.reading.changed(vocabulary=None))
    return replace(truth, without_vocabulary=partial(_read, plain, dataset, mirror, False))


def _read(entry: DatasetEntry, dataset: str | None, mirror: str | None, is_stored: bool) -> Truth:
    source = unambiguous(str(entry.source))
    if is_path(source):
        truth = _at_path(replace(entry, source=source), is_stored)
    else:
        truth = _of_named_dataset(entry, mirror)
    name = truth.name if dataset in (None, entry.source) else str(dataset)
    if is_path(name) or not is_path(source):
        return replace(truth, name=name)
    # Under a known name, the run will stand beside ours, so it must have the same test rows.
    ours = _of_named_dataset(DatasetEntry(name, _only_vocabulary(entry.reading)), mirror)
    if not ours.has_the_labels_of(truth):
        raise InputError(
            f"{source}: these are not the test labels of {name}, in mlbench's order of rows and "
            f"labels. Give {option('dataset')} another name."
        )
    return ours.with_names_of(truth)


def _of_named_dataset(entry: DatasetEntry, mirror: str | None) -> Truth:
    """Load it by its own options and any vocabulary. The rest are for the other files."""
    name, reading = str(entry.source), entry.reading
    require_no_failed_fetch(fetch_missing([name], mirror))
    truth = Truth.of_dataset(
        load_and_show_notes(DatasetEntry(name, _only_vocabulary(reading), entry.test))
    )
    listed = registry().get(name)
    if listed is None or listed.path is None:
        return truth
    # The user's own file has columns that the dataset has left out, such as the rows' names.
    own = listed.reading.changed(
        id=reading.id or listed.reading.id, **_only_vocabulary(reading).given()
    )
    in_file = _in_file(listed.path, listed.test, own)
    if in_file is None or not truth.has_the_labels_of(in_file):
        return truth
    if in_file.file is not None:
        in_file.file.source.notes.clear()  # the dataset has given them
    return truth.with_names_of(in_file)


def _only_vocabulary(reading: Reading) -> Reading:
    return Reading.of(vocabulary=reading.vocabulary)


def _at_path(entry: DatasetEntry, is_stored: bool) -> Truth:
    path, descriptors = locate(str(entry.source))
    test = None if entry.test is None else expand_home(entry.test)
    truth = None if descriptors else _in_file(path, test, entry.reading)
    if truth is None:
        return _of_whole_dataset(entry, path)
    return _with_identity(truth, entry) if is_stored else truth


def _in_file(path: Path, test: Path | None, reading: Reading) -> Truth | None:
    matrix = read_truth(path, test, reading)
    if matrix is None:
        return None
    truth = Truth.of_matrix(matrix.without_dropped(reading), name_of(path))
    if truth.test_labels.n_unknown:
        labels = replace(truth.test_labels, names=truth.names_or_numbers)
        require_negatives(matrix.source, [labels], reading)
        for objection in objections_to(labels, reading):
            if matrix.training is None:  # as a run on this file would be refused
                raise InputError(f"{matrix.source}: {objection}")
            matrix.source.notes.append(objection)  # it may be chance that no test row says no
    if reading.vocabulary is not None or matrix.hierarchy is not None:
        truth, notes = Truth.of_matrix(matrix, truth.name).described(reading, matrix.hierarchy)
        matrix.source.notes.extend(notes)
    return replace(truth, file=matrix)


def _of_whole_dataset(entry: DatasetEntry, path: Path) -> Truth:
    """Load a format that is no table. The options about columns may be for the other files."""
    reading = entry.reading
    try:
        data = load_and_show_notes(entry)
    except InputError as error:
        of_labels = Reading(
            keep_unknown=reading.keep_unknown,
            label_value=reading.label_value,
            drop_label=reading.drop_label,
            vocabulary=reading.vocabulary,
        )
        try:
            data = load_and_show_notes(replace(entry, reading=of_labels))
        except InputError:
            raise error from None
    lists_labels = any(recognise(source) in ("fasttext", "libsvm") for source in sources_at(path))
    truth = replace(Truth.of_dataset(data), as_tags=lists_labels)
    ids = data.tables[-1].ids
    if reading.id is None or ids is None:
        return truth
    return replace(truth, keys=[Key(reading.id, ids.tolist, is_chosen=True), *truth.keys])


def _with_identity(truth: Truth, entry: DatasetEntry) -> Truth:
    """Make it the dataset's truth, if the options describe the file's other columns too."""
    if all(key.is_identifier for key in truth.keys):
        return truth
    headings = {bare(key.heading) for key in truth.keys}
    reading = entry.reading
    own = reading.changed(
        drop=tuple(name for name in reading.drop if bare(name) in headings),
        id=reading.id if any(key.is_chosen for key in truth.keys) else None,
    )
    try:
        of_dataset = Truth.of_dataset(replace(entry, reading=own).load())
        if of_dataset.has_the_labels_of(truth):
            return of_dataset.with_names_of(truth)
    except InputError:
        pass
    tell_notes([run_not_of_dataset(truth.name)])
    return truth

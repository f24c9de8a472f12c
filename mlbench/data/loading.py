"""From a name, a path or a DataFrame to a Dataset."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.builtin import BUILTIN, generated
from mlbench.data.catalogue.download import fetch, local_path
from mlbench.data.catalogue.registry import CatalogueEntry, has_published_split, registry, suites
from mlbench.data.contents import Contents
from mlbench.data.dataset import Dataset, checked_name, dataset_of, with_any_vocabulary
from mlbench.data.files.sources import Source
from mlbench.data.names import (
    NameOrPath,
    absolute_source,
    descriptors_of,
    existing_path,
    is_path,
    locate,
    unambiguous,
)
from mlbench.data.readers.cards import class_names_around
from mlbench.data.readers.formats.corpora import CORPUS_READERS
from mlbench.data.readers.formats.lear import DESCRIPTORS
from mlbench.data.readers.options import Reading, VocabularyFrame, vocabulary_file
from mlbench.data.readers.paths import files_at, name_of, names_at, read_paths
from mlbench.data.splits import held_out_third
from mlbench.data.storage import read_cached, stored_features

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Origin:
    """Where `load_dataset` read a dataset, and the content that it found."""

    source: str
    reading: Reading
    test: str | None
    content_hash: str


# A copy of a dataset has no origin, since it may hold other rows.
ORIGINS: WeakKeyDictionary[Dataset, Origin] = WeakKeyDictionary()


def load_dataset(
    source: "NameOrPath | pd.DataFrame",
    /,
    *,
    name: str | None = None,
    test: "NameOrPath | pd.DataFrame | None" = None,
    labels: int | str | Sequence[str] | None = None,
    drop: str | Sequence[str] = (),
    header: bool | None = None,
    decimal: str | None = None,
    text: str | Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    tag_separator: str | None = None,
    dates: str | None = None,
    keep_unknown: bool = False,
    keep: str | Sequence[str] = (),
    independent: bool = False,
    id: str | None = None,
    sheet: str | Sequence[str] = (),
    label_value: str | Sequence[str] | Mapping[object, str] = (),
    drop_label: str | Sequence[str] = (),
    vocabulary: "NameOrPath | pd.DataFrame | None" = None,
) -> Dataset:
    """Load a dataset by its name, from a file, a folder or an archive, or from a DataFrame.

    A named dataset is fetched if need be. Whatever a reader had to assume is in the dataset's
    `notes`, and is given as a warning. So are its `objections`, at which a run stops.

    Parameters
    ----------
    source : str, path or DataFrame
        What to load. If a folder of yours has the name of one of mlbench's datasets, write
        `./name` for it. A DataFrame holds the features and the labels together.
    name : str, default=None
        The name under which the dataset's runs are recorded. The default is the source's own, or
        "data" for a DataFrame.
    test : str, path or DataFrame, default=None
        The test rows that go with a training file, or with a training DataFrame. They may be a
        folder of shards.
    labels : int, str or sequence of str, default=None
        A table's labels: their names, a count, "first:N", "last:N", "prefix:TEXT", or
        "tags:COLUMN" for one column of tags. A DataFrame's tags may be text or lists.
    drop : str or sequence of str, default=()
        The columns to leave out.
    header : bool, default=None
        Whether a file's first row names its columns. The default is to tell from its values.
    decimal : {"point", "comma"}, default=None
        The decimal mark of numbers that are text. The default is to tell from the values.
    text : str or sequence of str, default=()
        The columns of free text. A run turns each into TF-IDF of words and characters.
    group : str, default=None
        A column whose values never lie on both sides of a split. It is not a feature.
    time : str, default=None
        A column of dates or numbers. Every split then trains on the past, and tests on what
        follows. It is not a feature.
    tag_separator : str, default=None
        What parts the tags in a cell. The default is a comma, a semicolon, a bar or else spaces.
    dates : {"day-first", "month-first"}, default=None
        How a date such as 01/02/2025 is read. The default is to tell from the other dates.
    keep_unknown : bool, default=False
        Take a label that is `?`, empty or NaN for unknown, where it would be refused. Training and
        the metrics then leave it out.
    keep : str or sequence of str, default=()
        The columns to use as features, though they look like identifiers, times or labels.
    independent : bool, default=False
        Let splits part rows that are equal, or that share an identifier. Equal rows with one label
        each are then not taken for a row for each tag.
    id : str, default=None
        The column that names the examples. It is not a feature. Rows that have the same value and
        one tag each become one example.
    sheet : str or sequence of str, default=()
        The sheets of a workbook to read, whose rows are put together. The default is the only
        sheet that fits.
    label_value : str, sequence of str or mapping, default=()
        What a label's cell means, as "blank=no" or {-1: "unknown"}. A meaning is "yes", "no" or
        "unknown".
    drop_label : str or sequence of str, default=()
        The labels to leave out, such as a phrase that stands for no tags.
    vocabulary : str, path or DataFrame, default=None
        A table with the column `label`, and perhaps `text` and `parent`. A label's text helps to
        find it, and each row gains the ancestors of its labels. A label with several texts or
        parents has a row for each, or a list. Its labels that no row has become labels too.

    Returns
    -------
    Dataset
        The features, with their types, and the labels.

    Raises
    ------
    InputError
        If the source cannot be found or read, or is ambiguous.

    Examples
    --------
    >>> import mlbench
    >>> import pandas as pd
    >>> mlbench.load_dataset("digits-few")
    <generated Dataset 'digits-few': 150 + 600 rows, 64 features, 10 labels>
    >>> frame = pd.DataFrame({"hours": [1.5, 4, 2], "tags": [["bug"], ["bug", "ui"], []]})
    >>> mlbench.load_dataset(frame, labels="tags:tags", name="tickets").label_names
    ('bug', 'ui')
    """
    reading = Reading.among(locals())
    if isinstance(source, str):
        unambiguous(source)
    if isinstance(source, str | os.PathLike) and isinstance(test, str | os.PathLike | None):
        data = load(source, reading, test)
        if name is None and not isinstance(reading.vocabulary, VocabularyFrame):
            test_file = None if test is None else absolute_source(Path(test))
            ORIGINS[data] = Origin(absolute_source(source), reading, test_file, data.content_hash)
    else:
        data = dataset_of(_read_frames(source, test, reading), "data", reading)
    if name is not None:
        data = replace(data, name=checked_name(name))
    for note in (*data.notes, *data.objections):
        warnings.warn(note, stacklevel=2)
    return data


def load(
    source: NameOrPath, reading: Reading | None = None, test: NameOrPath | None = None
) -> Dataset:
    """Load a dataset by its name or its path, and leave it to the caller to show its notes."""
    reading = reading or Reading()
    if isinstance(reading.vocabulary, str):
        vocabulary_file(reading.vocabulary)  # a misspelt one is refused before any download
    if not isinstance(source, str) or is_path(source):
        path, descriptors = locate(os.fspath(source))
        test_file = None if test is None else existing_path(os.fspath(test))
        return _read_path(name_of(path), path, test_file, reading, descriptors)

    reading.refuse_all_but(source, "a dataset that has a name")
    if test is not None:
        raise InputError(
            f"{source}: {option('test')} goes with the path of a training file. Leave it out."
        )
    data = _load_named(source, reading)
    return replace(data, independent=True) if reading.independent else data


def _load_named(name: str, reading: Reading) -> Dataset:
    if name in BUILTIN:
        data = replace(generated(name, *BUILTIN[name].make()), published=True)
        return with_any_vocabulary(data, reading)
    if name in suites():
        members = ", ".join(suites()[name])
        raise InputError(f"'{name}' is a suite. Load one of its datasets: {members}.")

    base_name = name.partition(":")[0]
    if name in stored_features():
        data = _read_path(name, stored_features()[name], None, reading, None)
    else:
        data = _read_entry(registry()[base_name], reading, descriptors_of(name))
    return replace(data, published=has_published_split(base_name))


def _read_entry(
    entry: CatalogueEntry, reading: Reading, descriptors: tuple[str, ...] | None
) -> Dataset:
    """Read a dataset of the catalogue, with its own options and the caller's."""
    reading = entry.reading.changed(**reading.given())
    if entry.path is not None:
        test = None if entry.test is None else existing_path(str(entry.test))
        return _read_path(entry.name, existing_path(str(entry.path)), test, reading, descriptors)
    if descriptors and (entry.reader or entry.hold_out):
        raise InputError(f"{entry.name}: only a LEAR dataset has descriptors to choose from.")

    fetch(entry)
    paths = {role: local_path(entry, file) for role, file in entry.files.items()}
    files = [paths[role] for role in ("archive", "train", "labels") if role in paths]
    if entry.reader:
        data = with_any_vocabulary(_read_corpus(entry.name, entry.reader, paths), reading)
    elif entry.hold_out:
        data = with_any_vocabulary(_read_and_hold_out(entry, files), reading)
    elif "valid" in paths:  # the files' names say which is which, as they do in a folder
        files += [paths[role] for role in ("valid", "test") if role in paths]
        data = _read_path(entry.name, files[0], None, reading, descriptors, files)
    else:
        data = _read_path(entry.name, files[0], paths.get("test"), reading, descriptors, files)
    return replace(data, notes=(*data.notes, *entry.caveats()))


def _read_corpus(name: str, reader: str, paths: dict[str, Path]) -> Dataset:
    def read() -> Dataset:
        sources = {role: Source.of_file(path) for role, path in paths.items()}
        return dataset_of(CORPUS_READERS[reader](sources), name)

    return read_cached(name, list(paths.values()), reader, read)


def _read_and_hold_out(entry: CatalogueEntry, files: Sequence[Path]) -> Dataset:
    """Read by the entry's own options alone, so that no caller's option moves the test rows."""

    def read() -> Dataset:
        contents = read_paths(str(files[0]), files, None, entry.reading, None)
        return with_third_held_out(dataset_of(contents, entry.name, entry.reading))

    return read_cached(entry.name, files, [entry.reading.given(), "hold out"], read)


def with_third_held_out(data: Dataset) -> Dataset:
    """Set a stratified third of the rows aside for testing, and keep the order of each half.

    Copies stay together. Users' scores rest on these very rows, so tests hold each such dataset to
    its content hash.
    """
    (table,), (labels,) = data.tables, data.labels
    training, test = held_out_third(labels.present, data.copies)
    return replace(
        data,
        tables=(table.take(training), table.take(test)),
        labels=(labels.take(training), labels.take(test)),
    )


def _read_path(
    name: str,
    path: Path,
    test: Path | None,
    reading: Reading,
    descriptors: tuple[str, ...] | None,
    files: Sequence[Path] = (),
) -> Dataset:
    """Read the given `files`, or else those that are found at `path`, or their parsed copy."""
    files = files or files_at(path)
    if descriptors:
        name += ":all" if descriptors == DESCRIPTORS else f":{'+'.join(descriptors)}"

    def read() -> Dataset:
        contents = read_paths(str(path), files, test, reading, descriptors)
        return dataset_of(contents, name, reading)

    if isinstance(reading.vocabulary, VocabularyFrame):  # it has no file by which to find a copy
        return read()
    vocabulary = [] if reading.vocabulary is None else [vocabulary_file(reading.vocabulary)]
    test_files = [] if test is None else files_at(test)
    places = [len(files), names_at(path), names_at(test)]
    # These come from descriptions that need not be among the files.
    declared = [class_names_around(file) for file in (*files[:1], *test_files[:1])]
    options = [reading.given(), descriptors, places, declared]
    return read_cached(name, [*files, *test_files, *vocabulary], options, read)


def _read_frames(train: object, test: object, reading: Reading) -> Contents:
    import pandas as pd  # slow to import, and a named dataset does not need it

    from mlbench.data.readers.tables.datasets import read_frames

    if not isinstance(train, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"load_dataset takes a name, a path or a DataFrame, and not {type(train).__name__}. "
            "For matrices, use Dataset.from_arrays."
        )
    if not isinstance(train, pd.DataFrame) or not isinstance(test, pd.DataFrame | None):
        raise InputError("The training rows and test= must both be paths, or both DataFrames.")
    return read_frames(train, test, reading)

"""From a name, a suite or a path to a Dataset."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.sources import Source
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import option
from mlbench.data.builtin import BUILTIN, make_builtin
from mlbench.data.cache import data_folder, read_cached
from mlbench.data.catalogue.download import fetch, is_fetched, local_path
from mlbench.data.catalogue.registry import (
    CatalogueEntry,
    gives_way,
    has_published_split,
    registry,
    suites,
)
from mlbench.data.dataset import Dataset, changed, checked_name
from mlbench.data.holding_out import with_third_held_out
from mlbench.data.image_features import stored_features
from mlbench.data.leaks.screening import screen_contents
from mlbench.data.readers.formats.goemotions import read_goemotions
from mlbench.data.readers.formats.lear import DESCRIPTORS, parse_descriptors
from mlbench.data.readers.formats.reuters import read_reuters
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import files_at, holds_data, name_of, read_paths

if TYPE_CHECKING:
    import pandas as pd

Name = str | os.PathLike[str]
# For datasets in a format of their own. An entry's `reader` chooses one.
READERS = {"goemotions": read_goemotions, "reuters": read_reuters}


@dataclass(frozen=True)
class Origin:
    """Where `load_dataset` read a dataset, and the content that it found."""

    source: str
    reading: Reading
    test: str | None
    content_hash: str


# A copy of a dataset has no origin, since it may hold other rows.
ORIGINS: WeakKeyDictionary[Dataset, Origin] = WeakKeyDictionary()


def absolute_source(name: Name) -> str:
    """Spell a dataset's name or path so that it means the same from any folder."""
    if isinstance(name, str) and not is_path(name):
        return name
    return str(expand_home(os.fspath(name)).absolute())


def load_dataset(
    source: "Name | pd.DataFrame | None" = None,
    /,
    *,
    name: Name | None = None,
    test: "Name | pd.DataFrame | None" = None,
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
) -> Dataset:
    """Load a dataset by its name, from a file, a folder or an archive, or from a DataFrame.

    A named dataset is fetched if need be. Whatever a reader had to assume is in the dataset's
    `notes`, and is given as a warning. So are its `objections`, at which a run stops.

    Parameters
    ----------
    source : str, path or DataFrame
        What to load. A folder of data wins over a dataset of the same name, unless that is in the
        suite `mulan`, `lear` or `builtin`; write `./name` for the folder then. A DataFrame holds
        the features and the labels together.
    name : str, default=None
        The name under which the dataset's runs are recorded. The default is the source's own, or
        "data" for a DataFrame. If there is no `source`, this is what is loaded.
    test : str, path or DataFrame, default=None
        The test rows that go with a training file, or with a training DataFrame.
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
        Let splits part rows that are equal, or that share an identifier.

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
    if source is None:
        source, name = name, None
    if isinstance(source, str):
        source = own_path_first(source)
    reading = Reading.of(
        labels=labels,
        drop=drop,
        header=header,
        decimal=decimal,
        text=text,
        group=group,
        time=time,
        tag_separator=tag_separator,
        dates=dates,
        keep_unknown=keep_unknown,
        keep=keep,
        independent=independent,
    )
    if isinstance(source, str | os.PathLike) and isinstance(test, str | os.PathLike | None):
        data = load(source, reading, test)
    else:
        data = changed(_read_frames(source, test, reading), name="data")
    if name is not None:
        data = changed(data, name=checked_name(name))
    elif isinstance(source, str | os.PathLike):
        test_file = absolute_source(Path(test)) if isinstance(test, str | os.PathLike) else None
        ORIGINS[data] = Origin(absolute_source(source), reading, test_file, data.content_hash)
    for note in (*data.notes, *data.objections):
        warnings.warn(note, stacklevel=2)
    return data


def _read_frames(train: object, test: object, reading: Reading) -> Dataset:
    import pandas as pd  # slow to import, and a named dataset does not need it

    from mlbench.data.readers.tables.frames import read_frames

    if not isinstance(train, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"load_dataset takes a name, a path or a DataFrame, and not {type(train).__name__}. "
            "For matrices, use Dataset.from_arrays."
        )
    if not isinstance(train, pd.DataFrame) or not isinstance(test, pd.DataFrame | None):
        raise InputError("The training rows and test= must both be paths, or both DataFrames.")
    return screen_contents(read_frames(train, test, reading), reading)


def load(name: Name, reading: Reading | None = None, test: Name | None = None) -> Dataset:
    """Load a dataset by its name or its path, and leave it to the caller to show its notes."""
    reading = reading or Reading()
    data = _load(name, reading, test)
    return changed(data, independent=True) if reading.independent else data


def _load(name: Name, reading: Reading, test: Name | None) -> Dataset:
    if not isinstance(name, str) or is_path(name):
        path, descriptors = _locate(os.fspath(name))
        test_path = None if test is None else _existing(os.fspath(test))
        try:
            return _read(name_of(path), path, test_path, reading, descriptors)
        except InputError as error:
            if name != f"./{path}" or not gives_way(str(path)):
                raise
            raise InputError(
                f"{error} If you meant mlbench's '{path}', which this hides, work in another "
                "folder."
            ) from None
    reading.refuse_all_but(name, "a dataset that has a name")
    if test is not None:
        raise InputError(
            f"{name}: {option('test')} goes with the path of a training file. Leave it out."
        )
    if name in BUILTIN:
        return changed(make_builtin(name), published=True)
    base, _, chosen = name.partition(":")
    if name in stored_features():
        data = _read(name, stored_features()[name], None, reading, None)
        return changed(data, published=has_published_split(base))
    if suite := suites().get(name):
        raise InputError(f"'{name}' is a suite. Load one of its datasets: {', '.join(suite)}.")
    entry = registry()[base]
    if reading.independent and not entry.hold_out:
        entry = replace(entry, reading=replace(entry.reading, independent=True))
    data = _read_entry(entry, _descriptors(name, chosen))
    return changed(data, published=has_published_split(base), independent=entry.reading.independent)


def is_path(text: str) -> bool:
    """Return whether the text is none of the names that mlbench knows."""
    known = text in BUILTIN or text.partition(":")[0] in registry() or text in suites()
    return not known and text not in stored_features()


def own_path_first(text: str, folder: Path = Path()) -> str:
    """Spell a name that the user gave as a path, if a file or folder of theirs hides ours.

    This is for text that the user typed. From then on a name is ours, whatever folders appear.
    """
    stem = text.partition(":")[0]
    if not gives_way(stem) or text in stored_features():
        return text
    # In the data folder itself, what has the name is our own download.
    is_ours = folder.resolve() == data_folder().resolve() and stem in fetched_names()
    is_hidden = not is_ours and any(holds_data(folder / each) for each in {stem, text})
    return f"./{text}" if is_hidden else text


def entry_to_fetch(name: str) -> CatalogueEntry | None:
    """Return the catalogue's entry for this name, if it is a dataset to download."""
    entry = registry().get(name.partition(":")[0])
    return entry if entry and entry.files and name not in stored_features() else None


def needs_fetching(name: str) -> bool:
    """Return whether the name is that of a dataset which has yet to be downloaded."""
    entry = entry_to_fetch(name)
    return entry is not None and not is_fetched(entry)


def fetched_names() -> list[str]:
    """Return the names of the datasets that have been downloaded."""
    return [name for name, entry in registry().items() if entry.files and is_fetched(entry)]


def expand_names(texts: Iterable[str], *, paths_first: bool = True) -> list[str]:
    """Turn names, suites, paths and comma lists of them into distinct names and paths."""
    names: list[str] = []
    for text in texts:
        exists = bool(text) and os.path.exists(text)  # noqa: PTH110 (Path's raises on long lists)
        items = [text] if exists else [item.strip() for item in text.split(",") if item.strip()]
        if not items:
            raise InputError("A dataset's name is empty. `mlbench datasets` lists the names.")
        for item in map(own_path_first, items) if paths_first else items:
            if is_path(item):
                _locate(item)
            elif item not in stored_features():
                _descriptors(item, item.partition(":")[2])
            names += suites().get(item, [item])
    return list(dict.fromkeys(names))


def _read_entry(entry: CatalogueEntry, descriptors: tuple[str, ...] | None) -> Dataset:
    if entry.path is not None:
        test = entry.test and _existing(str(entry.test))
        return _read(entry.name, _existing(str(entry.path)), test, entry.reading, descriptors)
    if descriptors and (entry.reader or entry.hold_out):
        raise InputError(f"{entry.name}: only a LEAR dataset has descriptors to choose from.")
    fetch(entry)
    paths = {role: local_path(entry, file) for role, file in entry.files.items()}
    files = [paths[role] for role in ("archive", "train", "labels") if role in paths]
    if entry.reader:
        read, sources = READERS[entry.reader], {r: Source.of_file(p) for r, p in paths.items()}
        data = read_cached(entry.name, list(paths.values()), entry.reader, lambda: read(sources))
    elif entry.hold_out:
        whole = partial(read_paths, str(files[0]), files, None, entry.reading, None)
        options = [entry.reading.given(), "hold out"]
        data = read_cached(entry.name, files, options, lambda: with_third_held_out(whole()))
    else:
        data = _read(entry.name, files[0], paths.get("test"), entry.reading, descriptors, files)
    return changed(data, notes=(*data.notes, *entry.caveats()))


def _read(
    name: str,
    path: Path,
    test: Path | None,
    reading: Reading,
    descriptors: tuple[str, ...] | None,
    files: Sequence[Path] = (),
) -> Dataset:
    files = files or files_at(path)
    if test is not None and not test.is_file():
        raise InputError(
            f"{test}: {option('test')} takes a file. Give a folder with both halves alone."
        )
    if descriptors:
        name += f":{'all' if descriptors == DESCRIPTORS else '+'.join(descriptors)}"
    return read_cached(
        name,
        [*files, *filter(None, [test])],
        [reading.given(), descriptors, test is None],
        lambda: read_paths(str(path), files, test, reading, descriptors),
    )


def _descriptors(text: str, chosen: str) -> tuple[str, ...] | None:
    try:
        return parse_descriptors(chosen) if chosen else None
    except InputError as error:
        raise InputError(
            f"{text}: {error} For a model's features, run `mlbench features` first."
        ) from None


def _locate(text: str) -> tuple[Path, tuple[str, ...] | None]:
    """Read a path, with any LEAR descriptors after a colon."""
    before, _, chosen = text.rpartition(":")
    if before and not expand_home(text).exists() and expand_home(before).exists():
        return expand_home(before), _descriptors(text, chosen)
    return _existing(text), None


def _existing(text: str) -> Path:
    path = expand_home(text)
    if text and path.exists():
        return path
    if "://" in text:  # It is not shown, since it may hold a password.
        raise InputError(
            "An address is no dataset. Download the file, or give it a name and a url in "
            "datasets.yaml."
        )
    if path.suffix or os.sep in text:
        raise InputError(f"{text}: there is no such file or folder.")
    raise unknown_name("dataset", text, [*registry(), *BUILTIN, *suites(), *stored_features()])

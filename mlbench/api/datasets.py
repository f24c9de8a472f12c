"""Fetching, loading and describing the datasets that a command or a call names."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import DownloadColumn, MofNCompleteColumn

from mlbench._utils.arrays import Array
from mlbench._utils.errors import IncompleteError, InputError, unknown_name
from mlbench._utils.top_scores import has_many_labels
from mlbench._utils.wording import counted, first_few
from mlbench.api.messages import tell, tell_notes
from mlbench.api.progress import progress_bar
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue import download
from mlbench.data.catalogue.registry import CatalogueEntry, is_our_name, registry
from mlbench.data.dataset import Dataset, describe, with_any_vocabulary
from mlbench.data.loading import load
from mlbench.data.names import absolute_source, entry_to_fetch, expand_names, is_path
from mlbench.data.readers.options import Reading, VocabularyFrame
from mlbench.data.storage import stored_features
from mlbench.notes.data import (
    labels_without_rows,
    nothing_to_fetch,
    repeated_test_rows,
    unreadable_dataset,
)
from mlbench.notes.note import Note
from mlbench.reports.tables.datasets import FIGURES
from mlbench.runs.options.entry import DatasetEntry, entries_of

# With no network or a wrong mirror, every dataset fails in the same way.
_MOST_FAILURES_EXPLAINED = 2

# A dataset's row in `mlbench datasets --format json`.
Summary = dict[str, Any]


def sources_of(datasets: object) -> list[str | Dataset]:
    """Read what Python gave as one dataset or several."""
    is_list = isinstance(datasets, Iterable) and not isinstance(datasets, str | Mapping)
    listed: Any = datasets if is_list and not hasattr(datasets, "shape") else [datasets]
    sources: list[str | Dataset] = []
    for item in listed:
        if isinstance(item, Dataset):
            sources.append(item)
        elif isinstance(item, str | os.PathLike):
            names = expand_names([item if isinstance(item, str) else absolute_source(item)])
            sources += map(absolute_source, names)
        else:
            raise InputError(
                f"datasets takes names, paths and Datasets, but got a {type(item).__name__}. "
                "Give a DataFrame to mlbench.load_dataset, or arrays to Dataset.from_arrays."
            )
    if not sources:
        raise InputError('datasets is empty. Give at least one, such as "yeast" or "builtin".')
    return sources


def entries_from_python(datasets: object, vocabulary: object) -> list[DatasetEntry]:
    """Make an entry for each dataset that Python gave, with any vocabulary that it gave too."""
    reading = Reading.of(vocabulary=vocabulary)
    entries = []
    for source in sources_of(datasets):
        if isinstance(source, Dataset):
            data = with_any_vocabulary(source, reading)
            tell_notes(data.notes[len(source.notes) :], about=data.name)
            entries.append(DatasetEntry(data))
        elif isinstance(reading.vocabulary, VocabularyFrame):
            # Nothing could read it again, so the dataset counts as one in memory.
            entries.append(DatasetEntry(load_and_show_notes(DatasetEntry(source, reading))))
        else:
            entries.append(DatasetEntry(source, reading))
    return entries


def fetch_named(names: Iterable[str]) -> None:
    """Fetch those that are registered. A failure is raised, as Python's callers expect."""
    for entry in filter(None, map(entry_to_fetch, names)):
        download.fetch(entry)


def fetch_missing(names: Iterable[str], mirror: str | None) -> list[str]:
    """Fetch those of the names that are registered, going on after a failure; list the failed."""
    failed: list[str] = []
    for name in dict.fromkeys(names):
        entry = entry_to_fetch(name)
        try:
            if entry and fetch_with_bar(entry, mirror):
                tell(f"{entry.name}: downloaded and verified")
        except download.FetchError as error:
            failed.append(name)
            if len(failed) <= _MOST_FAILURES_EXPLAINED:
                tell(str(error))
    n_unexplained = len(failed) - _MOST_FAILURES_EXPLAINED
    if n_unexplained > 0:
        tell(f"{counted(n_unexplained, 'more dataset')} failed too. Fetch one alone to see why.")
    return failed


def require_no_failed_fetch(failed: Sequence[str]) -> None:
    if failed:
        raise IncompleteError(f"Could not fetch {first_few(failed)}.")


def fetch_with_bar(entry: CatalogueEntry, mirror: str | None, images: bool = False) -> bool:
    """Fetch a dataset, or its images, under a progress bar. Return whether any was missing."""
    with progress_bar(DownloadColumn()) as bar:
        task = bar.add_task(entry.name, total=None)

        def report(done: int, total: int | None) -> None:
            bar.update(task, completed=done, total=total)

        return download.fetch(entry, mirror, report, images)


def fetch_datasets(names: Sequence[str], mirror: str | None) -> tuple[list[str], list[str]]:
    """Do the work of `mlbench fetch`. Return all the datasets' names, and those that failed.

    It takes no paths, and so pays no heed to folders.
    """
    wanted = expand_names(names, folder=None)
    for name in wanted:
        if is_path(name):
            raise unknown_name("dataset", name, registry())
    local = [name for name in wanted if entry_to_fetch(name) is None]
    if local:
        tell_notes([nothing_to_fetch(local)])
    return wanted, fetch_missing(wanted, mirror)


def load_and_show_notes(entry: DatasetEntry) -> Dataset:
    """Load a dataset, and tell what its reader had to assume."""
    data = entry.load()
    # A dataset in memory gave its notes when it was loaded.
    if isinstance(entry.source, str):
        tell_notes(data.notes, about=data.name)
    return data


def describe_datasets(
    names: Sequence[str], reading: Reading, test: str | None, mirror: str | None, plot: Path | None
) -> tuple[list[Summary], list[str]]:
    """Do the work of `mlbench datasets`. Also return the names that could not be fetched.

    With no names, it summarises every dataset that has one, and downloads none.
    """
    wanted = expand_names(names)
    if plot and len(wanted) != 1:
        raise InputError("--plot draws one dataset. Name exactly one.")
    if plot and plot.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise InputError(f"{plot}: the name of a plot must end in .svg, .pdf or .png.")
    entries = entries_of(wanted, reading, test)
    if not names:
        known = [*registry(), *stored_features(), *BUILTIN]
        with progress_bar(MofNCompleteColumn()) as bar:
            return list(map(_summary_without_fetching, bar.track(known, description="Reading"))), []

    failed = fetch_missing(wanted, mirror)
    summaries = []
    for name, entry in zip(wanted, entries, strict=True):
        if name in failed:
            continue
        data = load_and_show_notes(entry)
        summaries.append(_summary(name, data))
        tell_notes(summaries[-1]["warnings"], about=data.name)
        if plot:
            _plot_labels(data, plot)
    summaries += [_summary_of_unread(name, "not fetched") for name in failed]
    return summaries, failed


def _plot_labels(data: Dataset, path: Path) -> None:
    # Matplotlib is slow to import.
    from mlbench.reports.figures.label_plot import draw_labels
    from mlbench.reports.figures.style import save_figure

    missing_font = save_figure(draw_labels(data), path)
    if missing_font:
        tell_notes([missing_font])


def _summary(name: str, data: Dataset) -> Summary:
    """Give the statistics and the origin of the dataset that was loaded by this name or path."""
    entry = registry().get(name.partition(":")[0])
    summary = describe(data)
    summary["status"] = "fetched" if entry and entry.files else "file"
    if name in stored_features():
        # A user's own images may be called `scene` or `birds`. Only LEAR's names are checked.
        is_of_entry = entry is not None and (entry.is_lear or not is_our_name(entry.name))
        summary |= _origin(entry if is_of_entry else None)
        summary |= {"status": "extracted", "domain": "images"}
    else:
        summary |= _origin(entry)
    if name in BUILTIN:
        summary |= {"status": "generated", "source": BUILTIN[name].description}
    summary["warnings"] = _concerns(data, summary["repeated_test_rows"])
    return summary


def _summary_without_fetching(name: str) -> Summary:
    """Summarise a named dataset, or say why it cannot be read, so that a list can go on."""
    entry = entry_to_fetch(name)
    if entry and not download.is_fetched(entry):
        return _summary_of_unread(name, "not fetched")
    if entry and not download.is_intact(entry):
        # An archive with no published hash may only have been placed by hand.
        return _summary_of_unread(name, "unverified" if entry.is_lear else "damaged")
    try:
        return _summary(name, load(name))
    except InputError as error:
        cause = unreadable_dataset(name, str(error))
        tell_notes([cause])
        return _summary_of_unread(name, "unreadable", [cause])


def _summary_of_unread(name: str, status: str, warnings: Sequence[Note] = ()) -> Summary:
    """Return what the catalogue says of a dataset that could not be loaded."""
    entry = registry().get(name)
    shape = entry.shape if entry else {}
    return {
        "name": name,
        **dict.fromkeys(FIGURES),
        **shape,
        "rows": shape.get("train", 0) + shape.get("test", 0) or None,
        "train": shape.get("train") if "test" in shape else None,
        "generated": False,
        "status": status,
        **_origin(entry),
        "warnings": list(warnings),
    }


def _origin(entry: CatalogueEntry | None) -> Summary:
    entry = entry or CatalogueEntry(name="")
    return {
        "domain": entry.domain,
        "source": entry.citation,
        "terms": entry.terms,
        "note": entry.note,
        "suite": entry.suite,
        "family": entry.family,
        "reduced": bool(entry.reduced),
        "held_out": entry.hold_out,
    }


def _concerns(data: Dataset, n_repeated: int | None) -> list[Note]:
    """Say what in the data will distort scores. `n_repeated` test rows repeat training rows."""
    notes = list(data.objections)
    absent = data.labels[0].present.getnnz(axis=0) == 0
    if absent.any():
        notes.append(lack_of_labels(data, absent, "the training rows"))
    if n_repeated and data.copies is not None:
        notes.append(repeated_test_rows(n_repeated, data.published))
    return notes


def lack_of_labels(data: Dataset, absent: Array, rows: str) -> Note:
    """Name the labels that the mask `absent` marks, which the `rows` so described do not have."""
    names = [data.label_names[label] for label in np.flatnonzero(absent)]
    has_unknown = any(labels.n_unknown for labels in data.labels)
    are_many = has_many_labels(sum(map(len, data.labels)), len(data.label_names))
    return labels_without_rows(names, rows, has_unknown, bool(data.labels[0].texts), are_many)

"""Finding the identifiers and texts of a run's test rows in the data, since no run stores them."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import NamedTuple

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.api.external import read_truth_again
from mlbench.data.dataset import Dataset
from mlbench.data.labels import Labels
from mlbench.data.schema import FeatureTable
from mlbench.notes.note import Note
from mlbench.notes.reports import rows_data_changed, rows_data_mismatch, rows_data_not_found
from mlbench.runs.locations import find_entry
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset
from mlbench.runs.records.predictions import load_rows, load_truth, same_marks
from mlbench.runs.records.record import EXTERNAL, Record

EXCERPT_LENGTH = 300


class DescribedRows(NamedTuple):
    """What each test row is called, and the start of its text, which may be empty."""

    ids: list[str]
    texts: list[str]


class _DataUnavailableError(Exception):
    """The data that a run saw cannot be had, for the reason that the note gives."""

    def __init__(self, note: Note) -> None:
        self.note = note


class RowFinder:
    """Looks up the test rows of runs, and reads each dataset once.

    Parameters
    ----------
    in_memory : sequence of Dataset
        Datasets that the caller holds. One that has a run's content is used before any file.
    planned : sequence of PlannedDataset
        The datasets of runs that this process made.

    Attributes
    ----------
    notes : list of Note
        Why some dataset's rows have only their numbers.
    """

    def __init__(self, in_memory: Sequence[Dataset], planned: Sequence[PlannedDataset]) -> None:
        sources = [data.entry.source for data in planned]
        self._held = [*in_memory, *(source for source in sources if isinstance(source, Dataset))]
        self._planned = planned
        self._loaded: dict[tuple[str, str], Dataset] = {}
        self.notes: list[Note] = []

    def rows_of(self, runs: Sequence[Record]) -> DescribedRows:
        """Return the test rows of these runs, one run after another."""
        ids, texts = [], []
        for run in runs:
            rows = self._rows_of_run(run)
            ids += rows.ids
            texts += rows.texts
        return DescribedRows(ids, texts)

    def _rows_of_run(self, run: Record) -> DescribedRows:
        truth = load_truth(run)
        no_texts = [""] * len(truth)
        stored = load_rows(run, "row_ids", len(truth))
        if stored is None:  # release 0.1.0 stored nothing of the rows
            fold = "" if run.fold is None else f" of fold {run.fold}"
            return DescribedRows([f"{at}{fold}" for at in range(1, len(truth) + 1)], no_texts)
        if not all(isinstance(cell, int) for cell in stored):  # release 0.2.0 stored it all
            return DescribedRows(stored, load_rows(run, "texts", len(truth)) or no_texts)

        numbers = list(map(str, stored))
        try:
            if run.protocol == EXTERNAL:
                table = _evaluated_rows(run)
            else:
                table = _tested_rows(self._data_of(run), run, np.array(stored) - 1, truth)
        except _DataUnavailableError as error:
            if error.note not in self.notes:
                self.notes.append(error.note)
            return DescribedRows(numbers, no_texts)
        ids = numbers if table.ids is None else list(map(str, table.ids.tolist()))
        return DescribedRows(ids, no_texts if table.texts is None else _excerpts(table.texts))

    def _data_of(self, run: Record) -> Dataset:
        """Return the run's dataset, with the content that it had then."""
        key = run.dataset, run.dataset_hash
        if key in self._loaded:
            return self._loaded[key]
        entries = [DatasetEntry(data) for data in self._held if data.name == run.dataset]
        located = find_entry(run, planned=self._planned)
        if located:
            entries.append(located)
        for entry in entries:
            try:
                data = entry.load()
            except InputError:
                continue
            if data.content_hash == run.dataset_hash:
                self._loaded = {key: data}  # runs come dataset by dataset, so one is enough
                return data
        if entries:
            raise _DataUnavailableError(rows_data_changed(run.dataset))
        raise _DataUnavailableError(rows_data_not_found(run.dataset, can_be_given=True))


def _tested_rows(data: Dataset, run: Record, positions: Array, truth: Labels) -> FeatureTable:
    """Return the rows at these positions, which are among the test rows unless it is a fold."""
    table, labels = data.all_features, data.all_labels
    if run.fold is None:
        positions = positions + len(table) - len(data.tables[-1])
    # Showing another row's text would be worse than showing none.
    in_range = ((positions >= 0) & (positions < len(table))).all()
    if not (in_range and same_marks(labels.present[positions], truth.present)):
        raise _DataUnavailableError(rows_data_mismatch(run.dataset))
    return table.take(positions)


def _evaluated_rows(run: Record) -> FeatureTable:
    """Return the rows of the truth against which `evaluate` scored a run."""
    try:
        with redirect_stderr(io.StringIO()):  # `evaluate` has told the reader's notes already
            truth = read_truth_again(run)
    except InputError:
        raise _DataUnavailableError(rows_data_changed(run.dataset)) from None
    if truth is None:
        raise _DataUnavailableError(rows_data_not_found(run.dataset, can_be_given=False))
    if truth.content_hash != run.dataset_hash:
        raise _DataUnavailableError(rows_data_changed(run.dataset))
    return truth.table()


def _excerpts(texts: Array) -> list[str]:
    """Join each row's texts on one line, and keep its start."""
    joined = (" | ".join(filter(None, cells)) for cells in texts.tolist())
    return [" ".join(text.split())[:EXCERPT_LENGTH] for text in joined]

"""Finding the identifiers and texts of a run's test rows in the data, since no run stores them."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial
from typing import NamedTuple

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.analysis.inspection import MethodMistakes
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
from mlbench.training.mistakes import Mistakes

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

    def rows_of(self, mistakes: MethodMistakes, positions: Array) -> DescribedRows:
        """Describe the rows at these positions among a method's mistakes."""
        if mistakes.kept is not None:
            return self._kept_rows(mistakes.runs[0], mistakes.rows.take(positions))
        ids, texts = np.empty(len(positions), object), np.empty(len(positions), object)
        start = 0
        for run in mistakes.runs:
            truth = load_truth(run)
            is_own = (positions >= start) & (positions < start + len(truth))
            ids[is_own], texts[is_own] = self._rows_of_run(run, truth, positions[is_own] - start)
            start += len(truth)
        return DescribedRows(ids.tolist(), texts.tolist())

    def _kept_rows(self, run: Record, rows: Mistakes) -> DescribedRows:
        """Describe rows that a model kept, of which only the numbers and wrong labels are known."""

        def agrees(present: Matrix) -> bool:
            if present.shape != rows.missed.shape:
                return False
            return not ((rows.missed > present).nnz or rows.extra.multiply(present).nnz)

        def find_table() -> FeatureTable:
            return _tested_rows(self._data_of(run), run, rows.numbers - 1, agrees)

        return self._described(rows.numbers, find_table, np.arange(len(rows.numbers)))

    def _rows_of_run(self, run: Record, truth: Labels, wanted: Array) -> DescribedRows:
        """Describe the rows at the `wanted` positions of a run's stored predictions."""
        stored = load_rows(run, "row_ids", len(truth))
        if stored is None:  # release 0.1.0 stored nothing of the rows
            fold = "" if run.fold is None else f" of fold {run.fold}"
            return DescribedRows([f"{row + 1}{fold}" for row in wanted], [""] * len(wanted))
        if not all(isinstance(cell, int) for cell in stored):  # release 0.2.0 stored it all
            texts = load_rows(run, "texts", len(truth)) or [""] * len(truth)
            return DescribedRows([stored[row] for row in wanted], [texts[row] for row in wanted])
        numbers = np.array(stored)

        def find_table() -> FeatureTable:
            if run.protocol == EXTERNAL:
                return _evaluated_rows(run)
            agrees = partial(same_marks, truth.present)
            return _tested_rows(self._data_of(run), run, numbers - 1, agrees)

        return self._described(numbers, find_table, wanted)

    def _described(
        self, numbers: Array, find_table: Callable[[], FeatureTable], wanted: Array
    ) -> DescribedRows:
        """Describe the `wanted` rows of a table, or only number them if it cannot be found."""
        ids, texts = numbers[wanted], [""] * len(wanted)
        try:
            table = find_table()
        except _DataUnavailableError as error:
            if error.note not in self.notes:
                self.notes.append(error.note)
        else:
            if table.ids is not None:
                ids = table.ids[wanted]
            if table.texts is not None:
                texts = _excerpts(table.texts[wanted])
        return DescribedRows(list(map(str, ids.tolist())), texts)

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


def _tested_rows(
    data: Dataset, run: Record, positions: Array, agrees: Callable[[Matrix], bool]
) -> FeatureTable:
    """Return the rows at these positions, which are among the test rows unless it is a fold.

    `agrees` tells whether their labels in the data are those that the run saw.
    """
    table, labels = data.all_features, data.all_labels
    if run.fold is None:
        positions = positions + len(table) - len(data.tables[-1])
    # Showing another row's text would be worse than showing none.
    in_range = ((positions >= 0) & (positions < len(table))).all()
    if not (in_range and agrees(labels.present[positions])):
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

"""Notes that travel as Python's warnings, as they must from inside an estimator's `fit`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from mlbench.notes.note import Note
from mlbench.notes.runs import library_did_not_converge, library_warning


@contextmanager
def catching_notes() -> Iterator[list[Note]]:
    """Gather the warnings of a block as notes, each once. The list is filled as the block ends.

    `warnings.warn(note)` arrives as that note. Any other warning is a library's or the user's
    own, so it becomes a detail that says so.
    """
    notes: list[Note] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield notes
        finally:
            notes.extend(dict.fromkeys(map(_as_note, caught or ())))


def _as_note(warning: warnings.WarningMessage) -> Note:
    for argument in getattr(warning.message, "args", ()):
        if isinstance(argument, Note):
            return argument
    if issubclass(warning.category, ConvergenceWarning):
        return library_did_not_converge()
    return library_warning(warning.category.__name__, str(warning.message))

"""What the user is told on standard error: progress at once, and notes after the answer."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import first_few
from mlbench.notes.note import Note, in_brief
from mlbench.reports.text import printable

_MOST_SUBJECTS_NAMED = 3


class _Remark(NamedTuple):
    """A note and what it is about, such as a dataset. The subject is empty if the note says so."""

    subject: str
    note: Note


_waiting: ContextVar[list[_Remark] | None] = ContextVar("waiting_notes", default=None)


def tell(message: str) -> None:
    # Looked up on each call, since a live progress bar swaps the stream to print above itself.
    print(printable(message), file=sys.stderr, flush=True)


def tell_notes(notes: Iterable[Note], about: str = "") -> None:
    """Show notes in brief. Within `notes_at_the_end`, as in every command, they wait for the rest.

    `about` names their subject, such as a dataset, unless the notes do that themselves.
    """
    with notes_at_the_end() as waiting:
        waiting.extend(_Remark(about, note) for note in notes)


@contextmanager
def notes_at_the_end() -> Iterator[list[_Remark]]:
    """Hold back the notes of a block, and show each kind once when the outermost block ends."""
    waiting = _waiting.get()
    if waiting is not None:
        yield waiting
        return
    waiting = []
    token = _waiting.set(waiting)
    try:
        yield waiting
    finally:
        _waiting.reset(token)
        actionable = [remark for remark in waiting if not remark.note.is_detail]
        for alike in group_by(actionable, lambda remark: remark.note.code).values():
            for line in _lines_for_one_code(alike):
                tell(f"Note: {line}")


def _lines_for_one_code(remarks: Sequence[_Remark]) -> list[str]:
    with_subject = [remark for remark in remarks if remark.subject]
    covered = {remark.note for remark in with_subject}
    lines = in_brief(remark.note for remark in remarks if remark.note not in covered)
    return lines + _lines_by_subject(with_subject) if with_subject else lines


def _lines_by_subject(remarks: Sequence[_Remark]) -> list[str]:
    """Word the notes on the first subject, and only name the other subjects."""
    by_subject = group_by(remarks, lambda remark: remark.subject)
    first, *others = by_subject
    lines = in_brief(remark.note for remark in by_subject[first])
    if len({remark.note for remark in remarks}) == 1:
        return [f"{first_few([first, *others], _MOST_SUBJECTS_NAMED)}: {lines[0]}"]
    lines = [f"{first}: {line}" for line in lines]
    if others:
        lines[-1] += f" (Likewise {first_few(others, _MOST_SUBJECTS_NAMED)}.)"
    return lines

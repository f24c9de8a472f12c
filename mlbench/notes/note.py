"""A note: something that the user may want to know, and that stops nothing."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec

from mlbench._utils.grouping import group_by

Fields = ParamSpec("Fields")

# Of notes with the same code, a terminal shows this many.
MOST_OF_A_KIND = 2


class Note(str):
    """A code and its fields, which reads as a sentence.

    Programs act on `code` and `fields`, and files store them. The sentence is made from those
    whenever a note is made or loaded, so it names options in the words of whoever is calling now.
    It is a `str` so that `data.notes` and the like can be printed, joined and written as JSON.
    """

    code: str
    fields: Mapping[str, Any]

    def __new__(cls, code: str, fields: Mapping[str, Any], stored: str | None = None) -> "Note":
        try:
            sentence = KINDS[code].word(**fields)
        except (LookupError, TypeError, ValueError, AttributeError):
            # Another release may have other codes or fields, so a record has the sentence too.
            if stored is None:
                raise
            sentence = stored
        self = super().__new__(cls, sentence)
        self.code = code
        self.fields = fields
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Note, (self.code, self.fields, str(self))

    @property
    def is_detail(self) -> bool:
        """Whether it only describes what was done, so that a terminal leaves it out."""
        return self.code in KINDS and KINDS[self.code].is_detail

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "fields": dict(self.fields)}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Note":
        return Note(stored["code"], stored["fields"])


@dataclass(frozen=True)
class Kind(Generic[Fields]):
    """All the notes that have one code. Calling it with the fields makes one."""

    code: str
    word: Callable[Fields, str]
    is_detail: bool

    def __call__(self, *args: Fields.args, **kwargs: Fields.kwargs) -> Note:
        fields = inspect.signature(self.word).bind(*args, **kwargs)
        fields.apply_defaults()
        return Note(self.code, fields.arguments)


KINDS: dict[str, Kind[...]] = {}


def note(code: str, *, detail: bool = False) -> Callable[[Callable[Fields, str]], Kind[Fields]]:
    """Declare a kind of note, by the function that words its fields.

    The fields must be plain values that JSON can hold. A `detail` is a note on which the user
    cannot act: records, JSON and the report keep it, and a terminal does not show it.
    """

    def declare(word: Callable[Fields, str]) -> Kind[Fields]:
        if code in KINDS:
            raise ValueError(f"Two kinds of note have the code {code!r}.")
        kind = Kind(code, word, detail)
        KINDS[code] = kind
        return kind

    return declare


def in_brief(notes: Iterable[Note]) -> list[str]:
    """Choose what a terminal shows: each note once, no details, and the first few of each kind.

    Give the worst of a kind first.
    """
    actionable = [note for note in dict.fromkeys(notes) if not note.is_detail]
    lines: list[str] = []
    for alike in group_by(actionable, lambda note: note.code).values():
        lines.extend(alike[:MOST_OF_A_KIND])
        if len(alike) > MOST_OF_A_KIND:
            lines[-1] += f" ({len(alike) - MOST_OF_A_KIND} more like this.)"
    return lines

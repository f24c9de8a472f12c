"""What the user says of a score table: which column plays which role, and what a file holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.readers.tables.affixes import shared_ends

ROLES = ("dataset", "method", "metric", "score", "repeat")
_OF_A_FILE = tuple(role for role in ROLES if role != "score")
_STATEMENT = re.compile(rf"(?:(.+):)??({'|'.join(ROLES)})=(.+)", re.DOTALL)
_FIELD = re.compile(r"\{(\w*)\}")


@dataclass
class TableRoles:
    """For one table, the positions of each role's `columns`, and the names that all rows share."""

    columns: dict[str, list[int]] = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.columns or self.shared)


class Roles:
    """Statements of the forms `ROLE=COLUMN`, `FILE:ROLE=NAME` and `{ROLE}.csv`."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts = list(dict.fromkeys(texts))
        self._unused = dict.fromkeys(self._texts)
        self._headings: dict[str, None] = {}
        for text in self._texts:
            _check(text)

    def of(self, source: str, header: Sequence[str]) -> TableRoles:
        """Gather the statements that apply to a table."""
        found = TableRoles()
        self._headings.update(dict.fromkeys(filter(None, header)))
        for text in self._texts:
            said = _STATEMENT.fullmatch(text)
            if said and not said[1]:
                if (at := _position(said[3], header)) is not None:
                    found.columns.setdefault(said[2], []).append(at)
                    self._unused.pop(text, None)
            elif (names := _names_in(source, said[1] if said else text)) is not None:
                found.shared |= names | ({said[2]: said[3].strip()} if said else {})
                self._unused.pop(text, None)
        return found

    def require_all_used(self) -> None:
        """Refuse a statement that applied to no table, since it is probably misspelt."""
        for text in self._unused:
            said = _STATEMENT.fullmatch(text)
            cause = "no score table that was given has such a name."
            if said and not said[1]:
                cause = str(unknown_name("column", said[3], self._headings))
            raise InputError(f"{role_option(text)}: {cause}")


def role_option(text: str) -> str:
    """Spell a statement as its option, in quotes where a shell would need them."""
    return option("role", text, keyword="roles", quote=not re.fullmatch(r"[\w.:=/-]+", text))


def metrics_across(source: str, has_datasets: bool) -> InputError:
    """Describe a table with a column for each metric, which lacks its datasets or its methods."""
    role = "method" if has_datasets else "dataset"
    return InputError(
        f"{source}: its columns are metrics, so it needs one headed 'dataset' and one headed "
        f"'method'. Name what it lacks, as with {role_option(f'{role}=COLUMN')}, or "
        f"{role_option(f'{Path(source).name}:{role}=NAME')} if it has only one {role}."
    )


def name_pattern(files: Sequence[str], role: str) -> str:
    """Write the files' names with the role in place of the words in which they differ."""
    names = [Path(file).name for file in files]
    if len(set(names)) < len(names):
        names = ["/".join(Path(file).resolve().parts[-2:]) for file in files]
    start, end = shared_ends(names)
    return f"{start}{{{role}}}{end}"


def _check(text: str) -> None:
    said = _STATEMENT.fullmatch(text)
    fields = _FIELD.findall((said[1] or "") if said else text)
    if not said and not fields:
        raise InputError(
            f"{role_option(text)}: write ROLE=COLUMN, FILE:ROLE=NAME, or a file's name such as "
            f"{{method}}.csv. The roles are {', '.join(ROLES)}."
        )
    of_file = [*fields, *([said[2]] if said and said[1] else [])]
    if not set(of_file) <= set(_OF_A_FILE) or len(set(of_file)) < len(of_file):
        raise InputError(
            f"{role_option(text)}: a file has one each of {', '.join(_OF_A_FILE)}, and no more."
        )


def _position(wanted: str, header: Sequence[str]) -> int | None:
    for spell in (str, str.casefold):
        if spell(wanted.strip()) in (names := list(map(spell, header))):
            return names.index(spell(wanted.strip()))
    return None


def _names_in(source: str, pattern: str) -> dict[str, str] | None:
    """Match the end of a file's path, and return the names that stand in the pattern's fields."""
    parts = _FIELD.split(Path(pattern).as_posix())
    for path in (Path(source), Path(source).resolve()):
        longest, shortest = (
            re.search(
                "(?:^|/)"
                + "".join(
                    f"(?P<{part}>[^/]{length})" if at % 2 else re.escape(part)
                    for at, part in enumerate(parts)
                )
                + "$",
                path.as_posix(),
            )
            for length in ("+", "+?")
        )
        if longest and shortest:
            if longest.groups() != shortest.groups():
                raise InputError(
                    f"{source}: {pattern} could mean {' and '.join(longest.groups())}, or "
                    f"{' and '.join(shortest.groups())}. Spell one part out, and give it as "
                    f"{role_option('FILE:ROLE=NAME')}."
                )
            return longest.groupdict()
    return None

"""What the user says of a score table: which column plays which role, and what a file holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.readers.tables.columns import shared_ends

ROLES = ("dataset", "method", "metric", "score", "repeat")
_FILE_ROLES = tuple(role for role in ROLES if role != "score")
_STATEMENT = re.compile(rf"(?:(?P<file>.+):)??(?P<role>{'|'.join(ROLES)})=(?P<name>.+)", re.DOTALL)
_FIELD = re.compile(r"\{(\w*)\}")


@dataclass
class TableRoles:
    """For one table, the positions of each role's `columns`, and the names that all rows share."""

    columns: dict[str, list[int]] = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.columns or self.shared)


@dataclass(frozen=True)
class _Statement:
    """One text of the user's. Without a `file`, it gives its `role` to the column `name`.

    With one, the files that match have that name in that role, and those in the pattern's fields.
    """

    text: str
    file: str
    role: str = ""
    name: str = ""


class Roles:
    """Statements of the forms `ROLE=COLUMN`, `FILE:ROLE=NAME` and `{ROLE}.csv`."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._statements = [_read_statement(text) for text in dict.fromkeys(texts)]
        self._used: set[_Statement] = set()
        self._headings_seen: dict[str, None] = {}

    def of(self, source: str, header: Sequence[str]) -> TableRoles:
        """Gather the statements that apply to a table."""
        found = TableRoles()
        self._headings_seen.update(dict.fromkeys(filter(None, header)))
        for statement in self._statements:
            if statement.file:
                names = _names_in_path(source, statement.file)
                if names is None:
                    continue
                found.shared |= names
                if statement.role:
                    found.shared[statement.role] = statement.name
            else:
                position = _position(statement.name, header)
                if position is None:
                    continue
                found.columns.setdefault(statement.role, []).append(position)
            self._used.add(statement)
        return found

    def require_all_used(self) -> None:
        """Refuse a statement that applied to no table, since it is probably misspelt."""
        for statement in self._statements:
            if statement in self._used:
                continue
            cause = "no score table that was given has such a name."
            if not statement.file:
                cause = str(unknown_name("column", statement.name, self._headings_seen))
            raise InputError(f"{role_option(statement.text)}: {cause}")


def role_option(text: str) -> str:
    """Spell a statement as its option, in quotes where a shell would need them."""
    return option("role", text, keyword="roles", quote=not re.fullmatch(r"[\w.:=/-]+", text))


def name_pattern(files: Sequence[str], role: str) -> str:
    """Write the files' names with the role in place of the words in which they differ."""
    names = [Path(file).name for file in files]
    if len(set(names)) < len(names):
        names = ["/".join(Path(file).resolve().parts[-2:]) for file in files]
    start, end = shared_ends(names)
    return f"{start}{{{role}}}{end}"


def _read_statement(text: str) -> _Statement:
    statement = _Statement(text, file=text)
    if parts := _STATEMENT.fullmatch(text):
        statement = _Statement(text, parts["file"] or "", parts["role"], parts["name"].strip())
    file_roles = _FIELD.findall(statement.file)
    if not statement.role and not file_roles:
        raise InputError(
            f"{role_option(text)}: write ROLE=COLUMN, FILE:ROLE=NAME, or a file's name such as "
            f"{{method}}.csv. The roles are {', '.join(ROLES)}."
        )
    if statement.file and statement.role:
        file_roles.append(statement.role)
    if not set(file_roles) <= set(_FILE_ROLES) or len(set(file_roles)) < len(file_roles):
        raise InputError(
            f"{role_option(text)}: a file has one each of {', '.join(_FILE_ROLES)}, and no more."
        )
    return statement


def _position(wanted: str, header: Sequence[str]) -> int | None:
    """Find a heading as it is spelt, or else in any case."""
    if wanted in header:
        return header.index(wanted)
    folded = [heading.casefold() for heading in header]
    return folded.index(wanted.casefold()) if wanted.casefold() in folded else None


def _names_in_path(source: str, pattern: str) -> dict[str, str] | None:
    """Match the end of a file's path, and return the names that stand in the pattern's fields."""
    for path in (Path(source), Path(source).resolve()):
        # If greedy and lazy fields disagree, the pattern can be read in two ways.
        longest = re.search(_as_regex(pattern, "[^/]+"), path.as_posix())
        shortest = re.search(_as_regex(pattern, "[^/]+?"), path.as_posix())
        if not (longest and shortest):
            continue
        if longest.groups() != shortest.groups():
            raise InputError(
                f"{source}: {pattern} could mean {' and '.join(longest.groups())}, or "
                f"{' and '.join(shortest.groups())}. Spell one part out, and give it as "
                f"{role_option('FILE:ROLE=NAME')}."
            )
        return longest.groupdict()
    return None


def _as_regex(pattern: str, any_name: str) -> str:
    parts = _FIELD.split(Path(pattern).as_posix())  # text and fields, in turn
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = [f"(?P<{role}>{any_name})" for role in parts[1::2]]
    return f"(?:^|/){''.join(parts)}$"

"""Rearranging a score table's columns by the roles that the user gave them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.analysis.imported import headings
from mlbench.analysis.imported.roles import TableRoles, role_option
from mlbench.analysis.imported.values import are_measured, split_score


@dataclass(eq=False)
class Column:
    """`role` is one of a tidy table's keys, or `score`, if the user has settled it."""

    name: str
    cells: list[Any]
    role: str | None = None


def arrange(
    source: str,
    columns: Sequence[Column],
    roles: TableRoles,
    spell: Callable[[Any], str],
    notes: list[str],
) -> tuple[list[Column], list[int]]:
    """Return the columns with their roles, and the position that each row had before.

    `spell` gives a cell as text. The scores themselves are passed on as they are.
    """
    rows = list(range(len(columns[0].cells)))
    keys = _keys(columns, roles, spell, len(rows))
    taken = {at for positions in roles.columns.values() for at in positions}
    scores = [columns[at] for at in roles.columns.get("score", ())]
    for column in scores:
        column.role = "score"
    rest = [each for at, each in enumerate(columns) if at not in taken]
    numeric = [each for each in rest if any(split_score(spell(cell)) for cell in each.cells)]
    guessed = {
        role: each
        for each in reversed(rest)
        if (role := headings.role_of(each.name)) and not are_measured(map(spell, each.cells))
    }
    if len(lacking := {"dataset", "method"} - keys.keys() - guessed.keys()) == 1 and (
        roles.shared.keys() & {"dataset", "method"}
    ):
        # The file has one method, so its rows' names are the datasets; or the other way round.
        first = next((each for each in rest[:2] if each not in numeric), None)
        if first and first not in guessed.values() and any(map(spell, first.cells)):
            first.role = lacking.pop()
            keys[first.role] = rest.pop(rest.index(first))

    deviations = [each for each in numeric if headings.deviation_owner(each.name) is not None]
    others = [each for each in numeric if each not in (*guessed.values(), *deviations)]
    unused = [each for role, each in guessed.items() if role in keys]
    if scores:
        owners = {"", *(headings.words(headings.without_mean(each.name)) for each in scores)}
        unused += others
        unused += [each for each in deviations if headings.deviation_owner(each.name) not in owners]
    candidates = scores or [each for each in others if each.name]
    numbered = [each for each in candidates if headings.numbers_a_repeat(each.name)]
    if not lacking and len(numbered) > 1:
        unused += [each for each in (*candidates, *deviations) if each not in (*numbered, *unused)]
    kept = [each for each in (*keys.values(), *scores, *rest) if each not in unused]
    if named := [each.name for each in unused if each.name]:
        notes.append(f"these columns were not used: {', '.join(named)}.")

    if not lacking and len(numbered) > 1:
        return _stacked([each for each in kept if each not in numbered], numbered, rows)
    if not lacking and ("metric" in keys or (scores and "metric" in guessed)):
        _name_by_row(source, candidates, deviations, "metric" in roles.shared)
    # The first column names a wide table's rows, so those that the file shares go last.
    return sorted(kept, key=lambda each: each.role in roles.shared and bool(lacking)), rows


def _keys(
    columns: Sequence[Column], roles: TableRoles, spell: Callable[[Any], str], n_rows: int
) -> dict[str, Column]:
    """Make one column for each role. The cells of several are joined into one name."""
    keys = {}
    for role in ("dataset", "method", "metric", "repeat"):
        parts = [columns[at] for at in roles.columns.get(role, ())]
        if role in roles.shared:
            parts.insert(0, Column(role, [roles.shared[role]] * n_rows))
        if parts:
            key = "seed" if role == "repeat" else role
            rows = zip(*(map(spell, part.cells) for part in parts), strict=True)
            cells = [" ".join(filter(None, row)) for row in rows]
            keys[key] = Column(" and ".join(part.name for part in parts), cells, key)
    return keys


def _stacked(
    others: Sequence[Column], repeats: Sequence[Column], rows: list[int]
) -> tuple[list[Column], list[int]]:
    """Turn a column for each repeat into a row for each."""
    for column in others:
        column.cells = column.cells * len(repeats)
    names = [each.name for each in repeats for _ in rows]
    values = [cell for each in repeats for cell in each.cells]
    # A column of folds or seeds keeps its role, and the headings take the other.
    has_folds = any(not each.role and headings.role_of(each.name) == "fold" for each in others)
    heading = f"the columns {repeats[0].name} to {repeats[-1].name}"
    stacked = [Column(heading, names, "seed" if has_folds else "fold"), Column("value", values)]
    return [*others, *stacked], rows * len(repeats)


def _name_by_row(
    source: str, scores: Sequence[Column], deviations: Sequence[Column], is_shared: bool
) -> None:
    """Keep a lone column's heading out of its metric's name, which the rows give."""
    if len(scores) > 1 and is_shared:
        raise InputError(
            f"{source}: it has one metric, but the columns {scores[0].name} and {scores[1].name} "
            f"both hold numbers. Choose one, as with {role_option(f'score={scores[-1].name}')}."
        )
    if len(scores) == 1:
        scores[0].name = (
            "value (%)" if headings.MetricName.read(scores[0].name).percent else "value"
        )
        for column in deviations:
            column.name = "std"

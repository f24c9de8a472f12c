"""Which part of a table can be ranked, when some of its cells have no score.

A cell is *failed* if the method was tried and gave no result, and *absent* if nobody knows what it
would score. A failure is a loss. An absence says nothing, so it must not move any rank.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import first_few, listed

# The choices of `missing`. Under `rank-last`, the caller counts a table's empty cell as failed.
REMEDIES = ("auto", "drop-method", "drop-dataset", "rank-last")


def one_of_each_family(
    scores: pd.DataFrame, failed: pd.DataFrame, families: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Keep each family's fullest dataset, since other features of its examples add no evidence.

    Return the datasets that are kept, and notes on the others.
    """
    known_cells = (scores.notna() | failed).sum(axis=1)
    dropped, notes = set[str](), []
    for names in group_by(scores.index, lambda name: families.get(name, name)).values():
        if len(names) > 1:
            kept = max(names, key=known_cells.get)
            dropped.update(name for name in names if name != kept)
            notes.append(f"{', '.join(names)} have the same examples, so only {kept} is ranked.")
    return [name for name in scores.index if name not in dropped], notes


def rankable_part(
    scores: pd.DataFrame, failed: pd.DataFrame, missing: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the datasets × methods to rank, in which NaN counts as last, and notes on the rest."""
    notes = []
    has_a_score = scores.notna().any(axis=1)
    if not has_a_score.all():
        empty = ", ".join(scores.index[~has_a_score])
        notes.append(f"No method has a score on {empty}: left out of the ranks.")
    scores, failed = scores[has_a_score], failed[has_a_score]
    if missing == "drop-method":
        notes += _notes(
            scores.isna(), "{has} no score", "{it_is} left out of the ranks and the test"
        )
        return scores.dropna(axis="columns"), notes

    absent = scores.isna() if missing == "drop-dataset" else scores.isna() & ~failed
    notes += _notes(absent, "{has} no score", "no method is ranked there")
    shared = scores[~absent.any(axis=1)]
    return shared, notes + _notes(shared.isna(), "failed", "{it_is} ranked last there")


def methods_by_gap(gaps: pd.DataFrame) -> dict[Sequence[str], list[str]]:
    """Group the methods that have a gap by the datasets where they have it."""
    by_datasets = group_by(gaps.columns, lambda method: tuple(gaps.index[gaps[method]]))
    return {datasets: methods for datasets, methods in by_datasets.items() if datasets}


def _notes(gaps: pd.DataFrame, cause: str, fate: str) -> list[str]:
    """Say what became of each gap. `{has}` and `{it_is}` follow the number of methods."""
    notes = []
    for datasets, methods in methods_by_gap(gaps).items():
        has, it_is = ("has", "it is") if len(methods) == 1 else ("have", "they are")
        notes.append(
            f"{listed(methods)} {cause.format(has=has)} on {first_few(datasets)}, so "
            f"{fate.format(it_is=it_is)}."
        )
    return notes

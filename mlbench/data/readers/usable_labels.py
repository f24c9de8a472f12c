"""The last step for any format's labels: ancestors, dropping, and refusing the unlearnable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.labels import Labels
from mlbench.data.readers.options import BLANK, Reading
from mlbench.data.readers.tables.columns import name_finder
from mlbench.data.readers.tables.label_cells import is_dropped
from mlbench.notes.data import (
    advice_on_negatives,
    declaring,
    labels_without_negatives,
    unknown_labels,
)
from mlbench.notes.note import Note


def with_usable_labels(contents: Contents, reading: Reading) -> Contents:
    """Add each row's ancestors, leave out what `drop_label` names, and check what is unknown."""
    halves = tuple(half.closed() for half in contents.labels)
    if reading.drop_label:
        kept = kept_labels(contents.where, contents.label_names, reading)
        halves = tuple(half.take_labels(kept) for half in halves)
    n_unknown = sum(half.n_unknown for half in halves)
    if not n_unknown:
        _refuse_all_yes(contents.where, halves, reading)
        return replace(contents, labels=halves)
    for name, half in zip(("training", "test"), halves, strict=False):
        if half.n_unknown == half.n_cells:
            raise InputError(
                f"{contents.where}: every label of the {name} rows is unknown. Such rows can only "
                "be tagged by a model."
            )
    require_negatives(contents.where, halves, reading)
    note = unknown_labels(n_unknown, sum(half.n_cells for half in halves))
    objections = objections_to(Labels.stacked(halves), reading)
    return replace(
        contents, labels=halves, notes=(*contents.notes, note), objections=tuple(objections)
    )


def without_dropped(halves: Sequence[Labels], reading: Reading) -> tuple[Labels, ...]:
    """Leave out those of the labels that `drop_label` names. It may name others too."""
    kept = _not_dropped(halves[0].names, reading)
    return tuple(half.take_labels(kept) for half in halves)


def _not_dropped(names: Sequence[str], reading: Reading) -> list[int]:
    return [position for position, name in enumerate(names) if not is_dropped(name, reading)]


def _refuse_all_yes(where: object, halves: Sequence[Labels], reading: Reading) -> None:
    """Refuse labels that the options made yes throughout, as 2=yes does to a file of 1 and 2."""
    if not all(half.present.nnz == half.n_cells for half in halves):
        return
    cause = f"{where}: every row has every label, so there is nothing to learn."
    meanings = reading.label_meanings
    if "yes" in meanings.values() and reading.tag_column is None:
        example = "" if "1" in meanings else f", as in {declaring('1', 'no')}"
        raise InputError(f"{cause} Say which value means no{example}.")
    if reading.id and reading.drop and reading.tag_column and len(halves[0].names) > 1:
        raise InputError(
            f"{cause} If a column says whether a tag applies, remove the rows that say no."
        )


def kept_labels(where: object, names: Sequence[str], reading: Reading) -> list[int]:
    """Return the positions of the labels that are not dropped, and refuse a misspelt one."""
    find = name_finder(names)
    for name in reading.drop_label:
        if find(name) is None:
            cause = unknown_name("label", name, names, most=8)
            raise InputError(f"{where}: {option('drop-label')} names no label. {cause}")
    kept = _not_dropped(names, reading)
    if not kept:
        raise InputError(f"{where}: {option('drop-label')} leaves no label. Drop fewer.")
    return kept


def require_negatives(where: object, halves: Sequence[Labels], reading: Reading) -> None:
    """Refuse a half that is yes wherever it is known, on which any method would be perfect."""
    rows = ["rows"] if len(halves) == 1 else ["training rows", "test rows"]
    for half, its_rows in zip(halves, rows, strict=True):
        if half.n_unknown and half.present.nnz + half.n_unknown == half.n_cells:
            raise InputError(
                f"{where}: every label of its {its_rows} is yes or unknown, so a yes for "
                f"everything would score perfectly. {advice_on_negatives(_unknown_value(reading))}"
            )


def objections_to(labels: Labels, reading: Reading) -> list[Note]:
    """Object to the labels that are yes wherever they are known.

    One that is known to be on every row is what it seems, as a hierarchy's root is.
    """
    n_yes, n_unknown = labels.present.getnnz(axis=0), labels.unknown_cells.getnnz(axis=0)
    lacking = np.flatnonzero((n_yes > 0) & (n_unknown > 0) & (n_yes + n_unknown == len(labels)))
    names = [labels.names[label] for label in lacking]
    return [labels_without_negatives(names, _unknown_value(reading))] if names else []


def _unknown_value(reading: Reading) -> str | None:
    """Return a value that is taken for unknown, and could mean no instead."""
    meanings = reading.label_meanings
    if meanings.get(BLANK, "unknown" if reading.keep_unknown else None) == "unknown":
        return BLANK
    return next((value for value, meaning in meanings.items() if meaning == "unknown"), None)

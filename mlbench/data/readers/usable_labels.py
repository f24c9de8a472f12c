"""The last step for any format's labels: dropping some, and refusing what cannot be learnt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.labels import Labels
from mlbench.data.readers.options import BLANK, Reading
from mlbench.data.readers.tables.columns import name_finder
from mlbench.data.readers.tables.label_cells import declaring, is_dropped
from mlbench.notes.data import unknown_labels


def with_usable_labels(contents: Contents, reading: Reading) -> Contents:
    """Leave out the labels that `drop_label` names, and check what is unknown of the others."""
    halves = contents.labels
    if reading.drop_label:
        kept = kept_labels(contents.where, contents.label_names, reading)
        halves = tuple(half.take_labels(kept) for half in halves)
    n_unknown = sum(half.n_unknown for half in halves)
    if not n_unknown:
        return replace(contents, labels=halves)
    for name, half in zip(("training", "test"), halves, strict=False):
        if half.n_unknown == half.n_cells:
            raise InputError(
                f"{contents.where}: every label of the {name} rows is unknown. Such rows can only "
                "be tagged by a model."
            )
    require_negatives(contents.where, halves, reading)
    note = unknown_labels(n_unknown, sum(half.n_cells for half in halves))
    return replace(contents, labels=halves, notes=(*contents.notes, note))


def kept_labels(where: object, names: Sequence[str], reading: Reading) -> list[int]:
    """Return the positions of the labels that are not dropped, and refuse a misspelt one."""
    find = name_finder(names)
    for name in reading.drop_label:
        if find(name) is None:
            cause = unknown_name("label", name, names, most=8)
            raise InputError(f"{where}: {option('drop-label')} names no label. {cause}")
    kept = [position for position, name in enumerate(names) if not is_dropped(name, reading)]
    if not kept:
        raise InputError(f"{where}: {option('drop-label')} leaves no label. Drop fewer.")
    return kept


def require_negatives(where: object, halves: Sequence[Labels], reading: Reading) -> None:
    """Refuse labels that are yes wherever they are known, on which any method would be perfect.

    A label that is known to be on every row is what it seems, as a hierarchy's root is.
    """
    for half in halves:
        if half.n_unknown and half.present.nnz + half.n_unknown == half.n_cells:
            rows = "rows" if len(halves) == 1 else "training rows"
            raise InputError(
                f"{where}: every label of its {rows if half is halves[0] else 'test rows'} is yes "
                f"or unknown, so a yes for everything would score perfectly. {_as_no(reading)}"
            )
    labels = Labels.stacked(halves)
    n_yes, n_unknown = labels.present.getnnz(axis=0), labels.unknown_cells.getnnz(axis=0)
    lacking = np.flatnonzero((n_yes > 0) & (n_unknown > 0) & (n_yes + n_unknown == len(labels)))
    if lacking.size:
        name = labels.names[lacking[0]]
        raise InputError(
            f"{where}: the label '{name}' is yes or unknown in every row, so a yes for everything "
            f"would score perfectly. {_as_no(reading)} Or leave it out with "
            f"{option('drop-label', name, quote=True)}."
        )


def _as_no(reading: Reading) -> str:
    """Advise reading as no what is now taken for unknown."""
    declared = [value for value, said in reading.label_meanings.items() if said == "unknown"]
    if reading.keep_unknown and BLANK not in reading.label_meanings:
        return f"If a blank means no, give {declaring(BLANK, 'no')}."
    if declared:
        return f"If {declared[0]} means no, give {declaring(declared[0], 'no')} instead."
    return "Fill in some rows that lack it."

"""Notes on a dataset: its files, its split and the columns that would leak."""

from mlbench._utils.wording import counted
from mlbench.notes.note import note


@note("missing-features", detail=True)
def missing_features(count: int) -> str:
    return (
        f"Features lack {counted(count, 'value')}, held as NaN. A run fills each with its "
        "column's mean over the training rows."
    )


@note("unknown-labels")
def unknown_labels(count: int, total: int) -> str:
    return (
        f"{count:,} of the {total:,} labels are unknown. The metrics leave them out, and so does "
        "a method that takes a mask."
    )

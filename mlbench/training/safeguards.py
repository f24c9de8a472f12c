"""What a run does about copies of an example, as its record tells it."""

import numpy as np

from mlbench.data.dataset import Dataset, copies_of
from mlbench.notes.training import (
    copies_kept_together,
    copies_of_test_rows_left_out,
    declared_independent,
)
from mlbench.training.splits import copies_of_test_rows
from mlbench.training.testing import Tested


def safeguards_of(data: Dataset, folds: int | None) -> list[str]:
    """Say what keeps the runs on this dataset from leaking. All its folds get the same words.

    Runs are ranked together only if these notes agree in their codes and fields.
    """
    done = list(data.safeguards)
    if data.independent:
        done.append(declared_independent())
    copies = copies_of(data)
    if copies is None:
        return done
    if folds is None:
        leaked = copies_of_test_rows(data)
        copies = copies[: len(leaked)]
        if leaked.any() and not data.published:
            done.append(copies_of_test_rows_left_out(int(leaked.sum())))
            copies = copies[~leaked]
    if n_copies := len(copies) - len(np.unique(copies)):
        done.append(copies_kept_together(n_copies, search_only=folds is None))
    return done


def unrepeated_scores(data: Dataset, folds: int | None, tested: Tested) -> dict[str, object]:
    """Score the test rows of a published split that copy no training row, if some others do."""
    copies, n_train = copies_of(data), len(data.tables[0])
    if folds is not None or not data.published or copies is None:
        return {}
    is_repeat = np.isin(copies[n_train:], copies[:n_train])
    if not is_repeat.any():
        return {}
    new_rows = np.flatnonzero(~is_repeat)
    metrics = tested.metrics_of_rows(new_rows) if new_rows.size else {}
    return {"rows": len(new_rows), "metrics": metrics}

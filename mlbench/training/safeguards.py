"""What a run does about copies of an example, as its record tells it."""

import numpy as np

from mlbench._utils.wording import counted
from mlbench.data.dataset import Dataset, copies_of
from mlbench.training.splits import copies_of_test_rows
from mlbench.training.testing import Tested


def safeguards_of(data: Dataset, folds: int | None) -> list[str]:
    """Say what keeps the runs on this dataset from leaking. All its folds get the same words.

    Runs are ranked together only if these sentences agree, so rewording one sets older runs aside.
    """
    done = list(data.safeguards)
    if data.independent:
        done.append("The user declared the rows independent, so splits may part equal rows.")
    copies = copies_of(data)
    if copies is None:
        return done
    if folds is None:
        leaked = copies_of_test_rows(data)
        copies = copies[: len(leaked)]
        if leaked.any() and not data.published:
            done.append(
                f"Training left out {counted(int(leaked.sum()), 'row')} that a test row repeats."
            )
            copies = copies[~leaked]
    if n_copies := len(copies) - len(np.unique(copies)):
        splits = "The search's splits" if folds is None else "Splits"
        done.append(f"{splits} kept {counted(n_copies, 'repeated row')} with the original.")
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

"""What a run does about copies of an example, as its record tells it."""

import numpy as np

from mlbench.datasets.dataset import Dataset, copies_of
from mlbench.errors import counted
from mlbench.training.options import Options
from mlbench.training.protocol import Trained
from mlbench.training.splits import Part, copies_of_test_rows
from mlbench.training.testing import score


def safeguards_of(data: Dataset, folds: int | None) -> list[str]:
    """Say what keeps the runs on this dataset from leaking. All its folds get the same words."""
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


def unrepeated_scores(
    data: Dataset, folds: int | None, trained: Trained, test: Part, options: Options
) -> dict[str, object]:
    """Score the test rows of a published split that copy no training row, if some others do."""
    copies, n_train = copies_of(data), len(data.tables[0])
    if folds is not None or not data.published or copies is None:
        return {}
    new_rows = np.flatnonzero(~np.isin(copies[n_train:], copies[:n_train]))
    if len(new_rows) in (0, len(test)):
        return {}
    return {"rows": len(new_rows), "metrics": score(trained, test.take(new_rows), options).metrics}

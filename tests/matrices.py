"""One truth and one set of scores, in the forms that other tools give them."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

_RANDOM = np.random.default_rng(0)
TRUTH = pd.DataFrame(
    ((_RANDOM.random((40, 3)) < 0.25) | np.eye(3, dtype=bool)[np.arange(40) % 3]) * 1,
    index=pd.Index([f"r{row}" for row in range(40)], name="id"),
    columns=["billing", "delivery", "refund"],
)
SCORES = 0.3 * TRUTH + 0.7 * _RANDOM.random(TRUTH.shape)
TAGS = TRUTH.apply(lambda row: list(row.index[row == 1]), axis=1).rename("tags")


def top_two():
    """Return each row's best two log-probabilities, sparse and with the third far below them."""
    logs = np.log(SCORES.to_numpy())
    kept = logs > logs.min(axis=1, keepdims=True)
    return sparse.csr_matrix(logs * kept), np.where(kept, logs, -1e9)


def stacked():
    """Return what `predict_proba` does for several outputs."""
    return [np.c_[1 - SCORES[label], SCORES[label]] for label in SCORES]


@contextmanager
def warns_of(code, category=UserWarning, **fields):
    """Expect one warning that is a note with this code and these fields."""
    with pytest.warns(category) as caught:
        yield caught
    given = [warning.message.args[0] for warning in caught if warning.category is category]
    (note,) = (message for message in given if getattr(message, "code", None) == code)
    assert fields.items() <= note.fields.items()

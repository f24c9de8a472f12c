"""Methods that keep only some sparse features, where all would pass their size limits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from mlbench import ADML, LIFT, InputError, LabelPowerset, TrainingRows
from mlbench.methods import adml, lift, narrowing
from mlbench.methods.baselines import label_powerset
from mlbench.methods.persistence import export_estimator, restore_estimator
from tests.helpers import random_problem

X, Y = random_problem(90, 40, 3, density=0.3)
CASES = [
    (ADML(), adml, "MAX_SIDE", 20),
    (ADML(), adml, "MAX_DICTIONARY_ENTRIES", 500),
    (LIFT(), lift, "MAX_CENTRE_ENTRIES", 400),
    (LabelPowerset(), label_powerset, "MAX_POWERSET_WEIGHTS", 160),
    (LabelPowerset(base="linear-svm"), label_powerset, "MAX_POWERSET_WEIGHTS", 160),
]


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([0.2, 0.9]))
def test_the_kept_columns_are_those_most_correlated_with_the_labels(seed, count, density):
    rows = sparse.random(90, 15, density, "csr", random_state=seed)
    merits = np.square(np.corrcoef(rows.toarray().T, Y.T)[:15, 15:]).sum(axis=1)
    # A constant column or label has no correlation.
    padded = sparse.hstack([rows, np.ones((90, 1)), np.zeros((90, 1))], "csr")
    found = narrowing.narrowed(TrainingRows(padded, np.c_[Y, np.ones(90)] == 1), count)
    assert found.columns.tolist() == sorted(np.argsort(-merits)[:count])
    assert (rows[:, found.columns] != found.rows.X).nnz == 0


@pytest.mark.parametrize(("model", "module", "limit", "value"), CASES)
def test_past_a_limit_a_method_is_itself_on_the_kept_columns(
    model, module, limit, value, monkeypatch
):
    rows = sparse.csr_matrix(X)
    assert clone(model).fit(rows, Y).columns_ is None
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="limit"):  # too few columns would be left
        clone(model).fit(rows, Y)

    monkeypatch.setattr(narrowing, "KEPT_COLUMNS", 10)
    with pytest.raises(InputError, match="limit"):
        clone(model).fit(X, Y)
    narrow = clone(model).fit(rows, Y)
    kept = rows[:, narrow.columns_]
    assert 10 <= kept.shape[1] < 40
    expected = clone(model).fit(kept, Y).decision_function(kept)
    for fitted in (narrow, restore_estimator(export_estimator(narrow))):
        for stored in (rows, X):
            np.testing.assert_allclose(fitted.decision_function(stored), expected, atol=1e-9)


def test_adml_refuses_weights_that_keeping_fewer_columns_would_not_shrink():
    X, Y = sparse.eye(20, 2**20, format="csr"), np.ones((20, 50), bool)
    with pytest.raises(InputError, match="Features × labels"):
        ADML().fit(X, Y)

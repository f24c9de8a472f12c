"""An estimator's bad output fails its run, with the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

import mlbench
from mlbench import MLFro
from tests.helpers import random_problem

X, Y = random_problem(40, 4, 3)
DATA = mlbench.Dataset.from_arrays(X[:30], Y[:30], X[30:], Y[30:])


def with_one(value, dtype=float):
    def spoil(output):
        output = output.astype(dtype)
        output.flat[-1] = value
        return output

    return spoil


FAULTS = {
    "all NaN": (lambda output: output * np.nan, "NaN"),
    "one NaN": (with_one(np.nan), "NaN"),
    "one infinity": (with_one(np.inf), "infinite"),
    "one None": (with_one(None, object), "None, not a number"),
    "nothing": (lambda output: None, "None, not a number"),
    "text": (lambda output: output.astype(int).astype(str), "not a number"),
    "complex": (lambda output: output + 1j, "not a number"),
    "masked": (lambda output: np.ma.masked_array(output, True), "masked"),
    "ragged": (lambda output: [[0], [0, 1]], "unequal lengths"),
    "a row short": (lambda output: output[1:], "shape"),
    "too many columns": (lambda output: np.c_[output, output, output], "shape"),
}
# Each is a class, and the method of it that a run uses.
PLACES = [
    (Ridge, "predict"),
    (LogisticRegression, "decision_function"),
    (LogisticRegression, "predict"),
    (MLFro, "compute_scores"),
    (MLFro, "decide"),
    (MLFro, "decision_function"),
    (MLFro, "predict"),
]


def run_changed(base, method, change):
    def changed(self, *arguments):
        return change(getattr(base, method)(self, *arguments))

    members = {method: changed, "search_space": {}}
    if (base, method) == (LogisticRegression, "decision_function"):
        members["predict"] = lambda self, X: base.decision_function(self, X) > 0
    estimator = type("Mine", (base,), members)
    return mlbench.run([estimator], [DATA], in_process=True).records[0]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("base", "method"), PLACES)
def test_bad_output_fails_the_run(base, method, fault):
    change, cause = FAULTS[fault]
    record = run_changed(base, method, change)
    assert record.status == "failed"
    assert cause in record.error


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_decisions_fail_the_run_though_the_scores_are_good(fault):
    class Scored(Ridge):
        def decision_function(self, X):
            return Ridge.predict(self, X)

    change, cause = FAULTS[fault]
    record = run_changed(Scored, "predict", change)
    assert record.status == "failed"
    assert "predict gave" in record.error
    assert cause in record.error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda each: [np.c_[1 - p, p] for p in each.T][1:], "2 matrices for 3 labels"),
        (lambda each: [np.c_[p, p * np.nan] for p in each.T], "NaN"),
        (lambda each: [np.c_[p, p, p] for p in each.T], "for one label"),
    ],
)
def test_a_bad_list_of_probabilities_fails_the_run(change, cause):
    class Listed(Ridge):
        def predict_proba(self, X):
            return self.predict(X)

    assert cause in run_changed(Listed, "predict_proba", change).error


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, pd.DataFrame, sparse.csr_matrix, lambda each: each.astype(object)]
)
def test_numbers_may_come_in_any_container(form):
    expected = run_changed(Ridge, "predict", np.asarray).metrics
    assert run_changed(Ridge, "predict", form).metrics == pytest.approx(expected)


def test_labels_are_fitted_one_by_one_only_if_scikit_learn_asks_for_that():
    class Faulty(Ridge):
        def fit(self, X, y):
            if y.ndim == 2:
                raise ValueError("my weights should be a 1d array")
            return super().fit(X, y)

    by_label, faulty = mlbench.run([LogisticRegression, Faulty], [DATA], in_process=True).records
    (note,) = by_label.warnings
    assert (note.code, note.is_detail) == ("fitted-per-label", False)
    assert (by_label.status, faulty.status) == ("ok", "failed")
    assert "my weights" in faulty.error

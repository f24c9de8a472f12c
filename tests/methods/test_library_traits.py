"""Estimators that behave as BOOMER and XGBoost do, without those libraries."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import mlbench as package
from mlbench.methods.spec import parse_methods, spell_value
from tests.helpers import random_problem, write_problem

MODULE = '''
import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


class Rules(BaseEstimator):
    """Its seeds start at 1, some settings are text, and only one loss gives probabilities."""

    def __init__(self, random_state=None, loss=None, sampling=None, shrinkage=1.0):
        self.random_state = random_state
        self.loss = loss
        self.sampling = sampling
        self.shrinkage = shrinkage

    def fit(self, x, y, **kwargs):
        if self.random_state is not None and self.random_state < 1:
            raise ValueError('Invalid value given for parameter "random_state"')
        x = np.c_[x, np.ones(len(x))]
        self.weights_ = self.shrinkage * np.linalg.lstsq(x, 2 * y.reshape(len(x), -1) - 1)[0]
        if self.sampling != "none":
            random = np.random.default_rng(self.random_state)
            self.weights_ *= random.uniform(0.7, 1.3, self.weights_.shape)
        return self

    def predict(self, x, **kwargs):
        scores = x @ self.weights_[:-1] + self.weights_[-1]
        return scores if kwargs.get("predict_scores") else (scores > 0).astype(np.uint8)

    def predict_proba(self, x, **kwargs):
        if self.loss == "hinge":
            raise RuntimeError("No probabilities with this loss")
        positive = expit(self.predict(x, predict_scores=True))
        return np.c_[1 - positive, positive] if positive.shape[1] == 1 else positive


class Advised(Rules):
    predict_proba = None

    def decision_function(self, x):
        return self.predict(x, predict_scores=True)


class Broken(Rules):
    def fit(self, x, y):
        raise ValueError("Nothing to do with seeds")


def shift_in_place(x):
    x += 100
    return x


def in_a_pipeline():
    return make_pipeline(FunctionTransformer(shift_in_place), Rules())


class Trees(Rules):
    """It takes sparse rows, in which an absent value is missing, and so is no zero."""

    def fit(self, x, y):
        self.was_sparse_ = sparse.issparse(x)
        return super().fit(x.toarray() if self.was_sparse_ else x, y)

    def predict(self, x, **kwargs):
        assert sparse.issparse(x) == self.was_sparse_
        assert not self.was_sparse_ or x.data.all()
        return super().predict(x, **kwargs)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
'''
IN_PLACE_OF_ZERO = 2**31 - 1


def with_stored_zeros(X):
    return sparse.csr_matrix((X.ravel(), np.indices(X.shape).reshape(2, -1)))


@pytest.fixture(autouse=True)
def library():
    Path("library.py").write_text(MODULE)
    write_problem(Path("toy"), *random_problem(90, 5, 3))
    yield
    sys.modules.pop("library", None)


@pytest.fixture
def run(mlbench):
    def first_record(method, *flags, status=0):
        flags = "-d", "toy", "--folds=2", "--in-process", "--format=json", *flags
        return json.loads(mlbench("run", "-m", method, *flags, status=status).stdout)[0]

    return first_record


def test_a_refused_seed_of_zero_becomes_one_that_no_other_repeat_has(run):
    records = [run("library:Rules", f"--seed={seed}") for seed in (0, 1)]
    assert [record["parameters"]["random_state"] for record in records] == [IN_PLACE_OF_ZERO, 1]
    stored = sorted(package.load_results("results/runs").records, key=lambda run: run.seed)
    codes = [[note.code for note in run.warnings] for run in stored if run.fold == 0]
    assert codes == [["seed-replaced"], []]
    assert records[0]["metrics"]["auc"] > 0.8


def test_an_estimator_that_takes_zero_keeps_it(run):
    assert run("sklearn.linear_model:Ridge")["parameters"]["random_state"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "seed"),
    [
        ("library:Rules:shrinkage=0.1|1", "random_state"),
        ("library:in_a_pipeline:rules__shrinkage=1", "rules__random_state"),
        ("binary-relevance:base=library:Rules", "base__random_state"),
        ("classifier-chain:base=library:in_a_pipeline", "base__rules__random_state"),
    ],
)
def test_the_second_fit_is_as_if_that_seed_had_been_given(run, method, seed):
    assert run(method)["metrics"] == run(f"{method},{seed}={IN_PLACE_OF_ZERO}")["metrics"]


def test_another_error_is_not_taken_for_a_refused_seed(run):
    record = run("library:Broken", status=1)
    assert (record["error"], record["warnings"]) == ("ValueError: Nothing to do with seeds", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["library:{}:loss=hinge", "rakel:subset_size=1,base=library:{},base__loss=hinge"]
)
def test_settings_without_probabilities_get_advice_that_works(run, method):
    assert "decision_function" in run(method.format("Rules"), status=1)["error"]
    assert run(method.format("Advised"))["metrics"]["auc"] > 0.8


@pytest.mark.parametrize(("written", "value"), [("none", None), ("'none'", "none"), ("'5'", "5")])
def test_a_value_in_quotes_is_text_and_its_record_says_so(run, written, value):
    record = run(f"library:Rules:sampling={written}")
    assert record["parameters"]["sampling"] == value
    assert parse_methods([record["specification"]])[0].fixed == {"sampling": value}


@given(st.sampled_from(["none", "True", "1e3", "nan", "''", "'a'"]) | st.text("ae1.'", min_size=1))
def test_any_text_is_read_back_as_it_was_spelt(text):
    (spec,) = parse_methods([f"sklearn.linear_model:Ridge:solver={spell_value(text)}"])
    assert spec.fixed == {"solver": text}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["library:Rules", "library:Trees"])
@pytest.mark.parametrize("density", [0.1, 1])
def test_a_model_scores_rows_alike_whether_they_come_sparse_or_dense(method, density):
    X, Y = random_problem(300, 30, 3, density=density)
    data = package.Dataset.from_arrays(X[:200], Y[:200])
    model = package.train(method, data, folds=2, progress=False)
    X, Y = X[200:], Y[200:]
    probabilities = model.predict_proba(X)
    for rows in sparse.csr_matrix(X), with_stored_zeros(X):
        assert np.allclose(model.predict_proba(rows), probabilities)
    assert probabilities[Y == 1].mean() > probabilities[Y == 0].mean() + 0.1


def test_a_model_file_is_refused_before_any_fit(mlbench):
    refused = mlbench("train", "-m", "library:Broken", "-d", "toy", "--out=m.model", status=2)
    assert "MultiLabelClassifier" in refused.stderr

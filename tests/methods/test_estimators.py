import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlbench import CPLST, LEML, LRML, InputError, MLFro, MLNone, MLTrace, RAkEL, TrainingRows
from mlbench.estimator.base import record_convergence
from mlbench.methods.spec import parse_methods
from mlbench.solvers.optimisation import Solution
from tests.helpers import random_problem
from tests.matrices import warns_of

MODELS = [LRML(0.05, 2), MLTrace(0.05), MLFro(0.05), MLNone(), CPLST(0.05, 2), LEML(0.05, 2)]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
every_shape = pytest.mark.parametrize("shape", [(50, 8, 5), (15, 40, 5), (30, 3, 9)])


@pytest.mark.parametrize("shape", [(50, 8, 5), (15, 40, 5), (30, 1, 9), (400, 300, 2)])
def test_ml_fro_is_ridge(shape):
    X, Y = random_problem(*shape)
    model, ridge = MLFro(0.3).fit(X, Y), Ridge(alpha=0.3 * len(X)).fit(X, Y)
    np.testing.assert_allclose(model.coef_, ridge.coef_, atol=1e-10)
    np.testing.assert_allclose(model.decision_function(X), ridge.predict(X), atol=1e-10)
    np.testing.assert_array_equal(model.predict(X), ridge.predict(X) > 0.5)
    expected = np.sum((Y - ridge.predict(X)) ** 2) / len(X) + 0.3 * np.sum(ridge.coef_**2)
    assert model.objective_ == pytest.approx(expected)
    candidate = parse_methods(["ml-fro"])[0].trainer(TrainingRows(X, Y)).fit_candidate({"C": 0.3})
    np.testing.assert_allclose(candidate.coef_, ridge.coef_, atol=1e-10)
    assert candidate.objective_ == pytest.approx(expected)


def test_ml_fro_without_a_penalty_is_least_norm_on_many_dependent_features():
    X, Y = random_problem(400, 150, 3)
    X = np.c_[X, X]
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ Y
    for C in (0, 1e-13):
        np.testing.assert_allclose(MLFro(C).fit(X, Y).coef_.T, expected, atol=1e-8)


@every_shape
def test_ml_none_is_the_least_norm_solution(shape):
    X, Y = random_problem(*shape)
    X = np.c_[X, X[:, 0], np.full(len(X), 0.1)]
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ Y
    np.testing.assert_allclose(MLNone().fit(X, Y).coef_.T, expected, atol=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_least_squares_ignores_the_units_and_origin_of_a_column(storage):
    X, Y = random_problem(60, 8, 3, density=0.3)
    X[:, 0] = np.arange(60)
    moved = storage(X * np.logspace(0, 7, 8) + np.eye(8)[0] * 1.7e9)
    expected = MLNone().fit(X, Y).decision_function(X)
    np.testing.assert_allclose(MLNone().fit(moved, Y).decision_function(moved), expected, atol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(100, 300), (300, 100)])
@pytest.mark.parametrize("large", [1, 5, 99])
def test_columns_in_large_units_do_not_hide_the_others(storage, shape, large):
    X, Y = random_problem(*shape, 3, density=0.1)
    X[:, 0] = np.arange(len(X))
    X[:, :large] *= 1e6
    expected = Ridge(0.001 * len(X), solver="svd").fit(X, Y).predict(X)
    found = MLFro(0.001).fit(storage(X), Y).decision_function(storage(X))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@every_shape
def test_cplst_follows_its_definition(shape):
    X, Y = random_problem(*shape)
    alpha, centred, Z = 0.2 * len(X), X - X.mean(axis=0), Y - Y.mean(axis=0)
    hat = centred @ np.linalg.solve(centred.T @ centred + alpha * np.eye(X.shape[1]), centred.T)
    V = np.linalg.svd(Z.T @ hat @ Z)[0][:, :2]
    expected = Ridge(alpha).fit(X, Z @ V).predict(X) @ V.T + Y.mean(axis=0)
    np.testing.assert_allclose(CPLST(0.2, 2).fit(X, Y).decision_function(X), expected, atol=1e-9)
    full = CPLST(0.2, Y.shape[1]).fit(X, Y)
    np.testing.assert_allclose(full.coef_, MLFro(0.2).fit(X, Y).coef_, atol=1e-10)


@every_model
@pytest.mark.parametrize("shape", [(60, 10, 4), (20, 50, 4), (400, 300, 4)])
def test_storage_does_not_change_the_fit(model, shape):
    X, Y = random_problem(*shape, density=0.25 if shape[0] < 100 else 0.02)
    X = np.clip(np.abs(40 * X), 0, 255).astype(np.uint8)
    expected = clone(model).fit(X.astype(float), Y).coef_
    for storage in (np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix):
        found = clone(model).fit(storage(X), storage(Y)).coef_
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_wide_sparse_data_stays_sparse():
    X = sparse.random(
        300, 100_000, density=0.001, format="csr", random_state=np.random.default_rng(0)
    )
    tracemalloc.start()
    LRML().fit(X, random_problem(300, 2, 4)[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 100_000 * 8 / 10


def test_data_past_the_limit_is_refused():
    with pytest.raises(InputError, match="Features × labels is 60,000,000, past MLFro's limit"):
        MLFro().fit(sparse.eye(7000, 2_000_000), np.ones((7000, 30)))


@every_model
@given(
    X=arrays(float, (6, 3), elements=st.sampled_from([0, 0.1, 1, -3])),
    Y=arrays(bool, (6, 4)),
    rows=st.integers(1, 6),
)
def test_degenerate_data_is_fitted_no_worse_than_by_its_means(model, X, Y, rows):
    X, Y = X[:rows], Y[:rows]
    scores = clone(model).fit(X, Y).decision_function(X)
    assert np.sum((Y - scores) ** 2) <= np.sum((Y - Y.mean(axis=0)) ** 2) + 1e-9


@pytest.mark.parametrize(("theta", "count"), [(0, 0), (3, 3), (0.5, 3), (0.01, 1), (0.9, 5)])
def test_a_share_of_theta_is_taken_of_the_rank(theta, count):
    X, Y = random_problem(40, 6, 10)
    assert LRML(theta=theta).fit(np.c_[X, X], Y).theta_ == count


def test_a_rank_beyond_the_labels_is_capped_with_a_warning():
    with warns_of("rank-above-labels", parameter="theta", value=9, n_labels=4):
        assert LRML(theta=9).fit(*random_problem(40, 6, 4)).theta_ == 4


def test_a_single_label_is_scored_the_right_way_up():
    assert cross_val_score(MLFro(), *random_problem(120, 6, 1), scoring="roc_auc").min() > 0.8


def test_too_many_features_for_variance_control_are_refused_before_any_search():
    rows = TrainingRows(sparse.eye(4, 6001, format="csr"), np.eye(4, dtype=bool))
    LRML().check_size(rows)
    LRML(solver="sgd", variance_control=False).check_size(rows)
    with pytest.raises(InputError, match="With variance control"):
        LRML(solver="sgd").check_size(rows)


def test_a_fit_that_stops_early_warns():
    with warns_of("did-not-converge", ConvergenceWarning, iterations=2):
        model = LRML(max_iter=2).fit(*random_problem(40, 10, 6))
    assert not model.converged_


@pytest.mark.parametrize("model", [LRML(), RAkEL()], ids=str)
def test_that_warning_names_max_iter_only_where_there_is_one(model):
    has_max_iter = "max_iter" in model.get_params()
    with warns_of("did-not-converge", ConvergenceWarning, has_max_iter=has_max_iter):
        record_convergence(model, Solution(np.zeros((1, 1)), 0, 5, converged=False))


@pytest.mark.parametrize(
    "model",
    [
        LRML(C=-1),
        LRML(theta=1.5),
        LRML(theta=True),
        MLFro(np.nan),
        MLTrace(max_iter=0),
        CPLST(1, 0),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused(model):
    with pytest.raises(InputError, match="must be"):
        model.fit(*random_problem(10, 2, 2))


def test_bad_data_is_refused():
    X, Y = random_problem(10, 2, 2)
    with pytest.raises(InputError, match="only 0 and 1"):
        LRML().fit(X, 2 * Y - 1)
    with pytest.raises(ValueError, match="NaN"):
        LRML().fit(X * np.nan, Y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        LRML().fit(X[1:], Y)
    with pytest.raises(NotFittedError):
        LRML().predict(X)


@pytest.mark.parametrize("labels", [2, 5])
@pytest.mark.parametrize("scoring", ["f1_micro", "roc_auc", "average_precision"])
def test_estimators_work_in_scikit_learn(scoring, labels):
    X, Y = random_problem(120, 6, labels)
    pipeline = make_pipeline(StandardScaler(), MLTrace())
    grid = {"mltrace__C": [100, 0.01]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, error_score="raise")
    assert search.fit(pd.DataFrame(X), Y).best_params_ == {"mltrace__C": 0.01}
    assert cross_val_predict(pipeline, X, Y, method="decision_function").shape == Y.shape


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    parse_methods(["all", "lrml:loss=logistic,ridge=0.01,kernel=rbf", "ml-fro:loss=squared-hinge"]),
    ids=lambda spec: spec.name,
)
def test_a_final_fit_owes_nothing_to_the_search(method):
    X, Y = random_problem(50, 10, 6)
    trainer = method.trainer(TrainingRows(X, Y))
    axes = trainer.axes(method.search_space())
    trainer.fit_candidate(
        {axis.name: axis.values[len(axis.values) // 2] for axis in axes}
        | {axis.name: axis.values[1] for axis in axes[-1:]}
    )
    model = trainer.fit({axis.name: axis.values[len(axis.values) // 2] for axis in axes})
    np.testing.assert_array_equal(
        model.decision_function(X), clone(model).fit(X, Y).decision_function(X)
    )


@pytest.mark.parametrize("kind", [CPLST, LEML])
def test_no_n_components_means_all(kind):
    assert kind(n_components=None).fit(*random_problem(40, 6, 4)).n_components_ == 4

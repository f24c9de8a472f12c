import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import LinAlgError
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from mlbench import CPLST, LEML, LRML, InputError, MLFro, MLMax, MLNone, MLTrace, TrainingRows
from mlbench.methods import problems
from mlbench.methods.linear import ml_fro
from mlbench.methods.spec import parse_methods
from mlbench.solvers import kernel
from mlbench.solvers.kernel import kernel_times
from tests.helpers import random_problem


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_exact_kernel_is_kernel_ridge_with_a_free_intercept(storage):
    X, Y = random_problem(70, 5, 3, density=0.4)
    X, Y, new = np.r_[X[:50], X[:5]], np.r_[Y[:50], Y[:5]], X[50:]
    gamma = 1 / cdist(X, X, "sqeuclidean").mean()
    K, ones = np.exp(-gamma * cdist(X, X, "sqeuclidean")), np.ones((55, 1))
    system = np.block([[K + 55 * 0.01 * np.eye(55), ones], [ones.T, np.zeros((1, 1))]])
    solved = np.linalg.solve(system, np.r_[Y, np.zeros((1, 3))])
    expected = np.exp(-gamma * cdist(new, X, "sqeuclidean")) @ solved[:-1] + solved[-1]
    model = MLFro(0.01, kernel="rbf").fit(storage(X), Y)
    assert model.gamma_ == pytest.approx(gamma)
    for rows in (new, sparse.csr_matrix(new)):
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [LRML(), MLTrace(loss="logistic"), MLFro(), MLMax(0.3), MLNone(), CPLST(), LEML()],
    ids=str,
)
def test_landmarks_give_the_linear_method_on_nystroem_features(model):
    X, Y = random_problem(90, 5, 4)
    model.set_params(kernel="rbf", gamma=0.1, landmarks=15, tol=1e-12).fit(X, Y)
    found, landmarks = model.decision_function(X), model.landmarks_
    assert len(landmarks) == 15
    features = Nystroem(gamma=0.1, n_components=15).fit(landmarks).transform(X)
    model.set_params(kernel="linear", gamma=None, landmarks=None).fit(features, Y)
    np.testing.assert_allclose(found, model.decision_function(features), atol=1e-3)


def test_the_kernel_learns_what_no_linear_predictor_can():
    X = np.random.default_rng(0).normal(size=(600, 2)) + 1e8
    Y = np.c_[(X - 1e8).prod(axis=1) > 0, np.linalg.norm(X - 1e8, axis=1) > 1.2]
    linear, rbf = (MLFro(1e-4, kernel=kind).fit(X[:400], Y[:400]) for kind in ("linear", "rbf"))
    assert linear.score(X[400:], Y[400:]) < 0.5 < 0.85 < rbf.score(X[400:], Y[400:])


def left_out(model, X, Y, draft=False):
    return model.train_out_of_fold(TrainingRows(X, Y == 1), draft)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 100), st.sampled_from([None, 8]), st.sampled_from([0.01, 1, 100]))
def test_leave_one_out_scores_are_those_of_refitting(seed, landmarks, penalty):
    X, Y = random_problem(25, 4, 3, seed)
    model = MLFro(penalty / 25, kernel="rbf", gamma=0.1, landmarks=landmarks)
    positions, found = left_out(model, X, Y)
    features = Nystroem(gamma=0.1, n_components=landmarks or 25).fit(model.landmarks_).transform(X)
    expected = cross_val_predict(Ridge(penalty), features, Y, cv=LeaveOneOut())
    assert positions.tolist() == list(range(25))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_wide_data_is_ridge_regression_in_the_dual(storage, monkeypatch):
    monkeypatch.setattr(problems, "MAX_GRAM_SIZE", 0)
    X, Y = random_problem(30, 80, 3, density=0.3)
    X[:, 0] += 1e6
    model, peer = MLFro(0.1), Ridge(3, solver="svd")
    assert model.get_out_of_fold_kind(TrainingRows(storage(X), Y == 1)) == "leave-one-out"
    found = left_out(model, storage(X), Y)[1]
    np.testing.assert_allclose(found, cross_val_predict(peer, X, Y, cv=LeaveOneOut()), atol=1e-7)
    np.testing.assert_allclose(model.coef_, peer.fit(X, Y).coef_, atol=1e-8)
    np.testing.assert_allclose(model.compute_scores(X), peer.predict(X), atol=1e-7)
    least = np.sum((Y - peer.predict(X)) ** 2) / 30 + 0.1 * np.sum(peer.coef_**2)
    assert model.objective_ == pytest.approx(least)


@pytest.mark.slow
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [MLFro(1e-4), MLFro(1e-4, landmarks=300), MLTrace(0.005), CPLST(C=1e-4, n_components=2)],
    ids=str,
)
def test_single_precision_agrees_with_double(storage, model):
    X, Y = random_problem(1100, 40, 4, density=0.3)
    X[:, 0] += 1e4
    X, Y, new = storage(X[:1000]), Y[:1000], storage(X[1000:])
    single, double = (
        model.set_params(kernel="rbf", tol=tol).fit(X, Y).decision_function(new)
        for tol in (None, 1e-10)
    )
    assert 1e-9 < abs(single - double).max() < 2e-3


def test_a_weak_penalty_or_a_failed_factor_brings_double_precision(monkeypatch):
    X, Y = random_problem(1000, 3, 2)
    assert MLFro(1e-4, kernel="rbf").fit(X, Y).dual_coef_.dtype == np.float32
    exact = MLFro(1e-10, kernel="rbf").fit(X, Y)
    assert exact.dual_coef_.dtype == np.float64
    with pytest.raises(LinAlgError):
        ml_fro.solve_dual(ml_fro.rbf(X, X, exact.gamma_, np.float32), Y == 1, 1e-7, 0)
    monkeypatch.setitem(ml_fro._LEAST_C, np.float32, 0)
    assert (MLFro(1e-10, kernel="rbf").fit(X, Y).dual_coef_ == exact.dual_coef_).all()


def test_a_draft_learns_from_a_sample_with_the_whole_penalty(monkeypatch):
    monkeypatch.setattr(ml_fro, "_SAMPLE_ROWS", (30, 30))
    X, Y = random_problem(90, 4, 3)
    positions, found = left_out(MLFro(0.01, kernel="rbf", gamma=0.1), X, Y, draft=True)
    assert len(set(positions)) == 30
    alone = left_out(MLFro(0.03, kernel="rbf", gamma=0.1), X[positions], Y[positions])[1]
    np.testing.assert_allclose(found, alone)


def test_a_draft_judges_by_part_of_its_sample(monkeypatch):
    monkeypatch.setattr(ml_fro, "_JUDGED_ROWS", 45)
    X, Y = random_problem(90, 4, 3)
    model = MLFro(0.01, kernel="rbf", gamma=0.1)
    positions, found = left_out(model, X, Y, draft=True)
    assert len(set(positions)) == 45
    np.testing.assert_allclose(found, left_out(model, X, Y)[1][positions])


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 100), st.sampled_from([0, 1e7]), st.booleans())
def test_the_kernel_is_that_of_scipys_distances(seed, far, is_sparse):
    X, _ = random_problem(30, 6, 1, seed, density=0.3)
    X[:, 0] += far
    storage = sparse.csr_matrix if is_sparse else np.asarray
    dual = np.random.default_rng(seed).normal(size=(20, 2))
    for rows in (X[:20], X[10:]):
        found = kernel_times(storage(rows), storage(X[:20]), 0.1, dual)
        expected = np.exp(-0.1 * cdist(rows, X[:20], "sqeuclidean")) @ dual
        np.testing.assert_allclose(found, expected, atol=1e-7)


def test_past_the_exact_rows_the_kernel_takes_landmarks(monkeypatch):
    monkeypatch.setattr(ml_fro, "EXACT_ROWS", 50)
    monkeypatch.setattr(ml_fro, "MAX_GRAM_SIZE", 20)
    X, Y = random_problem(51, 4, 3)
    sizes = [len(MLFro(kernel="rbf").fit(X[:n], Y[:n]).landmarks_) for n in (50, 51)]
    assert sizes == [50, 20]


def test_kernel_ridge_is_a_short_name():
    short, long = parse_methods(["kernel-ridge:C=0.1", "ml-fro:kernel=rbf,C=0.1"])
    assert (short.name, short.specification) == ("kernel-ridge:C=0.1", long.specification)
    assert short.search_space().keys() == {"gamma"}
    with pytest.raises(InputError, match="leave out 'kernel'"):
        parse_methods(["kernel-ridge:kernel=linear"])
    with pytest.raises(InputError, match="Did you mean 'kernel-ridge'"):
        parse_methods(["kernel-rige"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MLFro, MLTrace])
def test_distant_clusters_keep_their_digits(kind):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    Y = np.sin(2 * X) > 0
    X[::2, 0] += 5000
    found, exact = (
        kind(0.01, kernel="rbf", gamma=1.0, tol=tol).fit(X, Y).decision_function(X)
        for tol in (None, 1e-9)
    )
    np.testing.assert_allclose(found, exact, atol=1e-6)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix])
def test_landmarks_are_prepared_once_for_single_rows_and_freed_with_them(storage):
    random = np.random.default_rng(0)
    landmarks, X, dual = storage(random.random((9, 4))), random.random((40, 4)), np.eye(9)
    before = len(kernel._KEPT_DISTANCES)
    singly = [kernel_times(storage(row[None]), landmarks, 0.5, dual) for row in X]
    np.testing.assert_allclose(np.vstack(singly), rbf_kernel(X, landmarks, gamma=0.5))
    assert len(kernel._KEPT_DISTANCES) == before + 1
    key = id(landmarks), np.float64
    del landmarks
    assert key not in kernel._KEPT_DISTANCES

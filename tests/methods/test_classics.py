import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import multioutput
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from mlbench import (
    MLKNN,
    BinaryRelevance,
    ClassifierChain,
    InputError,
    LabelPowerset,
    Prior,
    RandomForest,
)
from mlbench.methods.spec import parse_methods
from mlbench.methods.trees import forest
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(160, 8, 4, density=0.45)
X, Y, NEW = ALL_X[:120], ALL_Y[:120], ALL_X[120:]
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


@every_storage
def test_binary_relevance_is_one_versus_rest(storage):
    peer = OneVsRestClassifier(LogisticRegression(C=2, solver="liblinear")).fit(X, Y)
    found = BinaryRelevance(2).fit(storage(X), Y).predict_proba(storage(NEW))
    np.testing.assert_allclose(found, peer.predict_proba(NEW), atol=1e-9)


@every_storage
def test_the_chain_is_scikit_learns(storage):
    labels = Y * (np.arange(120)[:, None] < [60, 120, 30, 90])
    model = ClassifierChain(2).fit(storage(X), labels)
    assert model.order_.tolist() == [1, 3, 0, 2]
    base = LogisticRegression(C=2, solver="liblinear")
    peer = multioutput.ClassifierChain(base, order=model.order_).fit(X, labels)
    np.testing.assert_allclose(
        model.decision_function(storage(NEW)), peer.decision_function(NEW), atol=1e-9
    )
    np.testing.assert_array_equal(model.predict(NEW), peer.predict(NEW))


@every_storage
@pytest.mark.parametrize("shape", [(120, 8, 4), (300, 280, 9)])
def test_label_powerset_is_multinomial_regression_over_the_sets(storage, shape):
    X, Y = random_problem(*shape, density=0.3)
    sets, classes = np.unique(Y, axis=0, return_inverse=True)
    peer = LogisticRegression(C=0.1, tol=1e-8, max_iter=2000).fit(X, classes.ravel())
    model = LabelPowerset(0.1).fit(storage(X), Y)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X) @ sets, atol=5e-3)
    assert np.mean((model.predict(X) == sets[peer.predict(X)]).all(axis=1)) > 0.98


def test_label_powerset_refuses_too_many_sets():
    labels = np.random.default_rng(0).uniform(size=(8000, 60)) < 0.5
    with pytest.raises(InputError, match="With 8,000 label sets"):
        LabelPowerset().fit(np.ones((8000, 2)), labels)


@every_storage
def test_ml_knn_follows_the_papers_algorithm(storage):
    X, Y = random_problem(90, 4, 3)
    X, Y, new, k, s = X[:70], Y[:70], X[70:], 5, 0.5
    among_training = Y[np.argsort(cdist(X, X))[:, 1 : k + 1]].sum(axis=1)
    among_new = Y[np.argsort(cdist(new, X))[:, :k]].sum(axis=1)
    expected = np.empty((20, 3))
    for (row, label), count in np.ndenumerate(among_new):
        joint = []
        for has in (0, 1):
            counts = among_training[Y[:, label] == has, label]
            likelihood = (s + np.sum(counts == count)) / (s * (k + 1) + len(counts))
            joint.append(likelihood * (s + len(counts)) / (2 * s + 70))
        expected[row, label] = joint[1] / sum(joint)
    np.testing.assert_allclose(MLKNN(k, s).fit(storage(X), Y).predict_proba(storage(new)), expected)


@every_storage
def test_the_forest_is_scikit_learns_even_when_grown_in_batches(storage, monkeypatch):
    monkeypatch.setattr(forest, "MAX_TREE_ENTRIES", 2 * Y.size)
    settings = {"min_samples_leaf": 2, "max_features": "sqrt", "random_state": 3}
    found = RandomForest(11, **settings).fit(storage(X), Y).predict_proba(storage(NEW))
    peer = RandomForestRegressor(11, **settings).fit(storage(X), Y)
    np.testing.assert_allclose(found, peer.predict(storage(NEW)))


def test_the_forests_criterion_is_the_gini_index():
    settings = {"min_samples_leaf": 15, "random_state": 0}
    peer = np.array(RandomForestClassifier(5, **settings).fit(X, Y).predict_proba(NEW))[:, :, 1].T
    np.testing.assert_allclose(RandomForest(5, **settings).fit(X, Y).predict_proba(NEW), peer)


def test_the_prior_predicts_the_frequencies():
    model = Prior().fit(np.eye(4), [[1, 0, 1], [1, 0, 0], [1, 0, 0], [0, 0, 0]])
    assert model.predict_proba(np.ones((1, 4))).tolist() == [[0.75, 0, 0.25]]
    assert model.predict(np.ones((1, 4))).tolist() == [[1, 0, 0]]


def test_equally_distant_rows_are_taken_in_order_whatever_the_rounding():
    random = np.random.default_rng(0)
    X, Y = (random.random((200, 8)) < 0.3) / 3, random.random((200, 3)) < 0.4
    rotated = X @ np.linalg.qr(random.normal(size=(8, 8)))[0]
    first, second, third = (
        MLKNN(5).fit(each[:150], Y[:150]).decision_function(each[150:])
        for each in (
            X,
            rotated,
            sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((200, 3000))], "csr"),
        )
    )
    assert (first == second).all()
    assert (first == third).all()


def test_candidates_that_share_their_neighbours_equal_separate_fits():
    repeated, labels = np.r_[X, X[:30]], np.r_[Y, ~Y[:30].astype(bool)]
    trainer = parse_methods(["ml-knn"])[0].trainer(repeated, labels)
    for k in (10, 1, 80, 200, 3):
        shared = trainer.fit_candidate({"n_neighbors": k})
        assert (shared.posteriors_ == MLKNN(k).fit(repeated, labels).posteriors_).all()


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("max_features=1.0", {"max_features": 1.0}),
        ("max_features=1", {"max_features": 1}),
        ("max_features=log2", {"max_features": "log2"}),
        ("max_features=none", {"max_features": None}),
        ("min_samples_leaf=0.1", {"max_features": "sqrt", "min_samples_leaf": 0.1}),
    ],
)
def test_the_forests_settings_mean_what_scikit_learns_do(text, settings):
    peer = RandomForestRegressor(4, random_state=0, **settings).fit(X, Y).predict(NEW)
    np.testing.assert_allclose(RandomForest(4, **settings).fit(X, Y).predict_proba(NEW), peer)
    (spec,) = parse_methods([f"random-forest:n_estimators=4,{text}"])
    np.testing.assert_allclose(spec.trainer(X, Y).fit({}).predict_proba(NEW), peer)

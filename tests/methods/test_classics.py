import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn import multioutput
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from mlbench import (
    MLKNN,
    BinaryRelevance,
    ClassifierChain,
    InputError,
    LabelPowerset,
    MLFro,
    Prior,
    RandomForest,
    TrainingRows,
)
from mlbench.methods.baselines import liblinear
from mlbench.methods.spec import parse_methods
from mlbench.solvers.linear.features import Centred, Features
from mlbench.solvers.linear.multinomial import solve_multinomial
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(160, 8, 4, density=0.45)
X, Y, NEW = ALL_X[:120], ALL_Y[:120], ALL_X[120:]
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


@pytest.fixture
def one_by_one(monkeypatch):
    monkeypatch.setattr(liblinear, "_BATCH_WEIGHTS", 0)


@pytest.mark.parametrize("density", [0.02, 0.3])
def test_a_few_very_wide_rows_get_liblinears_weights(density):
    wide = sparse.random(60, 10_001, density, "csr", random_state=0)
    model = BinaryRelevance(0.1).fit(wide, Y[:60])
    assert model.converged_
    peer = LogisticRegression(C=0.1, solver="liblinear", tol=1e-8).fit(wide, Y[:60, 0])
    np.testing.assert_allclose(model.coef_[0], peer.coef_[0], atol=1e-4)


def liblinear_objectives(model, X, Y, C):
    W = np.c_[model.coef_, getattr(model, "chain_coef_", np.zeros((Y.shape[1],) * 2))]
    margins = np.where(Y, 1, -1) * (np.c_[X, Y] @ W.T + model.intercept_)
    return (
        C * np.logaddexp(0, -margins).sum(axis=0) + ((W**2).sum(axis=1) + model.intercept_**2) / 2
    )


@pytest.mark.slow
@every_storage
@pytest.mark.parametrize("kind", [BinaryRelevance, ClassifierChain])
@pytest.mark.parametrize(
    ("shape", "C", "change"),
    [
        ((120, 8, 4), 2, lambda X: X),
        ((30, 60, 4), 0.1, lambda X: X),
        ((120, 8, 4), 2, lambda X: np.c_[X, np.full(len(X), 3)]),
        ((120, 8, 4), 2, lambda X: X * [1e4, *[1] * 7]),
        ((600, 300, 8), 0.05, lambda X: X),
        ((600, 300, 8), 1000, lambda X: X),
    ],
    ids=["tall", "wide", "constant column", "large column", "single precision", "weak penalty"],
)
def test_a_batch_reaches_liblinears_minimum(storage, kind, shape, C, change):
    X, Y = random_problem(*shape, density=0.3)
    X = change(X)
    model = kind(C).fit(storage(X), Y)
    assert model.converged_
    found = liblinear_objectives(model, X, Y, C)
    assert model.objective_ == pytest.approx(found.sum() / (len(Y) * C), rel=1e-5)
    order = model.order_ if kind is ClassifierChain else range(Y.shape[1])
    for at, label in enumerate(order):
        seen = np.c_[X, Y[:, order[:at]]] if kind is ClassifierChain else X
        peer = LogisticRegression(C=C, solver="liblinear", tol=1e-8, max_iter=10_000)
        margins = (2 * Y[:, label] - 1) * peer.fit(seen, Y[:, label]).decision_function(seen)
        penalty = (np.sum(peer.coef_**2) + peer.intercept_[0] ** 2) / 2
        assert found[label] == pytest.approx(C * np.logaddexp(0, -margins).sum() + penalty, 1e-5)
        if kind is ClassifierChain:
            assert not model.chain_coef_[label, order[at:]].any()


def test_rows_far_from_the_origin_are_left_to_liblinear():
    peer = OneVsRestClassifier(LogisticRegression(solver="liblinear")).fit(X + 1000, Y)
    found = BinaryRelevance().fit(X + 1000, Y).predict_proba(NEW + 1000)
    np.testing.assert_allclose(found, peer.predict_proba(NEW + 1000), atol=1e-9)


@every_storage
@pytest.mark.usefixtures("one_by_one")
def test_binary_relevance_is_one_versus_rest(storage):
    peer = OneVsRestClassifier(LogisticRegression(C=2, solver="liblinear")).fit(X, Y)
    found = BinaryRelevance(2).fit(storage(X), Y).predict_proba(storage(NEW))
    np.testing.assert_allclose(found, peer.predict_proba(NEW), atol=1e-9)


@every_storage
@pytest.mark.usefixtures("one_by_one")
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


@pytest.mark.slow
@every_storage
@pytest.mark.parametrize("shape", [(120, 8, 4), (300, 280, 9)])
def test_label_powerset_is_multinomial_regression_over_the_sets(storage, shape):
    X, Y = random_problem(*shape, density=0.3)
    sets, classes = np.unique(Y, axis=0, return_inverse=True)
    peer = LogisticRegression(C=0.1, tol=1e-8, max_iter=2000).fit(X, classes.ravel())
    model = LabelPowerset(0.1).fit(storage(X), Y)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X) @ sets, atol=5e-3)
    assert np.mean((model.predict(X) == sets[peer.predict(X)]).all(axis=1)) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize(("C", "size"), [(300, 1), (3, 1000)], ids=["weak penalty", "large column"])
def test_label_powerset_does_not_stop_far_from_its_minimum(C, size):
    X, Y = random_problem(400, 300, 9, density=0.05)
    X = normalize(X) * np.r_[size, np.ones(299)]
    classes = np.unique(Y, axis=0, return_inverse=True)[1].ravel()
    model = LabelPowerset(C).fit(sparse.csr_matrix(X), Y)
    peer = LogisticRegression(C=C, solver="newton-cg", tol=1e-7, max_iter=500).fit(X, classes)
    least = log_loss(classes, peer.predict_proba(X)) + np.sum(peer.coef_**2) / (2 * 400 * C)
    assert model.objective_ == pytest.approx(least, rel=5e-3)


@pytest.mark.parametrize("size", [1, 30, 1000])
def test_the_powersets_objective_holds_for_scores_of_any_size(size):
    X, _ = random_problem(200, 5, 1)
    classes = np.arange(200) % 150
    features = Features(Centred(X, classes[:, None] > 0), np.float64, rotate=False)
    M = np.random.default_rng(0).normal(size=(6, 150))
    M[:, 70:] *= size
    scores = np.c_[X - X.mean(axis=0), np.ones(200)] @ M
    expected = 0.1 * np.sum(M[:-1] ** 2) - log_softmax(scores, axis=1)[range(200), classes].mean()
    found = solve_multinomial(features, classes, 0.1, M, 1e-3, max_iter=0)
    assert found.objective == pytest.approx(expected, rel=1e-12)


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
    trainer = parse_methods(["ml-knn"])[0].trainer(TrainingRows(repeated, labels))
    for k in (10, 1, 80, 200, 3):
        shared = trainer.fit_candidate({"n_neighbors": k})
        assert (shared.posteriors_ == MLKNN(k).fit(repeated, labels).posteriors_).all()


@every_storage
def test_drafts_that_share_a_query_score_as_separate_fits_do(storage):
    trainer = parse_methods(["ml-knn"])[0].trainer(TrainingRows(storage(X), Y))
    queries = [NEW, NEW, X, NEW]
    for k, query in zip((10, 3, 5, 40), queries, strict=True):
        found = trainer.fit_candidate({"n_neighbors": k}).decision_function(query)
        assert (found == MLKNN(k).fit(X, Y).decision_function(query)).all()


def test_ml_knn_keeps_its_own_copy_of_the_rows():
    changing = X.copy()
    model = MLKNN(5).fit(changing, Y)
    changing[:] = 0
    assert (model.predict_proba(NEW) == MLKNN(5).fit(X, Y).predict_proba(NEW)).all()


@pytest.mark.parametrize(
    "model",
    [BinaryRelevance(), ClassifierChain(), LabelPowerset(), MLKNN(), MLFro(loss="squared-hinge")],
    ids=str,
)
def test_untidy_read_only_storage_changes_nothing(model):
    tidy, unsorted = sparse.csr_matrix(X), sparse.csr_matrix(X[:, ::-1])[:, ::-1]
    strided = sparse.csr_matrix((tidy.data.repeat(2)[::2], tidy.indices, tidy.indptr))
    expected = model.fit(tidy, Y).decision_function(tidy)
    for each in (unsorted, strided):
        each.data.flags.writeable = each.indices.flags.writeable = False
        np.testing.assert_allclose(model.fit(each, Y).decision_function(each), expected)


@pytest.mark.parametrize(("model", "size"), [(RandomForest(), 1e40), (MLKNN(), 1e200)], ids=str)
def test_features_past_the_precision_are_refused(model, size):
    with pytest.raises(InputError, match="Scale"):
        model.fit(X * size, Y)


def test_the_strongest_penalty_leaves_label_powerset_the_frequencies():
    found = LabelPowerset(1e-300).fit(X * 1e-17, Y).predict_proba(X * 1e-17)
    np.testing.assert_allclose(found[0], Y.mean(axis=0))

"""The linear classifiers on sparse rows, where they take dual coordinate descent."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from mlbench import ECC, BinaryRelevance, ClassifierChain, LabelTree, MLFro, RAkEL, TrainingRows
from mlbench.methods import descent
from mlbench.methods.baselines.ecc import _bags
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(400, 280, 36, density=0.05)
ALL_X = sparse.csr_matrix(normalize(ALL_X))
# One label never occurs, one always does, and one has a single row.
ALL_Y = np.c_[ALL_Y, np.zeros(400), np.ones(400), np.arange(400) == 0] > 0
X, Y, NEW = ALL_X[:300], ALL_Y[:300], ALL_X[300:]

MODELS = {
    "binary-relevance": BinaryRelevance,
    "svm": lambda C: BinaryRelevance(C / 10, base="linear-svm"),
    "chain": ClassifierChain,
    "hinge": lambda C: MLFro(0.01 / C, loss="squared-hinge"),
    "logistic": lambda C: MLFro(0.001 / C, loss="logistic"),
    "ecc": lambda C: ECC(C, n_estimators=3),
    "rakel": lambda C: RAkEL(C, n_estimators=40),
}


@pytest.fixture
def fits(monkeypatch):
    """List the descent's fits."""
    found, fit_jointly = [], descent.fit_jointly

    def watched(*arguments, **options):
        found.append(fit_jointly(*arguments, **options))
        return found[-1]

    monkeypatch.setattr(descent, "fit_jointly", watched)
    return found


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ecc"])
def test_the_descent_agrees_with_the_primal_solver(name, fits):
    make = MODELS[name]
    primal = make(3.0).fit(X.toarray(), Y)
    assert not fits
    dual = make(3.0).fit(X, Y)
    assert fits
    assert all(fit.has_converged for fit in fits)
    # A chain's later scores jump if an earlier one is at the threshold.
    errors = abs(dual.decision_function(NEW) - primal.decision_function(NEW))
    assert np.quantile(errors, 0.99) < 0.01
    if hasattr(primal, "objective_"):
        precision = 1e-3 if name == "rakel" else 1e-5
        assert dual.objective_ == pytest.approx(primal.objective_, rel=precision)


def test_eccs_chains_are_those_of_copies_of_their_samples(fits):
    model = ECC(3.0, n_estimators=3).fit(X, Y)
    assert all(fit.has_converged for fit in fits)
    bags = _bags(TrainingRows(X, Y), 3, model.draw_seed())
    for chain, (drawn, order) in zip(model.chains_, bags, strict=True):
        exact = ClassifierChain(3.0)
        exact.train_in_order(TrainingRows(X[drawn].toarray(), Y[drawn]), order, draft=False)
        assert chain.objective_ == pytest.approx(exact.objective_, rel=1e-4)
        assert abs(chain.coef_ - exact.coef_).mean() < 0.005


@pytest.mark.parametrize("name", MODELS)
def test_unscaled_rows_are_handed_to_the_primal_solver(name, fits):
    unscaled = X.toarray()
    unscaled[:, 0] = np.random.default_rng(0).normal(size=300) * 1000
    make = MODELS[name]
    found = make(1.0).fit(sparse.csr_matrix(unscaled), Y[:, :4])
    assert fits
    assert not any(fit.has_converged for fit in fits)
    expected = make(1.0).fit(unscaled, Y[:, :4])
    errors = abs(found.decision_function(unscaled) - expected.decision_function(unscaled))
    assert np.quantile(errors, 0.9) < 0.05


@pytest.mark.parametrize("make", [BinaryRelevance, ClassifierChain, ECC, RAkEL, LabelTree])
def test_drafts_start_warm_and_leave_a_final_fit_as_it_would_be(make, fits):
    rows = TrainingRows(X, Y)
    make(3.0).fit_rows(rows, draft=True)
    cold_passes = sum(fit.passes for fit in fits)
    fits.clear()
    make(3.0).fit_rows(rows, draft=True)
    assert sum(fit.passes for fit in fits) < cold_passes / 2

    with threadpool_limits(1):
        after_drafts = make(3.0).fit_rows(rows).decision_function(NEW)
    with threadpool_limits(2):
        np.testing.assert_array_equal(after_drafts, make(3.0).fit(X, Y).decision_function(NEW))


def test_a_chains_label_has_no_weight_for_itself_or_a_later_one():
    model = ClassifierChain(3.0).fit(X, Y)
    in_order = model.chain_coef_[np.ix_(model.order_, model.order_)]
    assert np.tril(in_order, -1).any()
    assert not np.triu(in_order).any()


@pytest.mark.parametrize("make", [BinaryRelevance, ClassifierChain, ECC, RAkEL, LabelTree])
def test_labels_that_never_vary_keep_their_values(make):
    assert (make().fit(X, Y[:, 36:38]).predict(NEW) == [0, 1]).all()


def test_a_tolerance_beyond_single_precision_is_left_to_the_primal_solver(fits):
    assert MLFro(loss="squared-hinge", tol=1e-10).fit(X, Y[:, :3]).converged_
    assert not fits


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("C", [1e-60, 1e-11, 1e11])
@pytest.mark.parametrize("name", MODELS)
def test_an_extreme_penalty_leaves_the_scores_finite(name, C):
    assert np.isfinite(MODELS[name](C).fit(X, Y[:, :3]).decision_function(NEW)).all()

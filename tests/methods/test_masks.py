"""Fits to partly known labels, against cvxpy or the same fit to the known rows alone."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from mlbench import LRML, MLFro, MLMax, MLNone, MLTrace
from mlbench.estimator.introspection import takes_mask
from mlbench.methods import problems
from mlbench.methods.spec import parse_methods
from tests.helpers import convex_minimum, mean_loss, quicker, random_problem, within_max_norm

X, Y = random_problem(50, 6, 4, density=0.45)
KNOWN = np.random.default_rng(1).random(Y.shape) < 0.6
MASKED = [s.name for s in parse_methods(["all"]) if takes_mask(s.method.build(s.fixed))]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("loss", ["squared", "squared-hinge", "logistic"])
@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        (MLNone(ridge=0.01), lambda W: (0.01 * cp.sum_squares(W), [])),
        (MLFro(0.02), lambda W: (0.02 * cp.sum_squares(W), [])),
        (MLTrace(0.05), lambda W: (0.05 * cp.normNuc(W), [])),
        (LRML(0.05, theta=0), lambda W: (0.05 * cp.normNuc(W), [])),
        (MLMax(0.3), lambda W: (0, within_max_norm(W, 0.3))),
    ],
)
def test_the_norms_agree_with_cvxpy(model, penalty, loss, is_sparse, monkeypatch):
    if is_sparse:
        monkeypatch.setattr(problems, "MAX_GRAM_SIZE", 0)
    features = sparse.csr_matrix(X) if is_sparse else X
    model = clone(model).set_params(loss=loss, tol=1e-9).fit(features, Y, mask=KNOWN)
    assert model.objective_ == pytest.approx(convex_minimum(X, Y, loss, penalty, KNOWN), rel=2e-5)
    cost = penalty(cp.Constant(model.coef_.T))[0]
    reached = mean_loss(loss, model.decision_function(X), Y, KNOWN) + getattr(cost, "value", 0)
    assert reached == pytest.approx(model.objective_, rel=1e-6)


def test_lrml_is_stationary_on_the_known_labels():
    model = LRML(0.05, theta=1, tol=1e-13).fit(X, Y, mask=KNOWN)
    errors = 2 * KNOWN * (model.decision_function(X) - Y) / len(X)
    U, sigma, Vt = np.linalg.svd(model.coef_.T - X.T @ errors, full_matrices=False)
    sigma[1:] = np.maximum(sigma[1:] - 0.05, 0)
    assert U * sigma @ Vt == pytest.approx(model.coef_.T, abs=1e-5)
    assert errors.sum(axis=0) == pytest.approx(0, abs=1e-5)


def test_the_papers_optimiser_nears_the_masked_minimum():
    rows = X / np.linalg.norm(X, axis=1).max()
    model = LRML(0.01, theta=0, solver="sgd", batch_size=50).fit(rows, Y, mask=KNOWN)
    best = convex_minimum(rows, Y, "squared", lambda W: (0.01 * cp.normNuc(W), []), KNOWN)
    assert best <= model.objective_ < 1.02 * best


def test_with_no_penalty_each_label_gets_least_squares_on_its_known_rows():
    scores = MLNone(tol=1e-12).fit(X, Y, mask=KNOWN).decision_function(X)
    design = np.c_[X, np.ones(len(X))]
    for y, known, found in zip(Y.T, KNOWN.T, scores.T, strict=True):
        weights = np.linalg.lstsq(design[known], y[known], rcond=None)[0]
        assert found == pytest.approx(design @ weights, abs=1e-4)


def test_kernel_ridge_fits_each_label_to_its_known_rows():
    masked = MLFro(C=0.01, kernel="rbf", gamma=0.1, tol=1e-12).fit(X, Y, mask=KNOWN)
    for at, known in enumerate(KNOWN.T):
        # The mean loss is over all the rows, known or not.
        alone = MLFro(C=0.01 / known.mean(), kernel="rbf", gamma=0.1).fit(
            X[known], Y[known][:, [at]]
        )
        expected = alone.decision_function(X)[:, 0]
        assert masked.decision_function(X)[:, at] == pytest.approx(expected, abs=1e-3)


def test_these_methods_take_a_mask():
    assert set(MASKED) == {
        *("lrml", "ml-trace", "ml-fro", "ml-max", "ml-none"),
        *("leml", "glocal", "kernel-ridge"),
    }


@pytest.mark.parametrize("name", MASKED)
def test_an_unknown_label_has_no_effect_even_if_a_whole_column_is(name):
    spec, known = quicker(name), KNOWN & [True, True, True, False]
    one, other, zeros = (
        spec.method.build(spec.fixed).fit(X, labels, mask=mask).decision_function(X)
        for labels, mask in ((Y, known), (np.where(known, Y, np.nan), known), (Y * known, None))
    )
    assert np.isfinite(one).all()
    assert (one == other).all()
    assert one[:, :3].mean() > zeros[:, :3].mean()

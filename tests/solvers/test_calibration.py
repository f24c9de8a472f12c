import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import log_loss

from mlbench.data.labels import Labels
from mlbench.metrics.probabilities import calibration_error, reliability
from mlbench.solvers.calibration import apply_curve, fit_calibration, fit_logistic


def drawn(rows, offsets, seed):
    """Return labels, their true probabilities, and distorted scores that lack the offsets."""
    random = np.random.default_rng(seed)
    signal = 1.5 * random.normal(size=(rows, len(offsets)))
    p = expit(signal + offsets)
    return random.random(p.shape) < p, p, np.exp(signal / 2)


def test_newtons_method_finds_scipys_minimum():
    random = np.random.default_rng(0)
    X, cells = random.normal(size=(3, 20, 2)) * 3, random.integers(0, 500, (3, 20))
    hits = random.binomial(cells, expit(X @ [2, -1]))
    centre, spread = random.normal(size=(3, 2)) * 4, np.array([0.3, 2])
    for at, found in enumerate(fit_logistic(X, cells, hits, centre, spread)):

        def objective(w, at=at):
            z = X[at] @ w
            penalty = (((w - centre[at]) / spread) ** 2).sum() / 2
            return cells[at] @ np.logaddexp(0, z) - hits[at] @ z + penalty

        assert found == pytest.approx(minimize(objective, [0, 0]).x, abs=1e-5)


def test_it_recovers_the_true_probabilities():
    offsets = np.linspace(-4, 0.5, 8)
    (Y, _, scores), (new, p, new_scores) = (drawn(6000, offsets, seed) for seed in (0, 1))
    calibration = fit_calibration(Y, scores)
    found = calibration.probabilities(new_scores)
    assert abs(found - p).mean() < 0.012
    assert calibration_error(reliability(Labels.of(new), found)) < 0.01
    assert abs(expit(apply_curve(calibration.curve, new_scores)) - p).mean() > 0.1


def test_labels_with_a_positive_or_none_borrow_from_the_rest():
    offsets = np.full(80, -5.5)
    (Y, _, scores), (new, p, new_scores) = (drawn(n, offsets, n) for n in (120, 4000))
    found = fit_calibration(Y, scores).probabilities(new_scores)
    assert log_loss(new.ravel(), found.ravel()) < 1.1 * log_loss(new.ravel(), p.ravel())
    unseen = ~Y.any(axis=0)
    assert unseen.sum() > 10
    assert np.corrcoef(found[:, unseen].ravel(), p[:, unseen].ravel())[0, 1] > 0.7


def test_a_calibration_is_rescaled_to_scores_of_another_scale():
    Y, _, scores = drawn(300, np.zeros(3), 0)
    calibration = fit_calibration(Y, scores)
    bolder = calibration.rescale(scores[:50], 3 * scores[:50] - 1)
    assert bolder.probabilities(3 * scores - 1) == pytest.approx(calibration.probabilities(scores))
    assert calibration.rescale(np.ones_like(scores), scores) is calibration


def test_a_label_that_a_fold_never_saw_does_not_move_the_curve():
    Y, _, scores = drawn(300, np.zeros(3), 0)
    calibration = fit_calibration(Y, scores)
    assert calibration.rescale(np.where([0, 0, 1], -30, scores), scores) is calibration


@given(
    st.integers(1, 30),
    st.integers(1, 4),
    st.sampled_from([0, 0.1, 0.5, 1]),
    st.sampled_from([0, 1e-9, 1, 1e9]),
    st.integers(0, 99),
)
def test_any_scores_get_probabilities_in_their_order(rows, labels, share, scale, seed):
    random = np.random.default_rng(seed)
    Y = random.random((rows, labels)) < share
    scores = scale * (random.normal(size=Y.shape).round() - 2 * Y * (seed % 2))
    rising = np.tile(np.linspace(-9, 9, 50)[:, None] * (scale or 1), labels)
    found = fit_calibration(Y, scores).probabilities(rising)
    assert ((found > 0) & (found < 1)).all()
    assert (np.diff(found, axis=0) >= 0).all()

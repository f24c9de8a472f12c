import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer

from mlbench import MLP, TrainingRows
from mlbench.solvers.compiled.adam import adam_step
from mlbench.solvers.network import gradients
from tests.helpers import random_problem

every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


@every_storage
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_the_gradient_is_that_of_the_loss(storage, dropout):
    (X, Y), random = random_problem(9, 5, 3, density=0.5), np.random.default_rng(0)
    X[:, 2] = 0
    weights = [random.normal(size=shape) for shape in ((5, 4), (1, 4), (4, 3), (1, 3))]
    kept = (random.uniform(size=(9, 4)) >= dropout) / (1 - dropout)

    def loss(flat, at):
        A, a, B, b = (*weights[:at], flat.reshape(weights[at].shape), *weights[at + 1 :])
        scores = kept * np.maximum(X @ A + a, 0) @ B + b
        return np.sum(np.logaddexp(0, scores) - Y * scores) / 9

    used, found = gradients(weights, storage(X), Y == 1, kept)
    expected = [approx_fprime(each.ravel(), loss, 1e-7, at) for at, each in enumerate(weights)]
    expected[0] = expected[0].reshape(5, 4)[used].ravel()
    assert used.tolist() == ([0, 1, 2, 3, 4] if storage is np.asarray else [0, 1, 3, 4])
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs, atol=1e-5)


def test_the_steps_are_those_of_scikit_learns_adam():
    state, expected = np.zeros((3, 4, 5), np.float32), [np.zeros((2, 5))]
    peer = AdamOptimizer(expected, 0.01)
    for step, slope in enumerate(np.random.default_rng(0).normal(size=(30, 2, 5)), 1):
        adam_step(state, np.array([3, 1]), slope.astype(np.float32), 0.01, step)
        peer.update_params(expected, [slope])
    np.testing.assert_allclose(state[0, [3, 1]], expected[0], atol=1e-5)
    assert not state[:, [0, 2]].any()


@every_storage
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_learns_what_no_line_can_as_well_as_scikit_learns_network(storage):
    X = np.random.default_rng(0).normal(size=(1500, 4))
    Y = np.c_[X[:, 0] * X[:, 1] > 0, abs(X[:, 2]) > 1]
    ours = MLP(64, epochs=60, dropout=0.1, input_dropout=0).fit(storage(X[:1000]), Y[:1000])
    peer = MLPClassifier(64, batch_size=125, learning_rate_init=0.003, max_iter=30, random_state=0)
    models = ours, peer.fit(X[:1000], Y[:1000])
    losses = [log_loss(Y[1000:].ravel(), each.predict_proba(X[1000:]).ravel()) for each in models]
    assert losses[0] < min(losses[1] + 0.03, 0.25)


def test_a_draft_that_goes_on_ends_as_a_fresh_fit_does():
    X, Y = random_problem(60, 5, 3)
    rows = TrainingRows(X, Y == 1)
    drafts = [MLP(8, epochs=epochs).fit_rows(rows, True) for epochs in (2, 5, 3)]
    for draft in drafts:
        fresh = MLP(8, epochs=draft.epochs).fit(X, Y)
        assert (draft.decision_function(X) == fresh.decision_function(X)).all()


def test_the_features_units_change_nothing():
    X, Y = random_problem(60, 5, 3)
    small, large = (MLP(8).fit(X * unit, Y).decision_function(X * unit) for unit in (2**-20, 2**20))
    np.testing.assert_allclose(small, large)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer

from mlbench import MLP, TrainingRows
from mlbench.solvers.compiled import network as kernels
from mlbench.solvers.compiled.adam import adam_step
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.network import Dropout, Entries, Gradients, Network, Settings
from tests.helpers import random_problem

every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


def dense_scores(X, A, a, B, b, factors=1):
    return factors * np.maximum(X @ A + a, 0) @ B + b


@pytest.mark.parametrize("bar", [0, 2**15])
def test_the_gradient_is_that_of_the_loss(bar):
    (X, Y), random = random_problem(9, 5, 3, density=0.5), np.random.default_rng(0)
    h = 3 * LANES
    shapes = (5, h), (1, h), (h, 3), (1, 3)
    weights = [random.normal(0, 0.3, shape).astype(np.float32).astype(float) for shape in shapes]
    is_kept = random.uniform(size=(9, 3)) < 0.6
    draws = random.integers(2**16, size=9 * h, dtype=np.uint16)
    fires = is_kept.repeat(LANES, axis=1) & (X @ weights[0] + weights[1] > 0)
    fires[fires] = draws[: fires.sum()] >= bar

    def loss(flat, at):
        changed = (*weights[:at], flat.reshape(shapes[at]), *weights[at + 1 :])
        scores = dense_scores(X, *changed, factors=1.5 * fires)
        return np.sum(np.logaddexp(0, scores) - Y * scores)

    A, *others = (layer.astype(np.float32) for layer in weights)
    strips = A.reshape(5, 3, LANES).transpose(1, 0, 2).copy()
    found, dropout = Gradients(9, h, 3), Dropout(is_kept, draws, bar, np.float32(1.5))
    for _ in range(2):  # the arrays are reused
        found.compute([strips, *others], Entries.of(X), Y == 1, dropout)
    for at, ours in enumerate([X.T @ found.in_hidden, found.in_a, found.in_B, found.in_b]):
        expected = approx_fprime(weights[at].ravel(), loss, 1e-7, at)
        np.testing.assert_allclose(ours.ravel(), expected, atol=1e-4)
    np.testing.assert_allclose(found.squared_lengths, (found.in_hidden**2).sum(axis=1), rtol=1e-5)


def test_the_steps_are_those_of_scikit_learns_adam():
    state, expected = np.zeros((3, 2, 5), np.float32), [np.zeros((2, 5))]
    peer = AdamOptimizer(expected, 0.01)
    for step, slope in enumerate(np.random.default_rng(0).normal(size=(30, 2, 5)), 1):
        adam_step(state, slope.astype(np.float32), 0.01, step)
        peer.update_params(expected, [slope])
    np.testing.assert_allclose(state[0], expected[0], atol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 6), st.integers(1, 3))
def test_the_first_layers_step_is_adagrads(seed, n, d, n_strips):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * (random.uniform(size=(n, d)) < 0.6)
    in_hidden = random.normal(size=(n, n_strips * LANES)).astype(np.float32)
    is_kept = random.uniform(size=(n, n_strips)) < 0.6
    factors = random.choice([0, -1, -2], n).astype(np.float32)
    mean_squares, sums = random.random(n, np.float32), random.random(d, np.float32)
    expected_sums = sums + (mean_squares * (factors != 0)) @ X**2
    steps = factors[:, None] * in_hidden * is_kept.repeat(LANES, axis=1)
    expected = X.T @ steps / np.sqrt(expected_sums + 0.5)[:, None]

    A, batch = np.zeros((n_strips, d, LANES), np.float32), Entries.of(X)
    kernels.scale_by_adagrad(batch, factors, mean_squares, sums, np.float32(0.5))
    kernels.add_to_first_layer(
        A, batch, is_kept & (factors != 0)[:, None], in_hidden.reshape(-1, LANES)
    )
    np.testing.assert_allclose(sums, expected_sums, rtol=1e-5)
    np.testing.assert_allclose(np.hstack(A), expected, atol=1e-5)


@pytest.mark.parametrize("n_hidden", [5, 70, 512])
@pytest.mark.parametrize("share", [0, 0.3, 0.75, 0.9])
def test_dropout_leaves_out_the_share_that_is_asked_for(n_hidden, share, monkeypatch):
    X, Y = np.ones((2000, 10)), np.eye(2000, 2, dtype=bool)
    compute, inputs_kept, units_kept = Gradients.compute, [], []

    def watch(self, weights, batch, Y, dropout):
        inputs_kept.append(batch.starts[-1] / len(Y) / 10)
        units_kept.append(dropout.is_kept.mean() * (dropout.draws >= dropout.bar).mean())
        assert batch.values[0] == pytest.approx(1 / (1 - share))
        assert dropout.scale == pytest.approx(1 / (1 - share))
        compute(self, weights, batch, Y, dropout)

    monkeypatch.setattr(Gradients, "compute", watch)
    Network(X, Y, 1.0, Settings(n_hidden, share, share, 0.003, 100, 0)).weights_after(1)
    assert [np.mean(inputs_kept), np.mean(units_kept)] == pytest.approx([1 - share] * 2, abs=0.01)


@pytest.mark.parametrize("n_hidden", [64, 100, 512])
def test_regrouping_the_units_changes_no_score(n_hidden):
    X, Y = random_problem(60, 5, 3)
    network = Network(X, Y == 1, 1.0, Settings(n_hidden, 0.75, 0.2, 0.01, 8, 0))
    before = network.weights_after(3)
    network._regroup_units()
    after = network.weights_after(3)
    assert (before[0] != after[0]).any()
    np.testing.assert_allclose(dense_scores(X, *after), dense_scores(X, *before), atol=1e-12)


@pytest.mark.parametrize("n_hidden", [40, 64])
def test_a_rows_scores_are_the_formulas_whatever_rows_come_with_it(n_hidden):
    X, Y = random_problem(2500, 50, 3, density=0.6)
    model = MLP(n_hidden, epochs=1).fit(X, Y)
    (A, B), (a, b) = model.coefs_, model.intercepts_
    assert (A.shape, B.shape) == ((50, n_hidden), (n_hidden, 3))
    expected, many = dense_scores(X, A, a, B, b), model.decision_function(sparse.csr_matrix(X))
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-12)
    np.testing.assert_allclose(many, expected, atol=1e-5)
    few = model.decision_function(sparse.csr_matrix(X[:3]))
    np.testing.assert_allclose(few, many[:3], atol=1e-6)


def test_sparse_and_dense_rows_give_the_same_network():
    X, Y = random_problem(60, 5, 3, density=0.5)
    of_dense, of_sparse = (MLP(epochs=3).fit(rows, Y) for rows in (X, sparse.csr_matrix(X)))
    np.testing.assert_allclose(of_dense.coefs_[0], of_sparse.coefs_[0], atol=1e-6)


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
    drafts = [MLP(130, epochs=epochs).fit_rows(rows, True) for epochs in (2, 5, 3)]
    for draft in drafts:
        fresh = MLP(130, epochs=draft.epochs).fit(X, Y)
        assert (draft.decision_function(X) == fresh.decision_function(X)).all()


def test_the_features_units_change_nothing():
    X, Y = random_problem(60, 5, 3)
    small, large = (MLP(8).fit(X * unit, Y).decision_function(X * unit) for unit in (2**-20, 2**20))
    np.testing.assert_allclose(small, large)

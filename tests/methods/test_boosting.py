"""Gradient boosting against LightGBM itself, and AdaBoost.MH against its definition."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from mlbench import AdaBoostMH, GradientBoosting, TrainingRows
from mlbench.methods.trees import gradient_boosting
from mlbench.solvers.trees import boosting
from mlbench.solvers.trees.adaboost import Stumps
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(400, 6, 3, density=0.6)
X, Y, NEW = ALL_X[:300], ALL_Y[:300] == 1, ALL_X[300:]
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


@every_storage
def test_the_scores_are_lightgbms(storage):
    model = GradientBoosting(6, learning_rate=0.2).fit(storage(X), Y)
    for y, count, found in zip(Y.T, model.n_trees_, model.predict_proba(NEW).T, strict=True):
        peer = lightgbm.LGBMClassifier(
            num_leaves=6,
            learning_rate=0.2,
            n_estimators=count,
            min_child_samples=3,
            reg_lambda=1,
            max_bin=63,
            min_data_in_bin=300 // 63,
            n_jobs=1,
            verbosity=-1,
        ).fit(X.astype(np.float32), y)
        np.testing.assert_allclose(found, peer.booster_.predict(NEW.astype(np.float32)), atol=1e-9)


def test_boosting_stops_where_the_held_out_loss_is_least():
    data, y = boosting.binned(X[:200]), Y[:, 0]
    problem = data, y[:200], boosting.binned(X[200:], data), y[200:], {"min_data_in_leaf": 3}
    booster, best = boosting.boost_until_worse(*problem, rounds=300, patience=10)
    assert booster.current_iteration() == best + 10
    losses = [log_loss(y[200:], booster.predict(X[200:], 0, 1 + at)) for at in range(best + 10)]
    assert np.argmin(losses) + 1 == best > 3


def test_the_rows_that_stop_it_share_no_group_with_those_it_learns_from(monkeypatch):
    seen, groups, binned = [], np.arange(300) // 20, boosting.binned
    monkeypatch.setattr(boosting, "binned", lambda X, *like: seen.append(X) or binned(X, *like))
    GradientBoosting(4).fit_rows(TrainingRows(np.c_[groups, X], Y[:, :1], groups=groups))
    _, learnt, held_out = (set(each[:, 0]) for each in seen)
    assert (len(learnt), len(held_out), learnt & held_out) == (12, 3, set())


@every_storage
def test_screening_keeps_the_columns_that_correlate_most_whatever_their_sign_or_scale(storage):
    features = np.c_[X * [1, -1, 1e3, -1e-3, 1, 1], np.ones(300), np.zeros(300)]
    for y in Y.T:
        sizes = [abs(np.corrcoef(column, y)[0, 1]) for column in X.T]
        found = boosting.most_correlated(storage(features), y, 3)
        assert found.tolist() == sorted(np.argsort(sizes)[-3:])


@every_storage
def test_a_screened_label_is_boosted_on_columns_that_no_held_out_row_chose(storage):
    noisy = np.c_[np.random.RandomState(0).normal(size=(400, 60)), ALL_X]
    model = GradientBoosting(4, screening=12).fit(storage(noisy[:300]), Y[:, :1])
    learnt = TrainingRows(noisy[:300], Y[:, :1]).split(5, model.draw_seed())[0][0]
    kept = boosting.most_correlated(noisy[learnt], Y[learnt, 0], 12)
    assert kept.tolist() != boosting.most_correlated(noisy[:300], Y[:, 0], 12).tolist()
    narrow = GradientBoosting(4).fit(storage(noisy[:300, kept]), Y[:, :1])
    assert (model.predict_proba(noisy[300:]) == narrow.predict_proba(noisy[300:, kept])).all()


@pytest.mark.parametrize(
    ("wide", "screening", "most"), [(6, "auto", 6), (5, "auto", 1), (5, None, 6)]
)
def test_only_wide_data_is_screened_unasked(wide, screening, most, monkeypatch):
    monkeypatch.setattr(gradient_boosting, "_WIDE", wide)
    monkeypatch.setattr(gradient_boosting, "_SCREENED", 1)
    trees = GradientBoosting(screening=screening).fit(X, Y[:, :1]).get_state()["trees"]
    assert len(set(trees["features"][trees["children"][:, 0] >= 0])) == most


def test_lightgbm_gets_one_thread_a_label_and_their_number_changes_nothing(monkeypatch):
    found, start, asked = [], lightgbm.Booster.__init__, set()

    def record(self, params, *others):
        asked.add(params["num_threads"])
        start(self, params, *others)

    monkeypatch.setattr(lightgbm.Booster, "__init__", record)
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(GradientBoosting(4, max_features=0.5).fit(X, Y).predict_proba(NEW))
    assert asked == {1}
    assert (found[0] == found[1]).all()


def plain_adaboost(X, Y, rounds, smoothing):
    """Try every cut, with weights that sum to 1, and return the losses and the training scores."""
    signs, scores, losses = 2.0 * Y - 1, np.zeros(Y.shape), []
    sides = [column > cut for column in X.T for cut in np.unique(column)[:-1]]
    for _ in range(rounds):
        weights = np.exp(-signs * scores) / np.exp(-signs * scores).sum()
        sums = np.array([[[s @ (weights * c) for c in (Y, ~Y)] for s in (~b, b)] for b in sides])
        costs = np.sqrt(sums.prod(axis=2)).sum(axis=(1, 2))
        smoothed = sums[costs.argmin()] + smoothing / Y.size
        scores += np.log(smoothed[:, 0] / smoothed[:, 1])[1 * sides[costs.argmin()]] / 2
        losses.append(np.exp(-signs * scores).mean())
    return losses, scores


@every_storage
@pytest.mark.parametrize(("labels", "smoothing"), [(1, 1.0), (4, 1.0), (37, 20.0)])
def test_adaboost_follows_its_definition(storage, labels, smoothing):
    X, Y = random_problem(80, 4, labels, density=0.6)
    losses, scores = plain_adaboost(X, Y == 1, 12, smoothing)
    model = AdaBoostMH(12, smoothing=smoothing, max_bins=1000).fit(storage(X), Y)
    np.testing.assert_allclose(model.decision_function(storage(X)), 2 * scores, atol=1e-4)
    assert np.all(np.diff(losses) < 0)


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from([1, 4, 32]), st.sampled_from([0.2, 1]))
def test_a_stump_fires_for_the_rows_that_its_threshold_says(seed, max_bins, density):
    X = np.round(random_problem(60, 3, 1, seed, density)[0], seed % 3)
    stumps = Stumps.of(X, max_bins)
    fired = X[:, stumps.features] * stumps.signs > stumps.thresholds
    assert [stumps.fires(at).tolist() for at in range(fired.shape[1])] == fired.T.tolist()
    assert set(stumps.features) == set(np.flatnonzero(X.any(axis=0)))
    assert np.bincount(stumps.features).max() <= 1.5 * max_bins + 2


def test_more_rounds_go_on_from_fewer():
    rows = TrainingRows(X, Y)
    for rounds in (8, 32, 16):
        shared, fresh = AdaBoostMH(rounds).fit_rows(rows, True), AdaBoostMH(rounds).fit(X, Y)
        assert (shared.decision_function(NEW) == fresh.decision_function(NEW)).all()


def test_a_label_with_one_row_is_not_boosted_for_ever():
    rare = np.c_[Y[:, 0], np.eye(300, 5, dtype=bool)]
    assert GradientBoosting(4).fit(X, rare).n_trees_[1:].tolist() == [50] * 5

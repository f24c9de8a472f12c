"""Gradient boosting against LightGBM itself, and AdaBoost.MH against its definition."""

import itertools

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from mlbench import AdaBoostMH, GradientBoosting, TrainingRows
from mlbench._utils.deadline import OutOfTime
from mlbench.methods.trees import gradient_boosting
from mlbench.solvers.trees import adaboost, boosting, gradient
from mlbench.solvers.trees.stumps import Stumps
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(400, 6, 3, density=0.6)
X, Y, NEW = ALL_X[:300], ALL_Y[:300] == 1, ALL_X[300:]
COARSE = np.round(X).clip(-1, 1) * np.arange(1, 7)
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


def lightgbms_scores(y, **settings):
    """With a bin for each value, and no least leaf, its trees should be ours."""
    fixed = {"min_child_samples": 0, "min_data_in_bin": 1, "n_jobs": 1, "verbosity": -1}
    peer = lightgbm.LGBMClassifier(learning_rate=0.2, **fixed, **settings).fit(COARSE, y)
    return peer.booster_.predict(COARSE)


@every_storage
def test_the_scores_are_lightgbms(storage):
    model = GradientBoosting(2, learning_rate=0.2).fit(storage(COARSE), Y)
    scores = model.predict_proba(storage(COARSE))
    for y, count, found in zip(Y.T, model.n_trees_, scores.T, strict=True):
        expected = lightgbms_scores(y, n_estimators=count, num_leaves=2, reg_lambda=1)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_deeper_trees_are_lightgbms():
    """LightGBM ignores a feature below a node where it gains nothing, which only a ridge causes."""
    data = gradient.Binned.of(gradient.boosting_stumps(COARSE))
    for y in Y.T:
        booster = gradient.TreeBooster(data, y, 300, gradient.TreeSettings(6, 0.2, 0, 1, 0, 0))
        booster.add_trees(30)
        found = expit(booster.forest(30, 0, 1).sums(COARSE)[:, 0])
        expected = lightgbms_scores(y, n_estimators=30, num_leaves=6)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def plain_tree(sides, gradients, curvatures, settings):
    """Try every side in every leaf, best leaf first, and return each row's step."""

    def merit(rows):
        return gradients[rows].sum() ** 2 / (curvatures[rows].sum() + settings.ridge)

    leaves = [np.ones(len(gradients), bool)]
    while len(leaves) < settings.num_leaves:
        splits = []
        for at, leaf in enumerate(leaves):
            least = (settings.min_leaf - 0.5) * curvatures[leaf].mean()
            for parts in ((leaf & side, leaf & ~side) for side in sides):
                if min(curvatures[part].sum() for part in parts) >= least:
                    splits.append((sum(map(merit, parts)) - merit(leaf), at, parts))
        gain, at, parts = max(splits, key=lambda split: split[0])
        if gain > 0:
            leaves[at : at + 1] = parts
        else:
            break
    steps = [-gradients[leaf].sum() / (curvatures[leaf].sum() + settings.ridge) for leaf in leaves]
    return settings.learning_rate * np.array(steps) @ leaves


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([0.2, 1]), st.sampled_from([1, 9]))
def test_a_boosted_tree_follows_its_definition(seed, density, min_leaf):
    X, Y = random_problem(150, 3, 1, seed, density)
    X, y = X.astype(np.float32), Y[:, 0] == 1
    stumps, rules = gradient.boosting_stumps(X), gradient.TreeSettings(4, 0.3, min_leaf, 1, 2, 0)
    booster = gradient.TreeBooster(gradient.Binned.of(stumps), y, 120, rules)
    booster.add_trees(3)
    before, after = (booster.forest(rounds, 0, 1).sums(X[:120])[:, 0] for rounds in (2, 3))
    sides, p = (X[:120, stumps.features] * stumps.signs > stumps.thresholds).T, expit(before)
    expected = plain_tree(sides, p - y[:120], p * (1 - p), rules)
    np.testing.assert_allclose(after - before, expected, atol=1e-9)


def test_each_tree_sees_its_own_share_of_the_features():
    trees = GradientBoosting(8, max_features=0.34).fit(X, Y[:, :1])._forest
    used = np.split(np.where(trees.children[:, 0] < 0, -1, trees.features), np.cumsum(trees.nodes))
    assert max(len(set(features) - {-1}) for features in used) == 2
    assert len(set(np.concatenate(used)) - {-1}) > 3


@pytest.mark.parametrize("screening", [None, 1])
@pytest.mark.parametrize("labels", [Y, np.zeros_like(Y)])
def test_without_a_cut_the_scores_are_the_labels_shares(labels, screening):
    model = GradientBoosting(screening=screening).fit(sparse.csr_matrix(X.shape), labels)
    np.testing.assert_allclose(model.predict_proba(NEW)[0], labels.mean(axis=0), atol=0.01)


def test_our_boosting_stops_where_the_held_out_loss_is_least():
    data, y = gradient.Binned.of(gradient.boosting_stumps(X)), Y[:, 0]
    booster = gradient.TreeBooster(data, y, 200, gradient.TreeSettings(16, 0.1, 3, 1, 1, 0))
    best = booster.add_until_worse(slice(200, 300), rounds=300, patience=10)
    forests = [booster.forest(1 + at, 0, 1) for at in range(best + 10)]
    assert len(booster.forest(300, 0, 1).nodes) == best + 10
    losses = [log_loss(y[200:], expit(forest.sums(X[200:]))) for forest in forests]
    assert np.argmin(losses) + 1 == best > 3


def test_lightgbm_stops_where_the_held_out_loss_is_least():
    data, y = boosting.binned(X[:200]), Y[:, 0]
    problem = data, y[:200], boosting.binned(X[200:], data), y[200:], {"min_data_in_leaf": 3}
    booster, best = boosting.boost_until_worse(*problem, rounds=300, patience=10)
    assert booster.current_iteration() == best + 10
    losses = [log_loss(y[200:], booster.predict(X[200:], 0, 1 + at)) for at in range(best + 10)]
    assert np.argmin(losses) + 1 == best > 3


def test_the_rows_that_stop_it_share_no_group_with_those_it_learns_from(monkeypatch):
    seen, groups = [], np.arange(300) // 20
    cut, stop = gradient.boosting_stumps, gradient.TreeBooster.add_until_worse
    monkeypatch.setattr(gradient_boosting, "boosting_stumps", lambda X: seen.append(X) or cut(X))
    monkeypatch.setattr(
        gradient.TreeBooster,
        "add_until_worse",
        lambda *given: seen.append(given[1]) or stop(*given),
    )
    GradientBoosting(4).fit_rows(TrainingRows(np.c_[groups, X], Y[:, :1], groups=groups))
    ordered, stopping = seen
    learnt, held_out = set(ordered[: stopping.start, 0]), set(ordered[stopping, 0])
    assert (len(learnt), len(held_out), learnt & held_out) == (12, 3, set())


@every_storage
def test_screening_keeps_the_columns_that_correlate_most_whatever_their_sign_or_scale(storage):
    features = np.c_[X * [1, -1, 1e3, -1e-3, 1, 1], np.ones(300), np.zeros(300)]
    for y, found in zip(Y.T, gradient.most_correlated(storage(features), Y, 3), strict=True):
        sizes = [abs(np.corrcoef(column, y)[0, 1]) for column in X.T]
        assert found.tolist() == sorted(np.argsort(sizes)[-3:])


@every_storage
def test_a_screened_label_is_boosted_on_columns_that_no_held_out_row_chose(storage):
    noisy = np.c_[np.random.RandomState(0).normal(size=(400, 60)), ALL_X]
    model = GradientBoosting(4, screening=12).fit(storage(noisy[:300]), Y[:, :1])
    learnt = TrainingRows(noisy[:300], Y[:, :1]).split(5, model.draw_seed())[0][0]
    kept = gradient.most_correlated(noisy[learnt], Y[learnt], 12)[0]
    assert kept.tolist() != gradient.most_correlated(noisy[:300], Y, 12)[0].tolist()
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


def test_lightgbm_gets_one_thread_and_its_trees_are_copied_exactly():
    booster = boosting.boost(boosting.binned(X), Y[:, 0], {"num_leaves": 6}, 20)
    assert booster.params["num_threads"] == 1
    found = boosting.as_forest(booster, 15, column=1, n_columns=2).sums(NEW)
    expected = booster.predict(NEW.astype(np.float32), num_iteration=15, raw_score=True)
    np.testing.assert_allclose(found, np.c_[np.zeros(100), expected], atol=1e-9)


@pytest.mark.parametrize("model", [GradientBoosting(4, max_features=0.5), AdaBoostMH(80)])
def test_the_number_of_threads_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(adaboost, "_THREADED_WORK", 0)
    found, (X, Y) = [], random_problem(100, 5, 20)
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(model.fit(X, Y).predict_proba(X))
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


@pytest.mark.parametrize("smoothing", [1.0, 100.0])
def test_a_shortlist_lowers_the_loss_nearly_as_far_as_all_the_stumps_do(smoothing, monkeypatch):
    X, Y = random_problem(200, 150, 5, density=0.1)
    losses = []
    for fewest in (16, 150):
        monkeypatch.setattr(adaboost, "_FEWEST_LISTED", fewest)
        scores = AdaBoostMH(100, smoothing=smoothing).fit(X, Y).decision_function(X)
        losses.append(np.exp((1 - 2 * Y) * scores / 2).mean())
    assert np.log(losses[0]) == pytest.approx(np.log(losses[1]), rel=0.02)
    assert losses[0] != losses[1]


@pytest.mark.parametrize("smoothing", [1e-9, 1.0])
def test_running_sums_choose_the_stumps_that_fresh_ones_do(smoothing, monkeypatch):
    X, Y = random_problem(200, 60, 20, density=0.1)
    running = AdaBoostMH(100, smoothing=smoothing).fit(X, Y).decision_function(X)
    monkeypatch.setattr(adaboost, "_LONGEST_USE", 1)
    fresh = AdaBoostMH(100, smoothing=smoothing).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(running, fresh, atol=1e-2)


def test_adaboosts_running_sums_stay_true_for_many_rounds():
    X, Y = random_problem(80, 3, 4, density=0.6)
    losses, _ = plain_adaboost(X, Y == 1, 150, 5.0)
    scores = AdaBoostMH(150, smoothing=5.0, max_bins=1000).fit(X, Y).decision_function(X)
    assert np.exp((1 - 2 * Y) * scores / 2).mean() == pytest.approx(losses[-1], rel=1e-3)


def test_cutting_the_columns_in_blocks_changes_no_stump(monkeypatch):
    whole = Stumps.of(X, 8, 2)
    monkeypatch.setattr("mlbench.solvers.trees.stumps._BLOCK_ENTRIES", 1)
    for name, found in vars(Stumps.of(sparse.csr_matrix(X), 8, 2)).items():
        assert not (found != getattr(whole, name)).sum()


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from([1, 4, 32]), st.sampled_from([0.2, 1]))
def test_a_stump_fires_for_the_rows_that_its_threshold_says(seed, max_bins, density):
    X = np.round(random_problem(60, 3, 1, seed, density)[0], seed % 3)
    stumps = Stumps.of(X, max_bins, max_bins // 4)
    fired = X[:, stumps.features] * stumps.signs > stumps.thresholds
    for at, marks in enumerate(fired.T):
        assert sorted(stumps.fired_rows(at)) == np.flatnonzero(marks).tolist()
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


@pytest.mark.parametrize("stopped_at", [1, 2, 3])
def test_adaboost_goes_on_as_it_would_have_if_a_budget_stopped_it(stopped_at, monkeypatch):
    X, Y = random_problem(100, 6, 20)
    stumps, calls = Stumps.of(X, 8, few=0), itertools.count()
    whole, stopped = (adaboost.Booster(stumps, Y == 1, 0.1, 0.2) for _ in range(2))

    def stop_once(stumps, block):
        if next(calls) == stopped_at:
            raise OutOfTime
        return adaboost.Booster._bin_sums(stopped, stumps, block)

    monkeypatch.setattr(stopped, "_bin_sums", stop_once)
    with pytest.raises(OutOfTime):
        stopped.first_rounds(80)
    for found, expected in zip(stopped.first_rounds(80), whole.first_rounds(80), strict=True):
        np.testing.assert_array_equal(found, expected)

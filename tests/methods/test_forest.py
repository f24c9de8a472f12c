from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import kstest, uniform
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from mlbench import ExtraTrees, RandomForest, TrainingRows
from mlbench.methods.spec import parse_methods
from mlbench.methods.trees import forest
from mlbench.solvers.trees.forest import bootstrap, grow_forest
from tests.helpers import random_problem

X, Y = random_problem(200, 8, 4, density=0.45)
Y = Y == 1


def impurity(Y, weights):
    counts = weights @ Y
    return np.sum(counts * (1 - counts / weights.sum()))


@settings(max_examples=25, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from([0.1, 0.2, 0.5, 1]),
    st.sampled_from([1, 2, 7]),
    st.sampled_from([np.asarray, np.round]),
    st.sampled_from([np.asarray, sparse.csr_matrix]),
)
def test_every_split_is_as_good_as_scikit_learns(seed, density, min_leaf, rounding, storage):
    X, Y = random_problem(90, 5, 4, seed, density)
    X, Y, weights = rounding(X).astype(np.float32), Y == 1, bootstrap(90, 90, seed)
    tree = grow_forest(storage(X), Y, np.array([seed]), 90, min_leaf, 5)
    pending = [(0, np.flatnonzero(weights))]
    while pending:
        node, rows = pending.pop()
        stump = DecisionTreeRegressor(max_depth=1, min_samples_leaf=min_leaf)
        peer = stump.fit(X[rows], Y[rows], weights[rows]).tree_
        if tree.children[node, 0] < 0:
            assert peer.node_count == 1 or peer.impurity[0] < 1e-12
            shares = np.average(Y[rows], axis=0, weights=weights[rows])
            np.testing.assert_allclose(tree.frequencies[node].toarray()[0], shares)
            continue
        right = X[rows, tree.features[node]] > tree.thresholds[node]
        sides = rows[~right], rows[right]
        assert min(map(len, sides)) >= min_leaf
        least = 4 * (peer.impurity * peer.weighted_n_node_samples)[-2:].sum()
        assert sum(impurity(Y[side], weights[side]) for side in sides) == pytest.approx(least)
        pending += zip(tree.children[node], sides, strict=True)


def test_a_tree_predicts_as_scikit_learns_gini_tree_does():
    tree = grow_forest(X, Y, np.array([3]), 200, 15, 8)
    peer = DecisionTreeClassifier(min_samples_leaf=15).fit(X, Y, bootstrap(200, 200, 3))
    new = random_problem(300, 8, 4, seed=1)[0]
    np.testing.assert_allclose(tree.sums(new), np.array(peer.predict_proba(new))[:, :, 1].T)


@pytest.mark.slow
@pytest.mark.parametrize("max_features", [1, "sqrt"])
def test_features_are_drawn_as_scikit_learn_draws_them(max_features):
    """Constant columns count among those drawn, so they weaken both forests alike."""
    padded = np.c_[X, np.zeros((200, 30))]
    ours, peer = (
        kind(1000, max_features=max_features, random_state=0).fit(padded[:150], Y[:150])
        for kind in (RandomForest, RandomForestRegressor)
    )
    assert abs(ours.predict_proba(padded[150:]) - peer.predict(padded[150:])).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("min_leaf", [1, 3])
@pytest.mark.parametrize(
    ("ours", "peer"), [(RandomForest, RandomForestRegressor), (ExtraTrees, ExtraTreesRegressor)]
)
def test_forests_on_wide_sparse_rows_score_as_scikit_learns_do(ours, peer, min_leaf):
    """Here a small node has a table of its own, which lacks most of the features."""
    X, Y = random_problem(250, 100, 3, density=0.1)
    settings = {"min_samples_leaf": min_leaf, "max_features": "sqrt", "random_state": 0}
    found = ours(1000, **settings).fit(X[:200], Y[:200]).predict_proba(X[200:])
    expected = peer(1000, **settings).fit(X[:200], Y[:200]).predict(X[200:])
    assert abs(found - expected).mean() < 0.02


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 999), st.sampled_from([0.02, 0.2, 0.6]), st.booleans())
def test_the_sums_are_those_of_a_plain_walk(seed, density, random_cuts):
    X, Y = random_problem(70, 30, 3, seed, density)
    X = X.astype(np.float32)
    trees = grow_forest(X[:50], Y[:50] == 1, np.arange(4), 50, 1, 5, random_cuts)
    counted = np.random.RandomState(seed).rand(4, 70) < 0.7
    expected, frequencies = np.zeros((70, 3)), trees.frequencies.toarray()
    for tree, row in np.argwhere(counted):
        node = root = trees.nodes[:tree].sum()
        while trees.children[node, 0] >= 0:
            goes_right = X[row, trees.features[node]] > trees.thresholds[node]
            node = root + trees.children[node, int(goes_right)]
        expected[row] += frequencies[node]
    for storage in (np.asarray, sparse.csr_matrix):
        assert (trees.sums(storage(X), counted) == expected).all()


@pytest.mark.parametrize("density", [0.15, 0.45])
def test_storage_and_threads_change_nothing(density):
    X = random_problem(200, 8, 4, density=density)[0]
    stored = sparse.coo_matrix(X)
    order = np.lexsort((-stored.col, stored.row)).repeat(2)
    starts = 2 * sparse.csr_matrix(X).indptr
    untidy = sparse.csr_matrix((stored.data[order] / 2, stored.col[order], starts), X.shape)
    found = []
    for threads, each in enumerate((X, sparse.csr_matrix(X), untidy), 1):
        with threadpool_limits(threads):
            found.append(RandomForest(9).fit(each, Y).predict_proba(each))
    assert (found[0] == found[1]).all()
    assert (found[0] == found[2]).all()


@pytest.mark.parametrize(
    ("text", "min_leaf", "tries"),
    [
        ("max_features=1.0", 1, 8),
        ("max_features=1", 1, 1),
        ("max_features=0.3", 1, 2),
        ("max_features=log2", 1, 3),
        ("max_features=none", 1, 8),
        ("min_samples_leaf=0.101", 21, 2),
    ],
)
def test_the_settings_mean_what_scikit_learns_do(text, min_leaf, tries, monkeypatch):
    calls = []
    monkeypatch.setattr(forest, "grow_forest", lambda *arguments: calls.append(arguments[-3:-1]))
    (spec,) = parse_methods([f"random-forest:{text}"])
    spec.trainer(TrainingRows(X, Y)).fit({})
    peer = RandomForestRegressor(1, **{"max_features": "sqrt"} | spec.fixed).fit(X, Y)
    assert calls == [(min_leaf, tries)] == [(min_leaf, peer.estimators_[0].max_features_)]


@pytest.mark.parametrize("draft", [False, True])
def test_a_rows_out_of_bag_scores_ignore_its_own_labels(draft):
    flipped = Y ^ (np.arange(200) == 7)[:, None]
    (positions, first), (_, second) = (
        RandomForest(50).train_out_of_fold(TrainingRows(X, each), draft) for each in (Y, flipped)
    )
    assert len(positions) == 200
    assert (first[7] == second[7]).all()
    assert (first != second).any()
    assert first.mean() == pytest.approx(Y.mean(), abs=0.03)


@pytest.mark.parametrize(
    "damage",
    [
        lambda trees: {"children": np.minimum(trees.children, 0)},
        lambda trees: {"children": trees.children * 1000},
        lambda trees: {"features": trees.features + 8},
        lambda trees: {"thresholds": trees.thresholds[1:]},
        lambda trees: {"nodes": trees.nodes + 1},
    ],
)
def test_damaged_trees_never_reach_a_kernel(damage):
    model = RandomForest(3).fit(X, Y)
    trees = vars(replace(model._forest, **damage(model._forest)))
    with pytest.raises(ValueError, match="tree"):
        RandomForest(3).set_state(model.get_state() | {"trees": trees})


@pytest.mark.slow
@pytest.mark.parametrize("min_leaf", [1, 5])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_extra_trees_score_as_scikit_learns_do(storage, min_leaf):
    ours, peer = (
        kind(1500, min_samples_leaf=min_leaf, max_features="sqrt", random_state=0)
        for kind in (ExtraTrees, ExtraTreesRegressor)
    )
    found = ours.fit(storage(X[:150]), Y[:150]).predict_proba(storage(X[150:]))
    assert abs(found - peer.fit(X[:150], Y[:150]).predict(X[150:])).mean() < 0.015


@pytest.mark.parametrize("values", [[-3, 0, 1], [2, 3, 6], [-5, -4, -1], [0, 0, 4], [-1, 2, 3]])
def test_a_random_cut_is_uniform_between_the_least_and_greatest_value(values):
    column = np.array(values, float)[:, None]
    trees = grow_forest(column, np.eye(3, dtype=bool), np.arange(400), None, 1, 1, True)
    cuts = trees.thresholds[np.cumsum(trees.nodes) - trees.nodes]
    assert kstest(cuts, uniform(min(values), 4).cdf).pvalue > 0.001
    alike = column == column.T
    np.testing.assert_allclose(trees.sums(column) / 400, alike / alike.sum(axis=1))

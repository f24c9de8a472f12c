"""The label tree: its clusters, its nodes against LIBLINEAR, and its beam against every node."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from mlbench import InputError, LabelTree, TrainingRows, evaluate
from mlbench.estimator.base import shape_state
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.migrations.models import upgrade_model
from mlbench.solvers import threads
from mlbench.solvers.joint_descent import GatheredRows
from mlbench.solvers.label_tree import tree as tree_module
from mlbench.solvers.label_tree.clustering import cluster_labels, label_means, spherical_k_means
from tests.generated import topics
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(260, 8, 6, density=0.45)
X, Y, NEW = ALL_X[:160], ALL_Y[:160], ALL_X[160:]
quick = settings(max_examples=15, deadline=None)
seeds = st.integers(0, 1000)


def unit_topics(*shape, **options):
    features, labels = topics(*shape, **options)
    return normalize(features), labels


def parents_of(tree):
    return np.r_[-1, np.repeat(np.arange(len(tree.labels)), tree.n_children)]


def paths_of(model):
    """Return each label's nodes in the first tree, from below the root to its leaf."""
    tree, paths = model._trees[0], {}
    parents = parents_of(tree)
    for leaf in np.flatnonzero(tree.labels >= 0):
        path = [leaf]
        while parents[path[0]]:
            path.insert(0, parents[path[0]])
        paths[tree.labels[leaf]] = path
    return paths


def node_scores(model, rows):
    """Score every node of a single tree by plain products."""
    scores = expit((rows @ model.coef_.T).toarray() + model.intercept_)
    scores[:, 0] = 1
    for node, parent in enumerate(parents_of(model._trees[0])[1:], 1):
        scores[:, node] *= scores[:, parent]
    return scores


def labels_met(tree, scores_of_nodes, width):
    """Search a tree by a beam, plainly."""
    parents, is_leaf = parents_of(tree), tree.labels >= 0
    beam, met = [0], []
    while len(beam):
        children = np.flatnonzero(np.isin(parents, beam))
        met += list(tree.labels[children[is_leaf[children]]])
        inner = children[~is_leaf[children]]
        beam = inner[np.argsort(-scores_of_nodes[inner])[:width]]
    return met


@pytest.fixture(scope="module")
def many():
    """A model of many labels, its training rows, and new rows with their labels."""
    features, labels = unit_topics(3500, 4000, 6000, n_used=700)
    training = features[:3000], labels[:3000]
    return LabelTree(max_leaves=10).fit(*training), training, features[3000:], labels[3000:]


def test_a_labels_mean_keeps_its_largest_entries_and_has_unit_length():
    random = np.random.default_rng(0)
    features = sparse.csr_matrix(random.normal(size=(40, 600)) * (random.random((40, 600)) < 0.1))
    has_row = random.random((12, 40)) < np.linspace(0, 0.8, 12)[:, None]
    means = label_means(features, sparse.csr_matrix(has_row)).toarray()
    for mean, total in zip(means, has_row @ features.toarray(), strict=True):
        is_kept = mean != 0
        assert is_kept.sum() == min(200, np.count_nonzero(total))
        np.testing.assert_allclose(mean, normalize([total * is_kept])[0], atol=1e-6)
        assert abs(total[~is_kept]).max() <= 1.07 * abs(total[is_kept]).min(initial=np.inf)


def test_k_means_finds_two_families():
    families = np.repeat(np.eye(2, 10), [6, 5], axis=0)
    vectors = normalize(families + 0.1 * np.random.default_rng(0).uniform(size=(11, 10)))
    gathered = GatheredRows.of(sparse.csr_matrix(vectors), np.arange(11))
    for seed in range(5):
        clusters = spherical_k_means(gathered, 2, 6, [seed])
        assert list(clusters == clusters[0]) == [True] * 6 + [False] * 5


@quick
@given(st.integers(1, 400), st.integers(2, 50), st.booleans(), seeds)
def test_a_tree_has_a_leaf_for_each_label_with_a_row(n_labels, max_leaves, are_alike, seed):
    features, labels = unit_topics(300, 100, n_labels, seed=seed)
    if are_alike:
        features = sparse.csr_matrix(np.ones((300, 1)))
    (branches,) = cluster_labels(features, labels.T.tocsr(), max_leaves, [seed])
    leaves = []
    for branch in branches:
        assert len(branch.sizes) <= max(max_leaves, 32)
        assert (branch.sizes == 1).all() or len(branch.labels) > max_leaves
        leaves += list(branch.labels[np.cumsum(branch.sizes)[branch.sizes == 1] - 1])
    assert sorted(leaves) == list(np.flatnonzero(labels.getnnz(axis=0)))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("max_leaves", [2, 3, 100])
@pytest.mark.parametrize("scale", [1, 30], ids=["scaled", "unscaled"])
def test_a_labels_score_is_the_product_of_its_nodes_probabilities(storage, max_leaves, scale):
    model = LabelTree(0.5, max_leaves=max_leaves).fit(storage(scale * X), Y)
    paths = paths_of(model)
    assert (max(map(len, paths.values())) > 1) == (max_leaves < 6)
    for label, found in enumerate(model.predict_proba(scale * NEW).T):
        rows, expected = np.ones(160, bool), 1
        for node in paths[label]:
            has = Y[:, [other for other in paths if node in paths[other]]].any(axis=1)
            peer = LogisticRegression(C=0.5, solver="liblinear", tol=1e-8)
            expected *= peer.fit(scale * X[rows], has[rows]).predict_proba(scale * NEW)[:, 1]
            rows = has
        np.testing.assert_allclose(found, expected, atol=0.01)


def test_napkinxc_gives_the_same_tree_the_same_scores(tmp_path):
    models = pytest.importorskip("napkinxc.models", reason="needs the extra `peers`")
    rows, new = (sparse.csr_matrix(normalize(each), dtype=np.float32) for each in (X, NEW))
    labelled = Y.any(axis=1)
    model = LabelTree(max_leaves=3).fit(rows[labelled], Y[labelled])
    edges = {
        (int(parent), int(node), int(label) if node == path[-1] else -1)
        for label, path in paths_of(model).items()
        for parent, node in pairwise([-1, 0, *path])
    }
    peer = models.PLT(str(tmp_path / "tree"), weights_threshold=0, liblinear_eps=1e-4, threads=1)
    peer.set_tree_structure(sorted(edges, key=lambda edge: edge[1]))
    peer.fit(rows[labelled], sparse.csr_matrix(Y[labelled], dtype=np.float32))
    expected = [[p for _, p in sorted(pairs)] for pairs in peer.predict_proba(new, top_k=6)]
    np.testing.assert_allclose(model.predict_proba(new), expected, atol=0.01)


@quick
@given(st.integers(1, 300), st.integers(2, 80), st.integers(1, 320), seeds)
def test_the_beam_finds_the_best_leaves_below_the_best_nodes(n_labels, max_leaves, k, seed):
    features, labels = unit_topics(420, 200, n_labels, seed=seed)
    model = LabelTree(max_leaves=max_leaves).fit(features[:400], labels[:400])
    tree, new = model._trees[0], features[400:]
    is_leaf = tree.labels >= 0
    every_score, by_node = model.decision_function(new), node_scores(model, new)
    np.testing.assert_allclose(every_score[:, tree.labels[is_leaf]], by_node[:, is_leaf], rtol=1e-4)

    for found, scores, of_nodes in zip(model.top_k(new, k), every_score, by_node, strict=True):
        assert found.nnz == min(k, is_leaf.sum())
        np.testing.assert_array_equal(found.data, scores[found.indices])
        met, width = [], 10
        while len(met) < found.nnz:
            met, width = labels_met(tree, of_nodes, width), 2 * width
        np.testing.assert_allclose(np.sort(found.data), np.sort(scores[met])[-k:], rtol=1e-4)


def test_a_beam_as_wide_as_the_tree_finds_the_best_of_all(many, monkeypatch):
    model, _, new, _ = many
    monkeypatch.setattr(tree_module, "BEAM_WIDTH", 1000)
    best = np.sort(model.top_k(new, 7).data.reshape(-1, 7))
    np.testing.assert_array_equal(best, np.sort(model.decision_function(new))[:, -7:])


def test_many_labels_are_learnt_from_few_weights_and_without_a_dense_array(many):
    model, training, new, truth = many
    every_score = model.decision_function(new)
    found = evaluate(truth, model.top_k(new, 5), metrics=["top-1"])["top-1"]
    assert found > 0.85
    assert found == pytest.approx(
        truth[np.arange(500), every_score.argmax(axis=1)].mean(), abs=0.01
    )
    assert not every_score[:, training[1].getnnz(axis=0) == 0].any()
    assert abs(model.coef_.data).min() > 0.3
    rows = TrainingRows(*training)
    LabelTree().fit_rows(rows)
    assert "dense" not in vars(rows.labels)


def test_a_row_scores_the_same_alone_as_among_others(many):
    model, _, new, _ = many
    alone = sparse.vstack([model.top_k(row, 5) for row in new[:50]])
    assert (alone != model.top_k(new, 5)[:50]).nnz == 0


def test_threads_change_nothing(many, monkeypatch):
    _, training, new, _ = many
    found = []
    for count in (1, 3):
        for module in (threads, tree_module):
            monkeypatch.setattr(module, "thread_count", lambda count=count: count)
        found.append(LabelTree(max_leaves=10).fit(*training).top_k(new, 5))
    assert (found[0] != found[1]).nnz == 0


def test_several_trees_give_their_mean_score():
    model = LabelTree(max_leaves=2, n_estimators=3).fit(X, Y)
    trees, every_score, best = model._trees, model.decision_function(NEW), model.top_k(NEW, 2)
    by_tree = []
    for tree in trees:
        model._trees = [tree]
        by_tree.append(model.decision_function(NEW))
    assert not np.allclose(by_tree[0], every_score)
    np.testing.assert_allclose(every_score, np.mean(by_tree, axis=0))
    np.testing.assert_allclose(np.sort(best.data.reshape(-1, 2)), np.sort(every_score)[:, -2:])


def test_rows_without_labels_or_features_can_be_learnt():
    unlabelled = restore_estimator(export_estimator(LabelTree().fit(X, 0 * Y)))
    assert not unlabelled.decision_function(NEW).any()
    assert unlabelled.top_k(NEW, 3).nnz == 0
    featureless = LabelTree().fit(sparse.csr_matrix(X.shape), Y)
    np.testing.assert_allclose(featureless.predict_proba(NEW)[0], Y.mean(axis=0), atol=0.02)


def test_features_that_overflow_are_refused():
    with pytest.raises(InputError, match="NaN or infinite"):
        LabelTree(max_leaves=2).fit(X, Y).top_k(np.full((1, 8), 1e300), 6)


@pytest.mark.parametrize("damage", ["labels", "n_children", "weights"])
def test_a_damaged_tree_is_refused_before_a_kernel_reads_it(damage):
    state = LabelTree(max_leaves=2).fit(X, Y).get_state()
    array = state["_trees"][0][damage]
    (array.indices if damage == "weights" else array)[-1] += 1000
    with pytest.raises(ValueError, match=r"fit together|must be <"):
        LabelTree().set_state(state)


def test_the_trees_of_the_second_release_score_as_they_did():
    # Each tree has a node for any label. In the first, a leaf is beside a node of 40 leaves.
    first = [[0, 1], *([0, 2, 3 + leaf] for leaf in range(40))]
    second = [[43, 84 - leaf] for leaf in range(41)]
    paths = np.zeros((2, 41, 85))
    for of_tree, nodes_of_labels in zip(paths, (first, second), strict=True):
        for label, nodes in enumerate(nodes_of_labels):
            of_tree[label, nodes] = 1
    random = np.random.default_rng(0)
    coef, intercept = random.normal(size=(85, 8)), random.normal(size=85)
    state = {"coef_": coef, "intercept_": intercept, "paths_": list(map(sparse.csr_matrix, paths))}
    old = {"kind": "label-tree", "parameters": {}, "state": state | shape_state(8, 41)}

    model = restore_estimator(
        upgrade_model({"estimator": {"members": [old]}})["estimator"]["members"][0]
    )
    logs = np.log(expit(NEW @ coef.T + intercept))
    expected = np.mean([np.exp(logs @ of_tree.T) for of_tree in paths], axis=0)
    np.testing.assert_allclose(model.decision_function(NEW), expected, rtol=1e-12)
    np.testing.assert_allclose(model.top_k(NEW, 41).toarray(), expected, rtol=1e-12)

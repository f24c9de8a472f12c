"""Metrics of each row's best scores, and of sparse tags."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score, ndcg_score

import mlbench
from mlbench._utils.errors import InputError
from mlbench.data.labels import Labels
from mlbench.metrics.by_label import are_fold_counts, counts_by_label, fold_counts
from mlbench.metrics.evaluation import count_degenerate
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import SCORE_METRICS, SET_METRICS, score_metric, why_absent
from mlbench.metrics.resampling import of_folds
from mlbench.metrics.scores import ScoredRows

OF_BEST_SCORES = [name for name in SCORE_METRICS if not why_absent(name, 100, False)]


@st.composite
def problems(draw):
    """Give labels, and the same scores as CSR and filled with −∞. Rows may be short or empty."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.integers(1, 9)), draw(st.integers(1, 12))
    mask = random.random(shape) < 0.7 if draw(st.booleans()) else None
    truth = (random.random(shape) < random.random()) & (True if mask is None else mask)
    values = random.integers(-2, draw(st.sampled_from([0, 2, 50])), shape) / 2
    is_stored = random.random(shape) < random.random((shape[0], 1))
    scores = sparse.csr_matrix((values[is_stored], is_stored.nonzero()), shape)
    weights = 1 + random.random(shape[1])
    return Labels.of(truth, mask), scores, np.where(is_stored, values, -np.inf), weights


def close_to(expected):
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


@given(problems())
@settings(max_examples=150, derandomize=True, deadline=None)
def test_the_best_scores_give_what_they_give_with_the_rest_last(problem):
    labels, scores, filled, weights = problem
    top, full = ScoredRows(labels, scores, weights), ScoredRows(labels, filled, weights)
    for name in [*OF_BEST_SCORES, "top-20", "ndcg-20"]:
        assert score_metric(name)(top) == close_to(score_metric(name)(full)), name

    ours, theirs = fold_counts(top, sparse.csr_matrix(filled > 0)), fold_counts(full, filled > 0)
    assert theirs.keys() - ours.keys() == {"positive_scores", "negative_scores"}
    for name, counts in ours.items():
        assert counts == close_to(theirs[name]), name
    assert are_fold_counts(counts_by_label(labels, top, None) | {"pooling": ours})


@given(problems())
@settings(max_examples=60, derandomize=True, deadline=None)
def test_sparse_tags_give_what_dense_ones_give(problem):
    labels, _, filled, _ = problem
    tags = filled > -1
    stored = sparse.csr_matrix(tags)
    for name, metric in SET_METRICS.items():
        assert metric(labels, stored) == close_to(metric(labels, tags)), name
    assert count_degenerate(labels, stored) == count_degenerate(labels, tags)
    assert counts_by_label(labels, None, stored) == counts_by_label(labels, None, tags)


@given(problems(), st.booleans())
@settings(max_examples=15, derandomize=True, deadline=None)
def test_draws_of_sparse_output_score_as_those_of_dense_output(problem, pooled):
    labels, scores, filled, weights = problem
    draws = np.random.default_rng(0).integers(len(labels), size=(2, len(labels)))
    for name in [*OF_BEST_SCORES, *SET_METRICS]:
        outputs = (sparse.csr_matrix(filled > 0), filled > 0)
        ours, theirs = (
            of_folds(name, [ScoredRows(labels, output, weights)] * 2, pooled)(draws)
            for output in (outputs if name in SET_METRICS else (scores, filled))
        )
        assert ours == close_to(theirs), name


def test_reliability_bins_the_known_stored_entries():
    labels = Labels.of([[1, 0, 0], [0, 1, 0]], np.array([[1, 1, 1], [1, 1, 0]], bool))
    stored = sparse.csr_matrix(([0.95, 0.0, 1.0, 0.5], ([0, 0, 1, 1], [0, 1, 0, 2])), (2, 3))
    bins = reliability(labels, stored)
    assert bins["cells"] == [1, *[0] * 8, 2]
    assert bins["true"] == [*[0] * 9, 1]
    assert bins["expected"] == close_to([*[0] * 9, 1.95])


@pytest.mark.parametrize(
    ("name", "top_k", "reason"),
    [
        ("auc", None, None),
        ("auc", 100, "needs a score for every label"),
        ("brier", 100, "needs a score for every label"),
        ("one-error:mulan", 100, "needs a score for every label"),
        ("one-error", 1, None),
        ("ndcg-100", 100, None),
        ("ndcg-101", 100, "needs each row's best 101 scores"),
        ("annotation-f1", 3, "needs each row's best 5 scores"),
        ("macro-f1:model", 100, None),
        ("hierarchical-f1:model", None, "needs a hierarchy"),
    ],
)
def test_an_absent_metric_says_why(name, top_k, reason):
    found = why_absent(name, top_k, has_hierarchy=False)
    assert found is None if reason is None else found.startswith(f"{name} {reason}")


@given(problems())
@settings(max_examples=30, derandomize=True, deadline=None)
def test_ndcg_and_f1_are_scikit_learns(problem):
    labels, scores, filled, _ = problem
    labels, truth = Labels(labels.present), labels.dense
    has_labels = truth.any(axis=1)
    if truth.shape[1] == 1 or not has_labels.any():
        return
    expected = ndcg_score(truth[has_labels], np.maximum(filled, -9)[has_labels], k=3)
    assert score_metric("ndcg-3")(ScoredRows(labels, scores)) == close_to(expected)
    for name, average in (("micro-f1", "micro"), ("macro-f1", "macro"), ("example-f1", "samples")):
        expected = f1_score(truth, filled > 0, average=average, zero_division=0)
        assert SET_METRICS[name](labels, sparse.csr_matrix(filled > 0)) == close_to(expected)


def listed(columns, values, n_labels):
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    cells = np.broadcast_to(values, columns.shape).ravel(), (rows, columns.ravel())
    return sparse.csr_matrix(cells, (len(columns), n_labels))


def test_three_million_labels_take_little_memory():
    n_labels = 3_000_000
    columns = np.arange(8000).reshape(2000, 4) * 300
    # The second and the fourth of four scores are true. Even the fifth place has no score.
    Y, scores = listed(columns[:, 1::2], True, n_labels), listed(columns, [2, 1, 0, -1], n_labels)
    names = ["top-3", "recall-3", "psp-3", "one-error", "macro-f1", "hamming-loss"]
    rows = ScoredRows(Labels.of(Y), scores, np.ones(n_labels))
    tracemalloc.start()
    try:
        found = mlbench.evaluate(Y, abs(scores), scores > 0, metrics=names[3:], Y_train=Y)
        found |= {name: score_metric(name)(rows) for name in [*names[:3], "annotation-n-plus"]}
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    expected = [1 / 3, 1 / 2, 1 / 2, 1, 2000 / n_labels, 2 / n_labels, 4000]
    assert [found[name] for name in [*names, "annotation-n-plus"]] == pytest.approx(expected)
    assert peak < 100 * n_labels  # the truth alone, as an array, would be 2,000 bytes a label


@pytest.mark.parametrize("form", ["matrix", "pairs"])
def test_evaluate_leaves_out_what_the_best_scores_cannot_give(form):
    columns = np.arange(9000).reshape(3000, 3)
    Y, scores = listed(columns[:, 1:2], 1, 9000), listed(columns, [0.9, 0.6, 0.1], 9000)
    if form == "pairs":
        scores = [dict(zip(map(str, row), [0.9, 0.6, 0.1], strict=True)) for row in columns]
    found = mlbench.evaluate(Y, scores)
    assert set(found) == {
        "one-error",
        *(f"{m}-{k}" for m in ("top", "recall", "ndcg") for k in (1, 3)),
    }
    assert found["ndcg-3"] == pytest.approx(1 / np.log2(3))
    with pytest.raises(InputError, match="auc needs a score for every label"):
        mlbench.evaluate(Y, scores, metrics="auc")


def test_a_nan_among_the_best_scores_is_refused_with_its_place():
    Y = listed(np.array([[0], [7]]), 1, 9000)
    scores = listed(np.array([[0], [8000]]), [[0.5], [np.nan]], 9000)
    with pytest.raises(InputError, match=r"scores\[1, 8000\] is NaN"):
        mlbench.evaluate(Y, scores)

"""Metrics of each row's best scores, and of sparse tags."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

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

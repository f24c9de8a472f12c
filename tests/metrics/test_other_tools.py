"""Mulan's and MEKA's rules, each against its definition in docs/metrics.md, a row at a time."""

import math
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as reference

from mlbench import InputError, evaluate, run
from mlbench.metrics.registry import ALIASES

labels = arrays(bool, (5, 4))
tied_scores = arrays(int, (5, 4), elements=st.integers(0, 2))


def assert_scores(tool, expected, *matrices):
    named = {f"{name}:{tool}": value for name, value in expected.items()}
    assert evaluate(*matrices, metrics=named) == pytest.approx(named, nan_ok=True)


def precision_at_each(hits):
    ranks = np.flatnonzero(hits) + 1
    return np.mean(np.arange(1, len(ranks) + 1) / ranks)


@given(labels, labels)
def test_in_mulan_nothing_true_and_nothing_predicted_is_right(Y, tags):
    def measures(y, said):
        if not y.any() and not said.any():
            return 1, 1, 1, 1
        hits = (y & said).sum()
        f1 = 2 * hits / (y.sum() + said.sum())
        return hits / (said.sum() or 1), hits / (y.sum() or 1), f1, hits / (y | said).sum()

    by_row = np.mean(list(map(measures, Y, tags)), axis=0)
    averages = {
        "micro": measures(Y, tags),
        "macro": np.mean(list(map(measures, Y.T, tags.T)), axis=0),
        "example": by_row,
    }
    expected = {
        f"{average}-{name}": values[at]
        for average, values in averages.items()
        for at, name in enumerate(["precision", "recall", "f1"])
    }
    assert_scores("mulan", expected | {"jaccard": by_row[3]}, Y, None, tags)
    assert_scores("meka", {"jaccard": by_row[3]}, Y, None, tags)


@given(labels.filter(np.any), tied_scores)
def test_mulan_keeps_rows_with_no_label_and_ranks_the_later_of_equals_first(Y, scores):
    ranked = [y[np.argsort(row, kind="stable")[::-1]] for y, row in zip(Y, scores, strict=True)]
    by_label = [y[np.argsort(-s, kind="stable")] for y, s in zip(Y.T, scores.T, strict=True)]

    def misordered(hits):
        return np.cumsum(~hits)[hits].sum() / (hits.sum() * (~hits).sum() or 1)

    expected = {
        "one-error": fmean(not hits[0] for hits in ranked),
        "coverage": fmean(max(np.flatnonzero(hits), default=0) for hits in ranked),
        "ranking-loss": fmean(map(misordered, ranked)),
        "average-precision": fmean(precision_at_each(hits) for hits in ranked if hits.any()),
        "macro-average-precision": fmean(precision_at_each(h) for h in by_label if h.any()),
    }
    assert_scores("mulan", expected, Y, scores)


@given(labels, tied_scores)
def test_meka_keeps_rows_with_no_label_and_gives_tied_labels_their_last_rank(Y, scores):
    def ranking_loss(y, row):
        return 1 - reference.roc_auc_score(y, row) if 0 < y.sum() < len(y) else 0

    expected = {
        "one-error": 1 - Y[np.arange(len(Y)), scores.argmax(axis=1)].mean(),
        "ranking-loss": fmean(map(ranking_loss, Y, scores)),
        "average-precision": reference.label_ranking_average_precision_score(Y, scores),
    }
    assert_scores("meka", expected, Y, scores)


def test_one_label_with_no_positive_leaves_their_macro_averages_undefined():
    Y, scores = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0]]), np.arange(9).reshape(3, 3)
    undefined = dict.fromkeys(["macro-auc", "macro-average-precision"], math.nan)
    assert_scores("meka", undefined, Y, scores)
    assert_scores("mulan", {"macro-auc": math.nan}, Y, scores)
    for tool in ("mulan", "meka"):
        assert_scores(tool, {"macro-auc": 0.75}, Y[:, :2], scores[:, :2])


def test_meka_caps_a_cells_log_loss():
    expected = (math.log(4) + 2 * math.log(2)) / 4
    assert_scores("meka", {"log-loss": expected}, [[1, 1, 0, 0]], [[0, 0.5, 0.5, 0]])


def test_a_rule_that_is_ours_too_answers_to_both_names():
    Y, scores = np.eye(3), np.arange(9).reshape(3, 3) % 4
    found = evaluate(Y, scores, scores > 1, metrics=[*ALIASES, *ALIASES.values()])
    assert all(found[alias] == found[ours] for alias, ours in ALIASES.items())


def test_a_metric_that_a_tool_lacks_is_refused_with_those_that_it_has():
    with pytest.raises(InputError, match=r"no ndcg-3 by Mulan's rules\. It has .*one-error"):
        evaluate([[1, 0]], [[1, 0]], metrics="ndcg-3:mulan")


def test_on_birds_the_rows_with_no_label_make_the_difference(real_data, mlbench):
    mlbench("fetch", "birds")
    (record,) = run("ml-fro", "birds", progress=False).records
    empty = record.counts["rows_without_labels"] / 323
    gap = record.metrics["one-error:mulan"] - record.metrics["one-error"] * (1 - empty)
    assert gap == pytest.approx(empty)
    assert 0.2 < record.metrics["example-f1:mulan"] - record.metrics["example-f1"] <= empty


def test_mekas_average_precision_of_a_good_ranking_is_high_in_any_order_of_the_labels():
    Y, scores = np.array([[0, 1, 0, 1]]), np.array([[0.1, 0.9, 0.5, 0.4]])
    for order in ([0, 1, 2, 3], [3, 0, 2, 1]):
        assert_scores("meka", {"average-precision": (1 + 2 / 3) / 2}, Y[:, order], scores[:, order])

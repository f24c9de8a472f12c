import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as reference

from mlbench import InputError, evaluate
from mlbench.metrics.sets import SetMetric
from tests.helpers import orders


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn_without_ties(seed):
    random = np.random.default_rng(seed)
    Y = random.uniform(size=(80, 13)) < 0.3
    Y = Y[Y.any(axis=1)]
    scores = random.normal(size=Y.shape) + Y
    predicted, tags = scores > 0.8, scores >= np.sort(scores)[:, [-5]]
    expected = {
        "micro-f1": reference.f1_score(Y, predicted, average="micro"),
        "macro-f1": reference.f1_score(Y, predicted, average="macro"),
        "example-f1": reference.f1_score(Y, predicted, average="samples"),
        "hamming-loss": reference.hamming_loss(Y, predicted),
        "subset-accuracy": reference.accuracy_score(Y, predicted),
        "average-precision": reference.label_ranking_average_precision_score(Y, scores),
        "ranking-loss": reference.label_ranking_loss(Y, scores),
        "coverage": reference.coverage_error(Y, scores) - 1,
        "one-error": 1 - Y[np.arange(len(Y)), scores.argmax(axis=1)].mean(),
        "top-5": reference.precision_score(Y, tags, average="samples"),
        "annotation-precision": reference.precision_score(Y, tags, average="macro"),
        "annotation-recall": reference.recall_score(Y, tags, average="macro"),
        "annotation-n-plus": (Y & tags).any(axis=0).sum(),
    }
    means = expected["annotation-precision"], expected["annotation-recall"]
    expected["annotation-f1"] = 2 / (1 / means[0] + 1 / means[1])
    assert evaluate(Y, scores, predicted, metrics=expected) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("decimals", [0, 9])
def test_auc_and_ndcg_agree_with_scikit_learn_with_or_without_ties(decimals):
    random = np.random.default_rng(0)
    Y = random.uniform(size=(60, 12)) < 0.4
    Y = Y[Y.any(axis=1)]
    scores = (random.normal(size=Y.shape) + Y).round(decimals)
    expected = {f"ndcg-{k}": reference.ndcg_score(Y, scores, k=k) for k in (1, 3, 7, 50)}
    for name, average in (("auc", "samples"), ("macro-auc", "macro"), ("micro-auc", "micro")):
        expected[name] = reference.roc_auc_score(Y, scores, average=average)
    assert evaluate(Y, scores, metrics=expected) == pytest.approx(expected, abs=1e-12)


@given(
    arrays(bool, 5).filter(lambda y: 0 < y.sum() < 5),
    arrays(int, 5, elements=st.integers(0, 2)),
)
def test_ranking_metrics_are_means_over_the_orders_of_ties(y, scores):
    def by_definition(hits):
        ranks = np.flatnonzero(hits) + 1
        return {
            "top-2": hits[:2].mean(),
            "one-error": 1 - hits[0],
            "coverage": ranks[-1] - 1,
            "average-precision": np.mean(np.arange(1, len(ranks) + 1) / ranks),
            "ranking-loss": np.mean([(~hits[:rank]).sum() for rank in ranks]) / (~hits).sum(),
        }

    values = [by_definition(y[list(order)]) for order in orders(scores)]
    expected = {name: np.mean([each[name] for each in values]) for name in values[0]}
    assert evaluate([y], [scores], metrics=expected) == pytest.approx(expected, abs=1e-12)


@given(arrays(bool, (3, 6)), arrays(int, (3, 6), elements=st.integers(0, 2)))
def test_annotation_metrics_are_means_over_the_orders_of_ties(Y, scores):
    # With six labels, each row's tags are all but one of its lowest.
    values = []
    for left_out in product(*(np.flatnonzero(row == row.min()) for row in scores)):
        tags = ~np.eye(6, dtype=bool)[list(left_out)]
        hits = (tags & Y).sum(axis=0)
        shares = [np.mean(hits / np.maximum(cells.sum(axis=0), 1)) for cells in (tags, Y)]
        values.append([*shares, np.count_nonzero(hits)])
    names = ["annotation-precision", "annotation-recall", "annotation-n-plus"]
    found = list(evaluate(Y, scores, metrics=names).values())
    assert found == pytest.approx(np.mean(values, axis=0), abs=1e-12)


@given(
    arrays(bool, (4, 7)),
    arrays(float, (4, 7), elements=st.sampled_from([-np.inf, -0.0, 0.0, 1, np.inf])),
    st.permutations(range(7)),
)
def test_the_order_of_the_labels_never_matters(Y, scores, order):
    shuffled = evaluate(Y[:, order], scores[:, order], scores[:, order] > 0)
    assert shuffled == pytest.approx(evaluate(Y, scores, scores > 0), nan_ok=True)


def test_all_scores_equal():
    expected = {"auc": 0.5, "ranking-loss": 0.5, "top-1": 0.25, "coverage": 1.5}
    expected["average-precision"] = 25 / 48
    assert evaluate([[1, 0, 0, 0]], [[3, 3, 3, 3]], metrics=expected) == pytest.approx(expected)


def test_a_label_without_positives_is_skipped_by_auc_and_is_zero_in_f1():
    result = evaluate([[1, 0], [0, 0]], [[0.9, 0.2], [0.1, 0.3]], [[1, 0], [0, 0]])
    assert (result["macro-auc"], result["macro-f1"]) == (1, 0.5)
    assert result.counts["labels_skipped_by_macro_auc"] == 1
    assert result.counts["labels_never_true_or_predicted"] == 1


def test_a_row_without_labels_is_left_out_or_zero():
    alone = evaluate([[1, 0, 0]], [[0.1, 0.3, 0.2]], [[1, 0, 0]])
    both = evaluate([[1, 0, 0], [0, 0, 0]], [[0.1, 0.3, 0.2]] * 2, [[1, 0, 0], [0, 0, 0]])
    for name in ("auc", "average-precision", "ndcg-3", "ranking-loss", "coverage", "one-error"):
        assert both[name] == alone[name]
    assert (alone["coverage"], alone["top-5"]) == (2, 1 / 3)
    assert (both["top-3"], both["example-f1"]) == (1 / 6, 0.5)
    assert both.counts["rows_without_labels"] == 1


def test_nothing_right_is_zero_and_nothing_to_rank_is_nan():
    wrong = evaluate([[1, 0], [0, 1]], predictions=[[0, 1], [1, 0]])
    assert wrong == dict.fromkeys(wrong, 0) | {"hamming-loss": 1}
    assert math.isnan(evaluate([[0, 0]], [[1, 2]])["auc"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [[0.1, np.nan]]}, r"scores\[0, 1\] is NaN"),
        ({"scores": [[0.1, None]]}, "NaN"),
        ({"scores": [["a", "b"]]}, "real numbers"),
        ({"scores": [[1], [2]]}, r"shape \(1, 2\), but scores has \(2, 1\)"),
        ({"predictions": [[0.7, 0]]}, "only 0 and 1"),
        ({"scores": [[1, 2]], "metrics": ["micro-f1"]}, "needs predictions"),
        ({"scores": [[1, 2]], "metrics": ["top3"]}, "Did you mean 'top-3'"),
        ({}, "nothing to evaluate"),
    ],
)
def test_bad_input_is_an_error_and_never_a_metric(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate([[1, 0]], **arguments)


def test_a_mean_over_labels_tunes_each_labels_threshold_by_its_own_formula():
    counts = np.array([1, 2]), np.array([1, 8]), np.array([4, 4])

    def mistakes(hits, predicted, actual):
        return predicted + actual - 2 * hits

    loss = SetMetric(mistakes, axis=0, higher_is_better=False)
    assert loss.gain_of_label(*counts).tolist() == [-3, -8]
    assert SetMetric(mistakes, axis=1).gain_of_label(*counts) is None

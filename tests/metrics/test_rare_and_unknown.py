"""Precision, recall, propensity-scored and averaged metrics, and labels that are not known."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import metrics as reference

from mlbench import InputError, evaluate
from mlbench.metrics.registry import ALL_METRICS, TRAIN_HAMMING_LOSS, why_absent
from tests.helpers import orders

EVERY_METRIC = [
    name for name in ALL_METRICS if name != TRAIN_HAMMING_LOSS and not why_absent(name, None, False)
]
tied_scores = st.integers(0, 2)


@pytest.mark.filterwarnings("ignore:No positive class found")
@given(arrays(bool, (6, 4)).filter(np.any), arrays(int, (6, 4), elements=tied_scores))
def test_they_equal_scikit_learns_with_ties_and_empty_rows(Y, scores):
    tags = scores > 0
    expected = {"jaccard": reference.jaccard_score(Y, tags, average="samples", zero_division=0)}
    for name, average in (("micro", "micro"), ("macro", "macro"), ("example", "samples")):
        found = reference.precision_recall_fscore_support(Y, tags, average=average, zero_division=0)
        expected |= {f"{name}-precision": found[0], f"{name}-recall": found[1]}
    for average in ("micro", "macro"):
        area = reference.average_precision_score(Y, scores, average=average)
        expected[f"{average}-average-precision"] = area
    assert evaluate(Y, scores, tags, metrics=expected) == pytest.approx(expected, abs=1e-12)


def test_recall_and_propensity_scored_precision_equal_napkinxcs():
    napkin = pytest.importorskip("napkinxc.metrics")
    random = np.random.default_rng(0)
    Y_train, Y = random.random((2, 300, 20)) < 0.5 / np.arange(1, 21)
    assert not Y.any(axis=1).all()
    scores = random.normal(size=Y.shape) + Y
    weights = napkin.Jain_et_al_inverse_propensity(sparse.csr_matrix(Y_train, dtype=float))
    truth = [list(np.flatnonzero(row)) for row in Y]
    ranked = np.argsort(-scores).tolist()
    expected = {
        f"{name}-{k}": value
        for name, values in (
            ("recall", napkin.recall_at_k(truth, ranked, k=7)),
            ("psp", napkin.psprecision_at_k(truth, ranked, weights, k=7)),
        )
        for k, value in enumerate(values, 1)
    }
    assert evaluate(Y, scores, metrics=expected, Y_train=Y_train) == pytest.approx(expected)


@given(arrays(bool, 5).filter(np.any), arrays(int, 5, elements=tied_scores))
def test_they_are_means_over_the_orders_of_ties(y, scores):
    Y_train = np.arange(30)[:, None] < [0, 1, 4, 9, 30]
    weights = 1 + (math.log(30) - 1) * (2.5 / (Y_train.sum(axis=0) + 1.5)) ** 0.55

    def by_definition(order):
        top = list(order[:2])
        return {
            "recall-2": y[top].sum() / y.sum(),
            "psp-2": (y * weights)[top].sum() / np.sort(y * weights)[-2:].sum(),
            "normalised-coverage": np.flatnonzero(y[list(order)])[-1] / 5,
        }

    values = list(map(by_definition, orders(scores)))
    expected = {name: np.mean([each[name] for each in values]) for name in values[0]}
    assert evaluate([y], [scores], metrics=expected, Y_train=Y_train) == pytest.approx(expected)


def test_propensities_never_come_from_the_test_labels():
    Y, scores = [[1, 0], [1, 0], [0, 1]], [[2, 1]] * 3
    assert "psp-1" not in evaluate(Y, scores)
    with pytest.raises(InputError, match="Give their labels as Y_train"):
        evaluate(Y, scores, metrics="psp-1")
    with pytest.raises(InputError, match="Y has 2 labels, but Y_train has 1"):
        evaluate(Y, scores, metrics="psp-1", Y_train=[[1]])


def test_a_mask_and_training_labels_are_paired_by_name():
    random = np.random.default_rng(0)
    Y, known, Y_train, scores = (
        pd.DataFrame(random.random((9, 3)), list("rstuvwxyz"), list("abc")) for _ in range(4)
    )
    Y, known, Y_train = Y < 0.5, known < 0.7, Y_train < [0.1, 0.4, 0.9]
    expected = evaluate(Y, scores, mask=known, Y_train=Y_train)
    turned = {"mask": known.iloc[::-1, ::-1], "Y_train": Y_train.iloc[:, ::-1]}
    assert evaluate(Y, scores, **turned) == pytest.approx(expected)
    with pytest.raises(InputError, match="mask and Y name their columns differently"):
        evaluate(Y, scores, mask=known.add_prefix("not "))


def everything(Y, scores, mask=None, Y_train=None):
    Y_train = np.eye(scores.shape[1]) if Y_train is None else Y_train
    return evaluate(Y, scores, scores > 0.4, metrics=EVERY_METRIC, mask=mask, Y_train=Y_train)


cells = arrays(bool, (5, 7))
probabilities = arrays(float, (5, 7), elements=st.sampled_from([0, 0.25, 0.5, 1]))


@given(cells, probabilities, cells.filter(np.any), probabilities)
def test_what_an_unknown_cell_holds_never_matters(Y, scores, known, others):
    changed = everything(np.where(known, Y, np.nan), np.where(known, scores, others), known)
    assert changed == pytest.approx(everything(Y, scores, known), nan_ok=True)


@given(cells, probabilities)
def test_an_unknown_row_or_label_counts_as_if_it_were_absent(Y, scores):
    known = np.ones_like(Y)
    known[1] = known[:, 2] = False
    kept = np.ix_(known.any(axis=1), known.any(axis=0))
    Y_train = np.tri(7)
    expected = everything(Y[kept], scores[kept], Y_train=Y_train[:, known.any(axis=0)])
    found = everything(Y, scores, known, Y_train)
    # Its cap is set by the number of all the labels.
    del found["log-loss:meka"], expected["log-loss:meka"]
    assert found == pytest.approx(expected, nan_ok=True)
    assert found.counts["unknown_test_labels"] == 11


def test_each_row_and_label_is_scored_on_its_known_cells():
    random = np.random.default_rng(0)
    Y, known = random.random((2, 40, 30)) < [[[0.5]], [[0.7]]]
    scores = 1 / (1 + np.exp(-random.normal(size=Y.shape) - Y)).round(1)
    tags = scores > 0.4

    def mean(function, output, axis):
        lines = zip(*(np.moveaxis(each, axis, 0) for each in (Y, output, known)), strict=True)
        return np.mean([function(y[mask], values[mask]) for y, values, mask in lines])

    expected = {
        "auc": mean(reference.roc_auc_score, scores, 0),
        "macro-auc": mean(reference.roc_auc_score, scores, 1),
        "micro-auc": reference.roc_auc_score(Y[known], scores[known]),
        "macro-average-precision": mean(reference.average_precision_score, scores, 1),
        "ndcg-3": mean(lambda y, values: reference.ndcg_score([y], [values], k=3), scores, 0),
        "example-f1": mean(reference.f1_score, tags, 0),
        "macro-f1": mean(reference.f1_score, tags, 1),
        "micro-f1": reference.f1_score(Y[known], tags[known]),
        "subset-accuracy": mean(np.array_equal, tags, 0),
        "hamming-loss": (tags != Y)[known].mean(),
        "brier": reference.brier_score_loss(Y[known], scores[known]),
    }
    assert evaluate(Y, scores, tags, metrics=expected, mask=known) == pytest.approx(expected)

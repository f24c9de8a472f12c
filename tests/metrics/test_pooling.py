"""Means over labels under cross-validation, against the same predictions scored as one test set."""

import json
import math
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from mlbench import evaluate
from mlbench.analysis.scores import (
    pooling_notes,
    scores_of,
    split_values,
    summarise,
    with_pooled_metrics,
)
from mlbench.analysis.stats.standings import corrected_margin
from mlbench.data.labels import Labels
from mlbench.metrics.by_label import are_fold_counts, counts_by_label, fold_counts
from mlbench.metrics.pooling import POOLINGS, pooled_metrics
from mlbench.metrics.registry import ALL_METRICS, rule_of
from mlbench.metrics.resampling import counts_to_pool, of_folds
from mlbench.metrics.scores import ScoredRows
from tests.helpers import make_record

EXACT = [name for name in POOLINGS if not name.startswith(("macro-auc", "macro-average"))]


def rare_labels(seed=0, rows=600, signal=2.5):
    """Twenty labels with 1 to 200 positives, and noisy scores for them."""
    random = np.random.default_rng(seed)
    positives = np.geomspace(1, 200, 20).round()
    truth = random.permuted(np.arange(rows)[:, None] < positives, axis=0)
    return truth, signal * truth + random.normal(size=truth.shape)


def fold_records(truth, scores, tags, folds, mask=None, **changes):
    """Deal the rows into folds, and return the records that runs with this output would have."""
    records = []
    for fold in range(folds):
        rows = ScoredRows(Labels.of(truth, mask), scores).take(np.arange(fold, len(truth), folds))
        own_tags = tags[fold::folds]
        labels = counts_by_label(rows.labels, rows, own_tags)
        labels["pooling"] = fold_counts(rows, own_tags)
        metrics = evaluate(rows.truth, rows.scores, own_tags, metrics=POOLINGS, mask=rows.mask)
        stored = {"labels": json.loads(json.dumps(labels)), "metrics": dict(metrics)}
        records.append(make_record(fold=fold, folds=folds, **stored, **changes))
    return records


def as_of_release_020(records, one_rule=False):
    rules = {"micro-f1": {"threshold": 1}, "macro-f1": {"threshold": 1 if one_rule else 0}}
    return [
        replace(
            run, thresholds=rules, labels={k: v for k, v in run.labels.items() if k != "pooling"}
        )
        for run in records
    ]


def test_every_mean_over_labels_is_pooled_unless_it_follows_mulan():
    over_labels = {name for name in ALL_METRICS if name.startswith(("macro-", "annotation-"))}
    assert set(POOLINGS) == {name for name in over_labels if not name.endswith(":mulan")}


@pytest.mark.parametrize("folds", [5, 10])
def test_a_faultless_method_scores_one_with_no_spread(folds):
    truth, _ = rare_labels()
    runs = fold_records(truth, truth.astype(float), truth, folds)
    assert fmean(run.metrics["macro-f1"] for run in runs) < 0.85
    for name in (name for name in POOLINGS if name.startswith("macro-")):
        assert summarise(runs, name) == (1, 0), name


@pytest.mark.parametrize("folds", [2, 5, 10])
def test_the_number_of_folds_does_not_set_the_score(folds):
    truth, scores = rare_labels()
    runs = fold_records(truth, scores, scores > 2, folds)
    score = {name: summarise(runs, name)[0] for name in POOLINGS}
    assert score["macro-f1"] == pytest.approx(f1_score(truth, scores > 2, average="macro"))
    assert score["macro-auc"] == pytest.approx(roc_auc_score(truth, scores), abs=0.004)
    expected = average_precision_score(truth, scores)
    assert score["macro-average-precision"] == pytest.approx(expected, abs=0.004)
    whole = evaluate(truth, scores, scores > 2, metrics=EXACT)
    assert {name: score[name] for name in EXACT} == pytest.approx(whole)


@given(
    arrays(bool, (9, 3)),
    arrays(int, (9, 3), elements=st.integers(0, 3)),
    arrays(bool, (9, 3)).filter(np.any),
)
def test_small_folds_pool_exactly_with_ties_and_unknown_labels(truth, scores, mask):
    truth, tags = truth & mask, scores > 1
    runs = fold_records(truth, scores.astype(float), tags, 3, mask)
    assert all(are_fold_counts(run.labels) for run in runs)
    names = [*EXACT, "macro-average-precision", "macro-average-precision:meka"]
    for name, expected in evaluate(truth, scores, tags, metrics=names, mask=mask).items():
        assert summarise(runs, name)[0] == pytest.approx(expected, nan_ok=True), name


def test_a_plain_mean_has_the_folds_own_scores_for_pseudo_values():
    """Recall is one, if each fold has as many positives."""
    truth = np.tile(np.arange(40)[:, None] < 20, 2)
    scores = np.random.default_rng(0).normal(size=truth.shape)
    runs = fold_records(truth, scores, scores > 0, 4)
    own = [run.metrics["macro-recall"] for run in runs]
    assert split_values(runs, "macro-recall", True) == pytest.approx(own)
    assert np.std(own) > 0


def test_seeds_are_pooled_apart_and_every_reader_agrees():
    by_seed = [rare_labels(seed) for seed in range(2)]
    runs = [
        run
        for seed, (truth, scores) in enumerate(by_seed)
        for run in fold_records(truth, scores, scores > 2, 3, seed=seed)
    ]
    expected = fmean(f1_score(truth, scores > 2, average="macro") for truth, scores in by_seed)
    assert summarise(runs, "macro-f1")[0] == pytest.approx(expected)
    of_dicts = pooled_metrics([run.to_json() for run in runs])
    assert fmean(metrics["macro-f1"] for metrics in of_dicts) == pytest.approx(expected)
    assert [run.metrics for run in with_pooled_metrics(runs)] == of_dicts
    assert pooled_metrics([vars(runs[0])])[0]["macro-f1"] == runs[0].metrics["macro-f1"]


def test_a_fixed_test_set_keeps_its_own_score():
    truth, scores = rare_labels(rows=200)
    truth[:, 0] = False
    run = replace(fold_records(truth, scores, truth, 1)[0], fold=None, folds=None)
    expected = f1_score(truth, truth, average="macro", zero_division=0)
    assert summarise([run], "macro-f1")[0] == pytest.approx(expected) == 0.95


def test_earlier_records_are_pooled_where_their_counts_allow():
    truth, _ = rare_labels()
    runs = fold_records(truth, truth.astype(float), truth, 5)
    assert summarise(as_of_release_020(runs), "macro-f1:model")[0] == 1
    assert summarise(as_of_release_020(runs, one_rule=True), "macro-f1")[0] == 1
    # Their counts are of another rule than macro-F1's.
    assert summarise(as_of_release_020(runs), "macro-f1")[0] < 0.85


def test_a_pooled_score_never_stands_beside_an_unpooled_one():
    truth, _ = rare_labels()
    output = truth, truth.astype(float), truth, 5
    runs = fold_records(*output, method="new") + fold_records(*output, method="new", dataset="e")
    assert pooling_notes(runs, ["macro-f1"]) == []
    runs += as_of_release_020(fold_records(*output, method="old"))
    score = {(each.dataset, each.method): each.mean for each in scores_of(runs, "macro-f1")}
    assert score["d", "new"] == score["d", "old"] < score["e", "new"] == 1
    (note,) = pooling_notes(runs, ["micro-f1", "macro-f1", "macro-auc"])
    assert note.startswith("On d, ")
    assert "pool macro-f1 over" in note
    assert with_pooled_metrics(runs)[0].metrics["macro-f1"] == runs[0].metrics["macro-f1"]


@pytest.mark.parametrize("name", POOLINGS)
def test_the_bootstrap_pools_each_draw(name):
    truth, scores = rare_labels(rows=300)
    output = ScoredRows(Labels.of(truth), scores > 2 if rule_of(name) else scores)
    folds = [output.take(np.arange(fold, 300, 3)) for fold in range(3)]
    draws = np.random.default_rng(0).integers(100, size=(3, 100))
    drawn = (3 * draws + np.arange(3)[:, None]).T.ravel()
    runs = fold_records(truth[drawn], scores[drawn], scores[drawn] > 2, 3)
    found = of_folds(name, folds, pooled=True)(draws)
    assert found == pytest.approx(summarise(runs, name)[0], nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "folds"), [("macro-f1", 5), ("macro-f1", 10), ("macro-auc", 5)])
def test_the_corrected_test_keeps_its_level_and_finds_a_real_gap(name, folds):
    pooling = POOLINGS[name]

    def pseudo_values(truth, scores):
        output = ScoredRows(Labels.of(truth), scores > 2 if rule_of(name) else scores)
        count = counts_to_pool(pooling, output)
        return pooling.pseudo_values([count(np.arange(k, 300, folds)) for k in range(folds)])

    random, verdicts = np.random.default_rng(0), []
    for _ in range(100):
        truth = random.random((300, 20)) < np.geomspace(0.01, 0.3, 20)
        one, equal, worse = (
            pseudo_values(truth, signal * truth + random.normal(size=truth.shape))
            for signal in (2.5, 2.5, 1.2)
        )
        gaps = np.subtract(one, [equal, worse])
        verdicts.append([abs(g.mean()) > corrected_margin(g, 1 / (folds - 1), 0.05) for g in gaps])
    false_alarms, power = np.mean(verdicts, axis=0)
    assert false_alarms <= 0.05
    assert power > 0.8


def test_the_interval_of_macro_auc_covers_though_a_rare_labels_positives_agree():
    """Each label is learnt well or badly by luck, which all its positives share."""
    random, pooling, values = np.random.default_rng(0), POOLINGS["macro-auc"], []
    for _ in range(200):
        truth = random.permuted(np.arange(100)[:, None] < np.full(12, 2), axis=0)
        scores = random.normal(1, 1.5, 12) * truth + random.normal(0, 0.5, truth.shape)
        count = counts_to_pool(pooling, ScoredRows(Labels.of(truth), scores))
        values.append(pooling.pseudo_values([count(np.arange(k, 100, 5)) for k in range(5)]))
    errors = abs(np.mean(values, axis=1) - np.mean(values))
    assert np.mean(errors < [corrected_margin(np.array(v), 1 / 4, 0.05) for v in values]) > 0.92


@pytest.mark.parametrize(
    "damage",
    [{"hits": [1]}, {"tags": None}, {"positive_scores": [[]] * 20}, {"negative_scores": 3}],
)
def test_damaged_counts_are_told(damage):
    truth, scores = rare_labels(rows=200)
    labels = fold_records(truth, scores, truth, 2)[0].labels
    assert are_fold_counts(labels)
    assert not are_fold_counts(labels | {"pooling": labels["pooling"] | damage})


def test_a_metric_that_no_fold_defines_has_no_score():
    truth = np.zeros((6, 2), bool)
    runs = fold_records(truth, np.ones((6, 2)), truth, 2)
    assert math.isnan(summarise(runs, "macro-auc")[0])
    assert pooled_metrics([vars(run) for run in runs])[0]["macro-auc"] is None

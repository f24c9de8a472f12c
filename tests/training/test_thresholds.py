from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlbench
from mlbench.data.labels import Labels
from mlbench.metrics.registry import TUNED_METRICS
from mlbench.training.outputs import Output
from mlbench.training.thresholds import (
    MOST_TAGS_PER_POSITIVE,
    Rule,
    Sweep,
    choose_rules,
    within_limits,
)


def output(truth, scores, native):
    return Output(Labels.of(truth), scores, native)


def make_folds(rows, labels, offsets=0.0, seed=0, signal=1.5):
    random = np.random.default_rng(seed)
    truth = random.uniform(size=(3, rows, labels)) < 0.3
    scores = (signal * truth + random.normal(size=truth.shape) + offsets).round(1)
    return [output(y, s, s > 99) for y, s in zip(truth, scores, strict=True)]


def pooled(folds):
    return np.vstack([fold.labels.dense for fold in folds]), np.vstack(
        [fold.scores for fold in folds]
    )


def best(metric, truth, scores, thresholds):
    values = [
        TUNED_METRICS[metric](Labels.of(truth), scores > threshold) for threshold in thresholds
    ]
    return min(values) if metric == "hamming-loss" else max(values)


@pytest.mark.parametrize("metric", TUNED_METRICS)
def test_the_global_threshold_equals_brute_force(metric):
    folds = make_folds(30, 4)
    truth, scores = pooled(folds)
    found = best(metric, truth, scores, [Sweep(folds).fit("global", metric).threshold])
    assert found == pytest.approx(best(metric, truth, scores, np.unique(scores)))


@pytest.mark.parametrize("metric", ["micro-f1", "macro-f1", "hamming-loss"])
def test_per_label_thresholds_equal_brute_force(metric):
    folds = make_folds(20, 2, offsets=[0, 1])
    truth, scores = pooled(folds)
    found = best(metric, truth, scores, [Sweep(folds).fit("per-label", metric).threshold])
    pairs = product(np.unique(scores), repeat=2)
    assert found == pytest.approx(best(metric, truth, scores, pairs))


def test_a_rare_label_takes_the_global_threshold():
    folds = make_folds(40, 3, offsets=[0, 1, -2])
    is_kept = (np.arange(40) == 0)[:, None] | [True, True, False]
    folds = [output(fold.labels.dense & is_kept, fold.scores, fold.native) for fold in folds]
    shared, own = (Sweep(folds).fit(kind, "macro-f1").threshold for kind in ("global", "per-label"))
    assert own[2] == shared
    assert own[0] != own[1]


def test_per_label_thresholds_are_chosen_only_where_they_generalise():
    assert choose_rules("auto", make_folds(40, 60))["macro-f1"].kind == "global"
    shifted = make_folds(40, 60, offsets=np.linspace(-3, 3, 60))
    assert choose_rules("auto", shifted)["macro-f1"].kind == "per-label"


def test_a_better_native_prediction_is_kept():
    folds = [
        output(fold.labels.dense, fold.scores, fold.labels.dense) for fold in make_folds(40, 5)
    ]
    assert {rule.kind for rule in choose_rules("auto", folds).values()} == {"native"}


def test_separable_scores_are_cut_inside_the_gap():
    random = np.random.default_rng(0)
    truth = random.uniform(size=(2000, 5)) < 0.2
    fold = output(truth, truth + random.uniform(-0.1, 0.1, truth.shape), truth)
    assert Sweep([fold]).fit("global", "micro-f1").threshold == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("choice", ["global", "per-label", "native", 0.25])
def test_a_named_rule_serves_every_metric(choice):
    rules = [rule.to_json() for rule in choose_rules(choice, make_folds(30, 4)).values()]
    assert rules == [rules[0]] * len(TUNED_METRICS)
    assert rules[0]["rule"] == ("global" if choice == 0.25 else choice)


@given(st.integers(0, 1000), st.sampled_from(["auto", "global", "per-label"]))
def test_no_tuned_rule_hands_out_a_label_that_it_cannot_learn(seed, choice):
    """Label 0 is rare, its scores are high noise, and the method's own rule always gives it."""
    folds = []
    for fold in make_folds(200, 3, offsets=[3, 0, 0], seed=seed):
        truth = np.column_stack([np.arange(200) < 3, fold.labels.dense[:, 1:]])
        folds.append(output(truth, fold.scores, truth | [True, False, False]))
    for rule in choose_rules(choice, folds, "macro-f1").values():
        tags = sum(rule.predict(fold).sum(axis=0) for fold in folds)
        assert tags[0] <= MOST_TAGS_PER_POSITIVE * 9
        assert tags[1] > 0


def test_the_limit_holds_though_the_final_model_scores_a_label_higher():
    truth = np.column_stack([np.arange(100) < 2, np.arange(100) < 50])
    fitted = output(truth, np.column_stack([np.full(100, 0.021), truth[:, 1]]), truth)
    (rule,) = within_limits({"macro-f1": Rule("global", 0.02)}, fitted).values()
    assert rule.predict(fitted).sum(axis=0).tolist() == [0, 50]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["prior", "ml-fro", "kernel-ridge", "ml-knn"])
def test_a_saved_model_keeps_rare_random_tags_off_most_new_rows(method):
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(1000, 5)), random.random((1000, 12)) < 0.02
    Y[:, 0] = X[:, 0] > 0
    data = mlbench.Dataset.from_arrays(X[:500], Y[:500], X[500:], Y[500:])
    options = {"rule_for": "macro-f1", "save_models": True, "in_process": True, "progress": False}
    (record,) = mlbench.run(method, data, out="runs", **options).records
    shares = mlbench.load_model(record.path).predict(X[500:]).mean(axis=0)
    assert shares[1:].max() < 0.25
    assert shares[0] > 0.4


def test_the_kind_of_rule_is_judged_on_all_the_folds_together():
    """Each small fold lacks most labels. Alone, it would not see the false alarms on those."""
    truth = np.eye(10, dtype=bool).repeat(20, axis=0)
    native = truth | np.roll(truth, 1, axis=1)
    scores = (truth & (np.arange(200) % 20 < 16)[:, None]).astype(float)
    folds = [output(truth, scores, native).take(rows) for rows in np.split(np.arange(200), 10)]
    assert choose_rules("auto", folds)["macro-f1"].kind == "global"

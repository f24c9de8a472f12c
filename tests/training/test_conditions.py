"""Hidden and flipped labels, and shares of the training rows."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import mlbench
from mlbench import Dataset, InputError, MultiLabelClassifier, TakesMask
from mlbench.runs.records.predictions import load_output
from mlbench.training.conditions import apply_condition
from tests.helpers import part_of, random_problem

Y = random_problem(300, 3, 8)[1]
# The one feature is the row's number, so that a method can tell which rows it got.
X = np.arange(300.0)[:, None]
DATA = Dataset.from_arrays(X[:200], Y[:200], X[200:], Y[200:], name="toy")
FITS = []


class Spy(MultiLabelClassifier):
    search_space: ClassVar = {"setting": [1, 2]}

    def __init__(self, setting=1):
        self.setting = setting

    def train(self, rows, draft):
        FITS.append((rows.X[:, 0].astype(int), rows.Y.copy(), rows.mask))

    def compute_scores(self, X):
        return np.sin(X * self.setting + np.arange(8))


class MaskedSpy(TakesMask, Spy):
    pass


class Plain(BaseEstimator):
    def fit(self, X, Y, mask):
        FITS.append((X[:, 0].astype(int), Y != 0, mask))
        return self

    def predict(self, X):
        return np.zeros((len(X), 8))


def spied(method, data=DATA, **options):
    """Return the record, and the rows, labels and mask of each fit. The final one is last."""
    FITS.clear()
    given = {"scale": "none", "in_process": True, "progress": False}
    (record,) = mlbench.run(method, data, **given | options).records
    assert record.status == "ok", record.error
    return record, list(FITS)


def under(name, level, seed=0):
    return apply_condition(part_of(X, Y), (name, level), seed)


def test_each_condition_does_what_it_says_to_its_share():
    hidden, positives = under("hide_labels", 0.3), under("hide_positives", 0.3)
    assert 1 - hidden.labels.mask.mean() == pytest.approx(0.3, abs=0.03)
    assert (Y * hidden.labels.mask == hidden.labels.dense).all()
    assert positives.labels.mask is None
    assert (positives.labels.dense <= Y).all()
    assert positives.labels.dense.sum() / Y.sum() == pytest.approx(0.7, abs=0.04)
    flipped = under("flip_labels", 0.3).labels.dense != Y
    assert [flipped[value == Y].mean() for value in (0, 1)] == pytest.approx([0.3, 0.3], abs=0.04)
    some = under("train_share", 0.3)
    assert len(some) == 90
    assert (Y[some.features.matrix[:, 0].astype(int)] == some.labels.dense).all()


def test_a_seed_decides_and_a_higher_level_alters_all_that_a_lower_did():
    assert (under("hide_labels", 0.6).labels.mask <= under("hide_labels", 0.3).labels.mask).all()
    assert (
        under("hide_labels", 0.3).labels.mask != under("hide_labels", 0.3, seed=1).labels.mask
    ).any()
    few, more = (set(under("train_share", share).features.matrix[:, 0]) for share in (0.2, 0.5))
    assert few < more


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hide_labels", "hide_positives", "flip_labels", "train_share"])
def test_every_fit_of_every_method_sees_the_same_altered_labels(name):
    record, fits = spied(Spy, **{name: 0.4}, out="runs", save_predictions=True)
    rows, labels, _ = fits[-1]
    assert not np.array_equal(labels, Y[:200])
    seen = dict(zip(rows, labels.tolist(), strict=True))
    fits += spied(MaskedSpy, **{name: 0.4})[1] + spied(Plain, **{name: 0.4})[1]
    assert len(fits) > 15
    assert all(labels.tolist() == [seen[row] for row in rows] for rows, labels, _ in fits)
    tested = load_output(record, "auc")
    assert (tested.truth == Y[200:]).all()
    assert tested.mask is None


@pytest.mark.slow
def test_the_labels_that_were_hidden_inform_no_choice():
    record, fits = spied(MaskedSpy, hide_labels=0.5)
    changed = np.where(fits[-1][2], Y[:200], 1 - Y[:200])
    other = Dataset.from_arrays(X[:200], changed, X[200:], Y[200:], name="toy")
    again = spied(MaskedSpy, other, hide_labels=0.5)[0]
    assert again.search == record.search
    unweighted = [name for name in record.metrics if not name.startswith("psp")]
    assert [again.metrics[n] for n in unweighted] == [record.metrics[n] for n in unweighted]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "masked"), [(Spy, False), (MaskedSpy, True), (Plain, True)])
def test_only_a_method_that_takes_a_mask_gets_it(method, masked):
    record, fits = spied(method, hide_labels=0.5)
    assert record.masked is masked
    assert {mask is not None for *_, mask in fits} == {masked}
    assert record.counts["unknown_training_labels"] == pytest.approx(800, abs=60)


def test_a_fit_that_requires_a_mask_gets_a_full_one_if_nothing_is_unknown():
    record, fits = spied(Plain)
    assert record.masked is None
    assert all(mask.all() and mask.shape == labels.shape for _, labels, mask in fits)


def test_levels_are_runs_of_their_own_and_the_clean_one_is_shared():
    levels = {"hide_labels": [0, 0.5], "flip_labels": [0, "10%"], "train_share": [0.5, 1]}
    records = mlbench.run("prior", DATA, **levels, progress=False).records
    expected = [None, ("hide_labels", 0.5), ("flip_labels", 0.1), ("train_share", 0.5)]
    assert sorted((each.condition for each in records), key=str) == sorted(expected, key=str)
    clean = next(each for each in records if each.condition is None)
    assert clean.id == mlbench.run("prior", DATA, progress=False).records[0].id


@pytest.mark.parametrize(
    "options",
    [{"hide_labels": 1}, {"flip_labels": -0.1}, {"train_share": 0}, {"train_share": 0.001}],
)
def test_a_level_that_leaves_nothing_is_refused_before_any_run(options):
    with pytest.raises(InputError):
        mlbench.run("prior", DATA, **options, progress=False)


def test_a_record_keeps_each_candidates_score_and_its_times_apart():
    (record,) = mlbench.run("ml-fro:C=0.001|0.1|10", "digits-few", progress=False).records
    trials = record.search["trials"]
    assert sorted(each["settings"]["C"] for each in trials) == [0.001, 0.1, 10]
    best = max(trials, key=lambda each: each["score"])
    assert (best["settings"]["C"], best["score"]) == (
        record.parameters["C"],
        record.search["score"],
    )
    parts = record.search_seconds, record.fit_seconds, record.predict_seconds
    assert min(parts) > 0
    assert parts[0] + parts[1] == pytest.approx(record.train_seconds, abs=0.002)

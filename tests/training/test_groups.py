import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import mlbench
from mlbench import InputError, TrainingRows, compare
from mlbench.data.labels import Labels
from mlbench.data.schema import FeatureTable, Schema
from mlbench.data.splits import group_folds, time_splits
from mlbench.training import splits
from mlbench.training.splits import Part, inner_splits, outer_splits


def rows_with(Y, **beside):
    return Part(FeatureTable(Schema(("row",)), np.arange(len(Y))[:, None], **beside), Labels.of(Y))


def labels(n, seed=0, rates=(0.5, 0.2, 0.1, 0.05)):
    return (np.random.default_rng(seed).random((n, len(rates))) < rates).astype(float)


def every_split(rows, seed, splitter="labels"):
    for train, test in outer_splits(rows, 3, seed, splitter):
        training = rows.take(train)
        yield training.features, rows.take(test).features
        for split in inner_splits(training, seed, splitter):
            yield tuple(training.take(side).features for side in split)


@given(st.integers(0, 10**6), st.sampled_from(["labels", "pairs"]))
def test_no_group_is_on_both_sides_of_an_outer_or_inner_split(seed, splitter):
    groups = np.random.default_rng(seed).integers(25, size=90)
    rows = rows_with(labels(90, seed), groups=groups)
    for train, test in every_split(rows, seed, splitter):
        assert min(len(train), len(test)) > 0
        assert not set(train.groups) & set(test.groups)
    tested = np.concatenate([test for _, test in outer_splits(rows, 3, seed, splitter)])
    assert sorted(tested) == list(range(90))


@given(st.integers(0, 10**6), st.booleans())
def test_every_test_row_is_later_than_every_training_row(seed, grouped):
    random = np.random.default_rng(seed)
    groups = random.integers(60, size=200) if grouped else None
    rows = rows_with(labels(200), times=random.integers(50, size=200) * 1.0, groups=groups)
    for train, test in every_split(rows, seed):
        assert train.times.max() < test.times.min()
        assert not grouped or not set(train.groups) & set(test.groups)


def test_distinct_times_are_cut_as_scikit_learn_cuts_them():
    times = np.random.default_rng(0).permutation(60)
    expected = [(list(a), list(b)) for a, b in TimeSeriesSplit(5).split(times)]
    assert [(sorted(times[a]), sorted(times[b])) for a, b in time_splits(times, 5)] == expected


def test_groups_are_spread_more_evenly_than_by_their_size_alone():
    groups = np.random.default_rng(0).integers(200, size=1000)
    Y = labels(200, 1)[groups]
    ours = group_folds(Y, groups, 5, 0)
    counts = np.array([Y[ours == fold].sum(axis=0) for fold in range(5)])
    plain = np.array([Y[test].sum(axis=0) for _, test in GroupKFold(5).split(Y, groups=groups)])
    assert (counts.std(axis=0) < plain.std(axis=0) / 2).all()
    assert np.ptp(np.bincount(ours)) <= 10


def test_stratifying_by_pairs_spreads_them_better_and_leaves_numpys_generator_alone():
    Y = labels(400, rates=[0.25] * 8)

    def unevenness(splitter, seed=0):
        tests = [Y[test] for _, test in outer_splits(rows_with(Y), 5, seed, splitter)]
        return np.triu(np.std([each.T @ each for each in tests], axis=0), 1).sum()

    before = np.random.get_state()[1].tolist()  # noqa: NPY002
    assert unevenness("pairs") == unevenness("pairs") != unevenness("pairs", seed=1)
    assert unevenness("pairs") < 0.9 * unevenness("labels")
    assert np.random.get_state()[1].tolist() == before  # noqa: NPY002


def visits(n=120):
    frame = pd.DataFrame({"row": np.arange(n), "client": np.arange(n) % 20, "day": np.arange(n)})
    return frame.assign(a=np.arange(n) % 2, b=np.arange(n) % 3 == 0)


class Spy(BaseEstimator):
    met = []  # noqa: RUF012

    def fit(self, X, Y):
        self.rows_, self.n_labels_ = X[:, 0].copy(), Y.shape[1]
        return self

    def decision_function(self, X):
        if not np.array_equal(self.rows_, X[:, 0]):
            self.met.append((self.rows_, X[:, 0]))
        return np.zeros((len(X), self.n_labels_))

    def predict(self, X):
        return np.zeros((len(X), self.n_labels_))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "apart"),
    [
        ({"group": "client", "drop": ["day"]}, lambda a, b: not set(a % 20) & set(b % 20)),
        ({"time": "day", "drop": ["client"]}, lambda a, b: a.max() < b.min()),
    ],
)
def test_a_method_meets_no_leak_anywhere_in_a_run(monkeypatch, role, apart):
    monkeypatch.setattr(Spy, "met", [])
    data = mlbench.load_dataset(visits(), labels=["a", "b"], **role)
    mlbench.run(Spy, data, folds=2, scale="none", in_process=True, progress=False)
    # Single test rows are scored too, to time them.
    assert len({(tuple(a), tuple(b)) for a, b in Spy.met if len(b) > 1}) == 2 * (1 + 3)
    assert all(apart(*pair) for pair in Spy.met)


@pytest.mark.parametrize(
    ("frame", "role", "options", "message"),
    [
        (visits().assign(client=[0, 1] * 60), "group", {}, "2 groups cannot be split into 5"),
        (visits().assign(client=[0, 1, 2] * 40), "group", {"folds": 3}, "Tuning needs 3 groups"),
        (visits().assign(client=[0, 1, 2] * 40), "time", {}, "need 9 different times"),
        (visits(), "time", {"stratify": "pairs"}, "cannot be stratified"),
    ],
)
def test_what_cannot_be_split_is_refused_before_any_run(frame, role, options, message):
    data = mlbench.load_dataset(frame, labels=["a", "b"], **{role: "client"})
    with pytest.raises(InputError, match=message):
        mlbench.run("prior", data, **options)


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--group", "group has 20 test rows too"), ("--time", "later than 19 test rows")],
)
def test_a_given_split_that_leaks_is_refused(mlbench, flag, message):
    visits()[:100].to_csv("train.csv", index=False)
    visits()[100:].to_csv("test.csv", index=False)
    run = ("run", "-m", "prior", "-d", "train.csv", "--test", "test.csv", "--labels", "a,b")
    assert message in mlbench(*run, flag, "client", status=2).stderr


def test_too_many_pairs_are_refused_before_any_run(monkeypatch):
    monkeypatch.setattr(splits, "MAX_PAIR_WORK", 100)
    with pytest.raises(InputError, match="too many to stratify"):
        mlbench.run("prior", "digits-few", stratify="pairs")


def test_comparisons_and_the_gate_say_how_runs_were_split(mlbench):
    visits().to_csv("v.csv", index=False)
    run = ("run", "-m", "prior", "-d", "v.csv", "--labels=a,b", "--folds=2", "--in-process")
    mlbench(*run, "--drop=client", "--out=plain")
    mlbench(*run, "--group=client", "--out=grouped")
    comparison = compare(["plain", "grouped"], metric="auc", pool="content")
    notes = {note.code: note.fields for note in comparison.notes}
    assert notes["runs-split-by"] == {"datasets": ["v"], "split_by": ["group"]}
    left_out = notes["left-out-other-splits"]
    assert (left_out["count"], left_out["names"]) == (2, ["v by neither group nor time"])
    verdict = mlbench("check", "grouped", "--baseline=plain", status=2)
    assert "now split by group" in " ".join((verdict.stdout + verdict.stderr).split())


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=20))
def test_a_methods_own_folds_honour_groups_and_time(cells):
    (groups, times), Y = np.array(cells).T, np.arange(len(cells))[:, None] % 2 == 0
    for beside in ({}, {"groups": groups}, {"times": times}, {"groups": groups, "times": times}):
        splits = TrainingRows(Y, Y, **beside).split(3, seed=0)
        for train, test in splits:
            assert not np.isin(test, train).any()
            assert "groups" not in beside or not np.isin(groups[test], groups[train]).any()
            assert "times" not in beside or times[train].max() < times[test].min()
        if len(beside) == 1:
            kinds = len(np.unique(*beside.values()))
            assert len(splits) == (min(3, kinds - ("times" in beside)) if kinds > 1 else 0)

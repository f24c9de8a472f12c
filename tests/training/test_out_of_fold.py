"""Searches that use a method's own out-of-fold scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import label_ranking_average_precision_score

import mlbench
from mlbench.estimator.search import walk
from mlbench.estimator.space import Axis
from mlbench.methods.spec import parse_methods
from mlbench.runs.records.store import load_records
from mlbench.training.options import ProtocolOptions
from mlbench.training.protocol import train
from tests.helpers import part_of, random_problem

X, Y = random_problem(120, 5, 4)
X, Y = (each[Y.any(axis=1) & ~Y.all(axis=1)] for each in (X, Y == 1))


class Shifted(mlbench.RandomForest):
    def compute_scores(self, X):
        return super().compute_scores(X) / 2


class Deciding(mlbench.RandomForest):
    def decide(self, X, scores):
        return self.compute_scores(X) > 0.5


class Renamed(mlbench.RandomForest):
    pass


def validation(method, data=None, **options):
    data = data or mlbench.Dataset.from_arrays(X, Y, X + 0.1, Y)
    mlbench.run(method, data, out="runs", in_process=True, progress=False, **options)
    (searched,) = {run.search.get("validation") for run in load_records([Path("runs")])[0]}
    return searched


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("kernel-ridge", "leave-one-out"),
        ("random-forest", "out-of-bag"),
        (Renamed, "out-of-bag"),
        (Shifted, None),
        (Deciding, None),
        ("random-forest:n_estimators=5", None),
        ("kernel-ridge:gamma=1,C=0.01,loss=squared|logistic", None),
        ("ml-fro", None),
    ],
)
def test_the_record_says_whose_scores_were_used(method, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert validation(method) == kind


@pytest.mark.slow
@pytest.mark.parametrize("method", ["kernel-ridge", "random-forest"])
@pytest.mark.parametrize("role", ["group", "time"])
def test_groups_and_time_keep_their_folds(method, role, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.c_[X, Y], columns=list("vwxyzabcd"))
    frame["when"] = np.arange(len(X)) // 3
    data = mlbench.load_dataset(frame, labels=list("abcd"), **{role: "when"})
    assert validation(method, data, folds=2) is None


@pytest.mark.parametrize("options", [{"select": "macro-auc"}, {"protocol": "paper"}])
def test_ranking_rows_and_the_papers_grids_keep_their_folds(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert validation("kernel-ridge", **options) is None


def test_the_search_scores_each_row_as_a_refit_without_it_would():
    (spec,) = parse_methods(["kernel-ridge:gamma=0.1,C=1|0.003|1e-7"])
    trained, n = train(spec, part_of(X, Y), ProtocolOptions(scale="none")), len(X)

    def by_refitting(C):
        model = mlbench.MLFro(C * n / (n - 1), kernel="rbf", gamma=0.1)
        others = ~np.eye(n, dtype=bool)
        scores = [model.fit(X[at], Y[at]).decision_function(X[~at]) for at in others]
        return label_ranking_average_precision_score(Y, np.vstack(scores))

    expected = {C: by_refitting(C) for C in (1, 0.003, 1e-7)}
    assert max(expected, key=expected.get) == trained.model.C
    assert trained.search["score"] == pytest.approx(max(expected.values()))


@pytest.mark.parametrize("method", ["kernel-ridge", "random-forest"])
def test_the_final_model_is_a_plain_fit_of_its_parameters(method):
    model = train(parse_methods([method])[0], part_of(X, Y), ProtocolOptions(scale="none")).model
    again = type(model)(**model.get_params()).fit(X, Y)
    assert (model.decision_function(X) == again.decision_function(X)).all()


def test_a_climb_stops_at_the_first_fall_and_does_not_turn_back():
    heights = [0.1, 0.2, 0.3, 0.4, 0.35, 0.9]
    tried = walk([Axis("C", tuple(heights), start=2)], lambda at: heights[at[0]], 0.001, patience=1)
    assert list(tried) == [(2,), (3,), (4,)]

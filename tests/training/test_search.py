from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, label_ranking_average_precision_score, label_ranking_loss

import mlbench
from mlbench.data.splits import stratified_folds
from mlbench.estimator import search as search_module
from mlbench.estimator.search import Score, search, walk
from mlbench.estimator.space import Axis
from mlbench.methods.spec import parse_methods
from mlbench.training.job import Job
from mlbench.training.options import ProtocolOptions
from mlbench.training.tuning import MetricScorer
from tests.helpers import part_of, random_problem

WEIGHTS = (100, 10, 3, 1, 0.3, 0.1, 0.01, 0.001)


@pytest.fixture
def problem():
    X, Y = random_problem(240, 60, 10)
    rankable = Y.any(axis=1) & ~Y.all(axis=1)
    X, Y = X[rankable], Y[rankable] == 1
    return X, Y, folds_of(X, Y)


def folds_of(X, Y):
    return Job.of(
        parse_methods(["ml-fro"])[0], part_of(X, Y), ProtocolOptions(scale="none")
    ).inner_folds()


@pytest.mark.parametrize(
    ("metric", "reference", "pick"),
    [
        ("average-precision", label_ranking_average_precision_score, max),
        ("ranking-loss", label_ranking_loss, min),
    ],
)
def test_the_choice_equals_a_plain_cross_validation(problem, metric, reference, pick):
    X, Y, folds = problem

    def cross_validate(C):
        for held in stratified_folds(Y, 3, 0) == np.arange(3)[:, None]:
            ridge = Ridge(C * (~held).sum()).fit(X[~held], Y[~held])
            yield reference(Y[held], ridge.predict(X[held]))

    expected = {C: np.mean(list(cross_validate(C))) for C in WEIGHTS}
    choice = search([Axis("C", WEIGHTS)], folds, MetricScorer(ProtocolOptions(select=metric))).best
    assert choice.settings == {"C": pick(expected, key=expected.get)}
    assert choice.score.value == pytest.approx(pick(expected.values()))


def test_screening_tries_fewer_and_agrees(problem, monkeypatch):
    axes = [Axis("C", (*WEIGHTS, 1e-4, 1e-5, 1e-6))]
    folds, scorer = problem[2], MetricScorer(ProtocolOptions())
    exhaustive = search([replace(axes[0], exhaustive=True)], folds, scorer)
    assert len(exhaustive.trials) == 11
    assert search(axes, folds, scorer).best.settings == exhaustive.best.settings
    monkeypatch.setattr(search_module, "SCREENING_ROWS", 10)
    screened = search(axes, folds, scorer)
    assert screened.best.settings == exhaustive.best.settings
    assert len(screened.trials) < len(exhaustive.trials)
    assert screened.best.score.value == pytest.approx(exhaustive.best.score.value)
    assert len(screened.drafts) == 3


class PrefersSmallPenalties:
    """Every C of 1 or less is as good as the next."""

    def __init__(self):
        self.n_combined = 0

    def measure(self, validation):
        return -max(validation.model.C, 1)

    def combine(self, measurements):
        self.n_combined += 1
        return Score(measurements[0], measurements[0])


@pytest.mark.parametrize("screening_rows", [10, 1000])
def test_any_scorer_serves_and_of_equal_candidates_the_simplest_wins(
    problem, monkeypatch, screening_rows
):
    monkeypatch.setattr(search_module, "SCREENING_ROWS", screening_rows)
    scorer, ticks = PrefersSmallPenalties(), []
    result = search([Axis("C", WEIGHTS, start=5)], problem[2], scorer, 1, lambda: ticks.append(1))
    assert (result.best.settings, result.best.n_folds) == ({"C": 1}, 3)
    assert [draft.C for draft in result.drafts] == [1, 1, 1]
    # Only a finalist is scored again.
    assert scorer.n_combined == len(ticks) == len(result.trials) + (screening_rows == 10)


def test_screening_crosses_plateaus_and_single_dips():
    curve = [0.5, 0.5, 0.5, 0.4, 0.7, 0.699, 0.698, 0.8, 0.6, 0.5, 0.9]
    tried = walk([Axis("x", tuple(curve))], lambda candidate: curve[candidate[0]], 0.005)
    assert list(tried.values()) == curve[:-1]


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=4))
def test_a_walk_finds_a_lone_peak_from_any_start(starts_and_peaks):
    axes = [Axis("x", tuple(range(9)), start=start) for start, _ in starts_and_peaks]
    peak = tuple(at for _, at in starts_and_peaks)
    tried = walk(axes, lambda at: 1 - 0.02 * np.abs(np.subtract(at, peak)).sum(), 0.005)
    assert max(tried, key=tried.get) == peak


def test_a_walk_follows_a_diagonal_ridge():
    axes = [Axis("x", tuple(range(9))), Axis("y", tuple(range(20)))]
    tried = walk(axes, lambda at: 9 - abs(at[1] - 2 * at[0]) - abs(at[0] - 6) / 5, 0.005)
    assert max(tried, key=tried.get) == (6, 12)
    assert len(tried) < 9 * 20 / 3


def test_a_cumulative_axis_is_only_ever_climbed():
    axes = [Axis("x", tuple(range(4))), Axis("epochs", tuple(range(12)), cumulative=True)]
    tried = walk(axes, lambda at: 9 - abs(at[1] - 7 + at[0]) - abs(at[0] - 2) / 5, 0.005)
    assert max(tried, key=tried.get) == (2, 5)
    for x in range(4):
        epochs = [at[1] for at in tried if at[0] == x]
        assert epochs == list(range(len(epochs)))


def test_values_in_no_order_are_all_tried():
    curve = [0.9, 0.1, 0.1, 0.1, 1.0]
    assert len(walk([Axis("x", tuple(curve), ordered=False)], lambda at: curve[at[0]], 0.005)) == 5


def test_a_best_value_on_an_edge_warns(problem):
    X, Y, _ = problem
    method = mlbench.MLFro()
    method.search_space = {"C": [3000, 1000, 30]}
    data = mlbench.Dataset.from_arrays(X, Y, X + 1, Y)
    (record,) = mlbench.run(method, data, scale="none", in_process=True, progress=False).records
    (note,) = record.warnings
    assert (note.code, note.fields) == ("edge-of-grid", {"setting": "C", "value": "30"})


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ml-fro", "kernel-ridge"])
@pytest.mark.parametrize(
    ("copies", "select"),
    [(1, "average-precision"), (3, "average-precision"), (1, "auc"), (2, "top-3")],
)
def test_candidates_are_told_apart_when_rows_have_all_labels_or_none(method, copies, select):
    """The label is a small difference of two features, which a heavy penalty would miss."""
    random = np.random.default_rng(0)
    shared, difference = random.normal(size=(2, 400))
    X = np.column_stack([shared, shared + difference / 5])
    Y = np.tile(difference[:, None] > 0, copies)
    data = mlbench.Dataset.from_arrays(X[:200], Y[:200], X[200:], Y[200:])
    (record,) = mlbench.run(method, data, select=select, in_process=True, progress=False).records
    assert record.metrics["micro-f1"] > 0.93


def test_a_mean_over_labels_pools_the_folds_of_the_search():
    X, Y = random_problem(120, 6, 4)
    Y[np.flatnonzero(Y[:, 0])[2:], 0] = 0
    folds = folds_of(X, Y == 1)
    result = search(
        [Axis("C", (0.1,))], folds, MetricScorer(ProtocolOptions(select="macro-f1", threshold=0.05))
    )
    truth = np.vstack([fold.labels.dense for fold in folds])
    scores = [m.decision_function(fold.X) for m, fold in zip(result.drafts, folds, strict=True)]
    expected = f1_score(truth, np.vstack(scores) > 0.05, average="macro")
    assert result.best.score.value == pytest.approx(expected)

"""Budgets, on a simulated clock that only the methods' fits move."""

from contextlib import suppress
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import mlbench
from mlbench import Dataset, InputError, MultiLabelClassifier, SearchRange, Stack
from mlbench._utils import clock, deadline
from mlbench.estimator.pace import estimate_seconds
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import middle_settings
from mlbench.estimator.trainer import Trainer
from mlbench.methods.registry import METHODS
from mlbench.methods.spec import parse_methods
from mlbench.notes.catching import catching_notes
from mlbench.solvers.threads import for_each
from tests.encoders import tickets

N_ROWS = 900
NOW = SimpleNamespace(seconds=0.0)


@pytest.fixture(autouse=True)
def _simulated_clock(monkeypatch):
    time = SimpleNamespace(perf_counter=lambda: NOW.seconds, process_time=lambda: NOW.seconds)
    monkeypatch.setattr(deadline, "time", time)
    monkeypatch.setattr(clock, "time", time)
    monkeypatch.setattr(clock.COMPILING, "_lost", (0.0, 0.0))
    NOW.seconds = 0.0


def spend(seconds):
    """Let time pass in ten steps, between which a budget can stop the work."""

    def step(_):
        NOW.seconds += seconds / 10

    for_each(step, range(10), threaded=False)


class Steps(MultiLabelClassifier):
    """Least squares on the first `width` features. The sixth is the last that tells anything."""

    search_space: ClassVar = {"width": SearchRange.of(*range(1, 9))}

    def __init__(self, width=4, seconds=10.0, power=1.0, by_width=False):
        self.width, self.seconds, self.power, self.by_width = width, seconds, power, by_width

    def train(self, rows, draft):
        share = len(rows.labels) / N_ROWS
        spend(self.seconds * share**self.power * (self.width / 5 if self.by_width else 1))
        self.coef_ = np.linalg.lstsq(rows.X[:, : self.width], rows.Y - 0.5)[0]

    def compute_scores(self, X):
        return X[:, : self.width] @ self.coef_


class Continued(Steps):
    """A draft pays only for the width that it adds to the last, as a network does for epochs."""

    def train(self, rows, draft):
        done = (rows.get_warm_start(Continued, None) if draft else None) or 0
        added = self.width**2 - (done**2 if done < self.width else 0)
        spend(self.seconds * len(rows.labels) / N_ROWS * added / 25)
        rows.set_warm_start(Continued, None, self.width)
        self.coef_ = np.linalg.lstsq(rows.X[:, : self.width], rows.Y - 0.5)[0]


class Scaling(Steps):
    def compute_top_k(self, X, k):
        return super().compute_top_k(X, k)


class LeavesOut(Steps):
    def get_out_of_fold_kind(self, rows):
        return "held-out"

    def train_out_of_fold(self, rows, draft):
        self.train(rows, draft)
        return np.arange(len(rows.labels)), self.compute_scores(rows.X)


def dataset(has_test=True):
    random = np.random.default_rng(0)
    X = random.normal(size=(N_ROWS + 100, 8))
    Y = X[:, :6] @ random.normal(size=(6, 5)) + random.normal(size=(len(X), 5)) / 3 > 0
    test = (X[N_ROWS:], Y[N_ROWS:]) if has_test else ()
    return Dataset.from_arrays(X[:N_ROWS], Y[:N_ROWS], *test, name="steps")


DATA = dataset()


def run(method, budget, data=DATA, **options):
    NOW.seconds = 0.0
    results = mlbench.run(
        {"it": method}, data, budget=budget, in_process=True, progress=False, **options
    )
    return results.records


def notes(record, code):
    return [note.fields for note in record.warnings if note.code == code]


@pytest.mark.parametrize("power", [1, 1.5, 2])
@pytest.mark.parametrize("fixed", [0, 0.1])
def test_a_fit_is_estimated_from_samples_in_a_small_part_of_its_time(power, fixed):
    rows = TrainingRows(np.zeros((9000, 1)), np.zeros((9000, 1), bool))

    def work(sample):
        spend(fixed + 100 * (len(sample.labels) / 9000) ** power)

    with deadline.within(200):
        assert estimate_seconds(work, rows) == pytest.approx(100, rel=0.25)
    assert NOW.seconds <= 50


@pytest.mark.parametrize("n_rows", [230, 900])
def test_a_fixed_cost_is_not_taken_to_grow_with_the_rows(n_rows):
    rows = TrainingRows(np.zeros((n_rows, 1)), np.zeros((n_rows, 1), bool))
    with deadline.within(8):
        assert estimate_seconds(lambda sample: spend(1), rows) == pytest.approx(1)


@settings(
    max_examples=40,
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
    deadline=None,
)
@given(
    kind=st.sampled_from([Steps, Continued, LeavesOut]),
    power=st.sampled_from([1.0, 2.0]),
    by_width=st.booleans(),
    budget=st.floats(3, 200),
)
@example(kind=Continued, power=1.0, by_width=False, budget=40)
def test_a_run_ends_within_its_budget_or_says_early_that_it_cannot(kind, power, by_width, budget):
    (record,) = run(kind(power=power, by_width=by_width), budget)
    if record.status == "ok":
        assert NOW.seconds <= 1.1 * budget
    else:
        assert "would take about" in record.error
        assert budget < 25
        assert NOW.seconds <= max(0.3 * budget, 2.5)  # the smallest samples are timed in any case


@pytest.mark.parametrize("method", [Steps(), Continued(), LeavesOut()])
def test_an_ample_budget_changes_nothing(method):
    (free,), (ample,) = run(method, None), run(method, "1h")
    assert ample.overrides == {"budget": 3600}
    assert ample.id != free.id
    assert (ample.metrics, ample.search, ample.warnings) == (free.metrics, free.search, [])


def test_more_time_tries_more_and_the_record_says_what_was_cut():
    (short,), (longer,) = run(Steps(), 20), run(Steps(), 60)
    assert notes(short, "search-cut") == [{"n_candidates": 1, "n_folds": 1}]
    assert short.parameters["width"] == 5  # the middle, and not the simplest
    assert longer.parameters["width"] >= 6
    assert longer.metrics["auc"] > short.metrics["auc"]
    assert 45 <= NOW.seconds <= 60


def test_a_method_with_time_for_one_fit_makes_that_alone():
    (record,) = run(LeavesOut(power=2.0), 15)
    assert record.parameters["width"] == 5
    assert notes(record, "search-cut") == [{"n_candidates": 1, "n_folds": 0}]
    assert NOW.seconds <= 15


def test_folds_share_the_budget():
    records = run(Steps(), 200, dataset(has_test=False))
    assert [record.status for record in records] == ["ok"] * 5
    assert 120 <= NOW.seconds <= 200


@pytest.mark.parametrize("has_test", [True, False])
def test_the_budget_of_train_covers_the_model_and_its_scoring(has_test):
    budget = 50 if has_test else 250
    model = mlbench.train(Steps(), dataset(has_test), budget=budget, progress=False)
    assert model.scores["auc"] > 0.9
    assert 0.6 * budget <= NOW.seconds <= budget


def test_train_refuses_a_budget_that_is_too_short_for_one_fit():
    with pytest.raises(InputError, match=r"One fit would take about 17 minutes.* Raise the budget"):
        mlbench.train(Steps(seconds=1000.0), DATA, budget="5m", progress=False)
    assert NOW.seconds < 100


def test_a_refusal_does_not_give_two_times_that_read_the_same():
    (record,) = run(Steps(seconds=0.5), 0.4)
    assert "would take under a second, and the budget leaves less for it" in record.error


def test_a_refusal_says_if_compiling_took_the_time():
    class Compiling(Steps):
        def train(self, rows, draft):
            with clock.COMPILING:
                NOW.seconds = max(NOW.seconds, 45)
            super().train(rows, draft)

    assert "Compiling" not in run(Steps(), 5)[0].error
    assert "Compiling took some of the time" in run(Compiling(), 50)[0].error


def test_a_least_precision_does_without_its_further_folds():
    (record,) = run(Steps(), 60, min_precision=0.8)
    assert NOW.seconds <= 60
    assert record.metrics["micro-precision"] > 0.75


def test_the_best_draft_stands_in_for_a_final_fit_that_would_overrun():
    class Surprising(Steps):
        def train(self, rows, draft):
            for _ in range(10 if len(rows.labels) == N_ROWS else 0):
                spend(10)
            super().train(rows, draft)

    (record,) = run(Surprising(), 50)
    (cut,) = notes(record, "final-fit-cut")
    assert cut == {"n_fitted": pytest.approx(600, abs=20), "n_rows": N_ROWS}
    assert record.metrics["auc"] > 0.9
    assert NOW.seconds <= 50


def test_a_draft_that_stands_in_keeps_its_own_terms(monkeypatch):
    data = mlbench.load_dataset(
        tickets(150), test=tickets(190)[150:], text="body", labels="tags:tags"
    )
    (free,) = run("binary-relevance", None, data)

    def never_ends(trainer, settings, fit=Trainer.fit):
        if len(trainer.rows.labels) > 120:
            raise deadline.OutOfTime
        return fit(trainer, settings)

    monkeypatch.setattr(Trainer, "fit", never_ends)
    mlbench.train("binary-relevance", data, budget=50, progress=False).save("m.model")
    model = mlbench.load_model("m.model")
    assert "final-fit-cut" in str(model.runs[0]["notes"])
    assert model.scores["auc"] == pytest.approx(free.metrics["auc"], abs=0.1)


def test_a_final_fit_that_cannot_be_stopped_is_kept_and_noted():
    class Surprising(Steps):
        def train(self, rows, draft):
            super().train(rows, draft)
            NOW.seconds += 100 if len(rows.labels) == N_ROWS else 0

    (record,) = run(Surprising(), 50)
    assert record.status == "ok"
    assert notes(record, "over-budget")[0]["share"] == pytest.approx(NOW.seconds / 50 - 1, abs=0.01)


def members():
    return {"first": Steps(), "dear": Steps(seconds=500.0), "cheap": LeavesOut(seconds=2.0)}


@pytest.mark.parametrize(
    ("budget", "left_out"), [(20, ["first", "dear"]), (150, ["dear"]), (3000, [])]
)
def test_the_stack_takes_the_members_that_it_can_afford(budget, left_out):
    (record,) = run(Stack(members(), second_model="mean"), budget)
    assert record.status == "ok"
    assert [fields["member"] for fields in notes(record, "member-left-out")] == left_out
    assert NOW.seconds <= 1.1 * budget


def test_the_stack_names_the_members_whose_search_was_cut():
    (record,) = run(Stack({"a": Steps(), "b": LeavesOut()}, second_model="mean"), 80)
    assert notes(record, "member-searches-cut") == [{"members": ["a", "b"]}]
    assert NOW.seconds <= 80


def test_a_stack_with_ample_time_is_the_usual_one():
    (free,), (ample,) = (run(Stack(members()), budget) for budget in (None, "1d"))
    assert (ample.metrics, ample.warnings) == (free.metrics, [])


def test_a_stack_that_is_validated_on_folds_keeps_time_for_its_final_fit():
    few = Dataset.from_arrays(DATA.X_train[:25], DATA.Y_train[:25], DATA.X_test, DATA.Y_test)
    (record,) = run(Stack({"a": Steps(), "b": LeavesOut()}, second_model="mean"), 4, few)
    assert record.status == "ok"
    assert NOW.seconds <= 4.4


def test_a_stack_says_if_it_can_afford_no_member():
    (record,) = run(Stack(members()), 1)
    assert "Its quickest member" in record.error


@pytest.mark.parametrize(("estimate", "left_out"), [(40, []), (100, ["ml-fro"])])
def test_spare_time_goes_to_a_built_in_member_whose_estimate_may_be_too_high(
    monkeypatch, estimate, left_out
):
    def estimate_member(spec, *_):
        return estimate if spec.name == "ml-fro" else 2.0

    monkeypatch.setattr("mlbench.methods.stack_budget.estimate_member", estimate_member)
    both = {"first": LeavesOut(seconds=2.0), "ml-fro": "ml-fro"}
    (record,) = run(Stack(both, second_model="mean"), 100)
    assert [fields["member"] for fields in notes(record, "member-left-out")] == left_out


def test_a_member_that_overruns_is_abandoned():
    class Surprising(Steps):
        def train(self, rows, draft):
            spend(80 if len(rows.labels) > 500 else 0)
            super().train(rows, draft)

    both = {"first": LeavesOut(seconds=2.0), "late": Surprising(seconds=3.0)}
    (record,) = run(Stack(both, second_model="mean"), 60)
    assert [fields["member"] for fields in notes(record, "member-left-out")] == ["late"]
    assert NOW.seconds <= 66


def test_a_stack_of_candidates_leaves_out_a_dear_source(monkeypatch):
    from mlbench.methods import stack, stack_candidates

    def slow_embedding(X, *_):
        spend(X.shape[0])
        return stack_candidates.LabelMeans.fit(X, _[0])

    monkeypatch.setattr(stack, "MAX_STACKED_SCORES", 0)
    monkeypatch.setattr(stack_candidates.Embedding, "fit", slow_embedding)
    (record,) = run(Stack({"first": Scaling()}, second_model="mean"), 600)
    assert [fields["member"] for fields in notes(record, "member-left-out")] == ["embedding"]
    assert record.metrics["auc"] > 0.9
    assert NOW.seconds <= 600


@pytest.mark.parametrize("budget", [0, "-5", "soon", True])
def test_a_budget_must_be_a_time(budget):
    with pytest.raises(InputError, match="90, 10m or 2h"):
        run(Steps(), budget)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("fine-tune", "stack")])
def test_an_abandoned_draft_leaves_nothing_that_changes_the_final_fit(monkeypatch, name):
    (spec,) = parse_methods([name])
    X, Y = sparse.csr_matrix(DATA.X_train[:60].clip(0)), DATA.Y_train[:60] > 0
    trainer, fresh = (spec.trainer(TrainingRows(X, Y)) for _ in range(2))
    chosen = middle_settings(trainer.axes(spec.search_space()))

    def tick():
        NOW.seconds += 1
        return NOW.seconds

    monkeypatch.setattr(deadline, "now", tick)
    with catching_notes():
        for n_checks in (0, 2, 5, 20):
            with suppress(deadline.OutOfTime), deadline.abandoned_after(n_checks):
                trainer.fit_candidate(chosen)
        scores = [one.fit(chosen).decision_function(X) for one in (trainer, fresh)]
    np.testing.assert_array_equal(*scores)


def test_a_deadline_reaches_into_threads(monkeypatch):
    monkeypatch.setattr("mlbench.solvers.threads.thread_count", lambda: 2)
    with pytest.raises(deadline.OutOfTime), deadline.abandoned_after(5):
        for_each(spend, [2.0] * 50)
    assert NOW.seconds < 6

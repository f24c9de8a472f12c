"""The gate through the Python interface, on real runs of a method with seeded bugs."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mlbench as package
from mlbench import InputError, Results
from tests.helpers import make_record, random_problem

METHOD = """
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

class Tagger(BaseEstimator):
    search_space = {"alpha": [1, 0.3, 0.1]}

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, Y):
        self.ridge_ = Ridge(self.alpha).fit(X, Y)
        return self

    def decision_function(self, X):
        scores = self.ridge_.predict(X)
        return scores

    def predict(self, X):
        return self.decision_function(X) > 0.5
"""
FIT, SCORES, GRID = "Ridge(self.alpha).fit(X, Y)", "return scores", "[1, 0.3, 0.1]"
ROW_OFFSET = {SCORES: "return scores + 1.5 * X[:, [0]]"}
# An offset by row, or a monotone map, leaves the search's score as it was: it looks like a tie.
BUGS = {
    "a row offset, and a nudged grid": ROW_OFFSET | {GRID: "[1.01, 0.31, 0.11]"},
    "a row offset": ROW_OFFSET,
    "scores centred by row": {
        SCORES: "return scores - scores.max(axis=1, keepdims=True)",
        GRID: "[1.001, 0.301, 0.101]",
    },
    "a flipped sign": {SCORES: "return -scores"},
    "two labels swapped": {SCORES: "return scores[:, [1, 0, 2, 3]]"},
    "one label dead": {SCORES: "return scores * [1, 1, 1, 0]"},
    "rows out of order": {SCORES: "return np.roll(scores, 1, axis=0)"},
    "scores rounded": {SCORES: "return scores.round()"},
    "too few rows fitted": {FIT: "Ridge(self.alpha).fit(X[:8], Y[:8])"},
    "features lost": {FIT: "Ridge(self.alpha).fit(X * (np.arange(X.shape[1]) < 2), Y)"},
    "no search, and a bad default": {GRID: "[1e-9]", FIT: "Ridge(1e4).fit(X, Y)"},
    "NaN scores": {SCORES: "return scores * np.nan"},
    "a crash": {SCORES: "return scores[99]['x']"},
    "a refusal that counts as a skip": {
        "self.ridge_ =": "from mlbench._utils.errors import TooLargeError as E; raise E('big'); _ ="
    },
}


def notes_of(result):
    return {note.code: note.fields for note in result.notes}


@pytest.fixture
def run_tagger(monkeypatch):
    """Write the method with some edits, and run it into one folder, as a CI cache would keep it."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    X, Y = random_problem(300, 8, 4)
    np.savez("toy.npz", X_train=X[:150], Y_train=Y[:150], X_test=X[150:], Y_test=Y[150:])

    def run(edits=None):
        source = METHOD
        for old, new in (edits or {}).items():
            assert old in source
            source = source.replace(old, new)
        Path("tagger.py").write_text(source)
        sys.modules.pop("tagger", None)
        return package.run("tagger:Tagger", "toy.npz", out="runs", in_process=True, progress=False)

    package.check(run(), "baseline", update=True)
    yield run
    sys.modules.pop("tagger", None)


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS)
def test_a_seeded_bug_trips_the_gate(mlbench, run_tagger, bug):
    result = package.check(run_tagger(BUGS[bug]), "baseline")
    assert not result
    assert not {"settings-tied", "rules-tied"} & notes_of(result).keys()
    printed = mlbench("check", "runs", "--baseline=baseline", "--format=json", status=1).stdout
    assert json.loads(printed) == result.to_dict()


def test_a_bug_that_looks_like_a_tie_is_held_to_the_usual_tolerance(run_tagger):
    result = package.check(run_tagger(BUGS["a row offset, and a nudged grid"]), "baseline")
    tolerances = result.to_frame().set_index("metric")["tolerance"]
    assert (tolerances["micro-f1"], tolerances["macro-f1"]) == (0.01, 0.02)
    assert "tie-not-proven" in notes_of(result)


def test_a_harmless_edit_passes(run_tagger):
    result = package.check(run_tagger({SCORES: "return scores + 0  # the same"}), "baseline")
    assert (result.passed, bool(result), result.notes) == (True, True, [])


def test_a_bug_that_was_never_run_does_not_pass(run_tagger):
    Path("tagger.py").write_text(METHOD.replace(SCORES, "return -scores"))
    assert not package.check("runs", "baseline")
    with pytest.raises(InputError, match="no current runs"):
        package.check("runs", "baseline", update=True)


def test_an_update_does_not_accept_a_method_that_is_now_skipped(run_tagger):
    with pytest.raises(InputError, match="is now skipped"):
        package.check(run_tagger(BUGS["a refusal that counts as a skip"]), "baseline", update=True)


def test_data_that_changed_since_the_run_does_not_pass(mlbench, run_tagger):
    results = run_tagger()
    with np.load("toy.npz") as stored:
        arrays = dict(stored)
    np.savez("toy.npz", **arrays | {"Y_test": 1 - arrays["Y_test"]})
    assert not package.check(results, "baseline")
    assert "has changed since" in mlbench("check", "runs", "--baseline=baseline", status=1).stdout
    with pytest.raises(InputError, match="toy has changed"):
        package.check(results, "baseline", update=True)
    Path("toy.npz").unlink()
    result = package.check("runs", "baseline")
    assert result.passed
    assert notes_of(result) == {"data-absent": {"datasets": ["toy"]}}


def folds(*scores, **changes):
    records = [
        make_record(score=score, fold=at, folds=len(scores), **changes)
        for at, score in enumerate(scores)
    ]
    return Results(records)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([0.9, 0.5], [0.9, None], "missing"),
        ([0.9, 0.5], [0.9, float("nan")], "missing"),
        ([0.5, None], [0.4, 0.9], "regressed"),
        ([0.5, 0.5], [0.4, 0.6], "regressed"),
        ([0.5] * 10, [0.42] + [0.5] * 9, "regressed"),
        ([0.5, 0.5], [0.48, 0.52], "same"),
    ],
)
def test_a_mean_hides_no_lost_or_fallen_fold(before, after, status):
    result = package.check(folds(*after), folds(*before), metrics="auc")
    assert result.to_frame()["status"].tolist() == [status]
    assert result.passed == (status == "same")


def test_a_baselines_failed_fold_does_not_excuse_the_others():
    baseline = folds(0.9, 0.9)
    baseline.records[0] = replace(baseline.records[0], status="failed", metrics={})
    result = package.check(folds(0.1, 0.1), baseline, metrics="auc")
    assert result.to_frame()["status"].tolist() == ["regressed"]


def test_an_update_keeps_every_score_and_says_which_seeds_go():
    seeds = [make_record(seed=seed) for seed in (0, 1)]
    assert package.check(Results(seeds), "baseline", update=True).accepted == 2
    with pytest.raises(InputError, match="now has no auc"):
        package.check(Results([make_record(score=None)]), "baseline", update=True)
    result = package.check(Results(seeds[:1]), "baseline", update=True)
    assert notes_of(result)["baseline-dropped-runs"]["count"] == 1
    assert all(note in repr(result) for note in result.notes)


def test_an_update_keeps_its_records_where_the_file_system_ignores_case():
    Path("baseline/yeast").mkdir(parents=True)
    if not Path("baseline/Yeast").exists():
        Path("baseline/Yeast").symlink_to("yeast", target_is_directory=True)
    runs = Results([make_record("Yeast")])
    for _ in range(2):
        package.check(runs, "baseline", update=True)
    assert package.check(runs, "baseline").passed


def test_revisions_that_differ_are_named():
    baseline = Results([make_record(method="lrml")])
    runs = Results([make_record(method="lrml", revisions={"protocol": 1, "lrml": 99})])
    notes = notes_of(package.check(runs, baseline))
    assert notes["baseline-revisions-differ"]["changes"] == [["lrml", 1, 99]]
    assert notes["revisions-differ"]["seen"]["lrml"] == [99]
    assert notes["revisions-differ"]["installed"]["lrml"] == package.LRML.revision


@pytest.mark.parametrize(
    ("tolerance", "passed"),
    [(None, False), (0.1, True), ("10%", True), ({"auc": 0.1}, True), ([1, {"d/auc": 0}], False)],
)
def test_tolerances_are_given_in_pythons_terms(tolerance, passed):
    assert package.check(folds(0.45), folds(0.5), tolerance=tolerance).passed == passed


def test_the_result_displays_as_a_table_with_names_escaped():
    result = package.check(folds(0.4, method="<b>"), folds(0.5, method="<b>"))
    assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt;</td>" in result._repr_html_()
    assert repr(result).startswith("Failed: 2 scores checked")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"results": 3}, "results: expected Results, a Model, or the path"),
        ({"baseline": None}, "'baseline' is missing"),
        ({"baseline": "nowhere"}, "update=True starts one"),
        ({"update": True}, "update=True needs the baseline to be a folder"),
        ({"update": "perhaps"}, "update: expected true or false"),
        ({"update": True, "metrics": "auc"}, "Leave out metrics="),
        ({"tolerance": -1}, "0 or more"),
        ({"tolerance": {"auc": None}}, "tolerance: expected a number"),
        ({"tolerance": {"auk": 1}}, "Did you mean 'auc'"),
        ({"methods": []}, "methods: the list is empty"),
        ({"datasets": [None]}, "datasets: expected a name"),
        ({"metrics": "auk"}, "Did you mean 'auc'"),
    ],
)
def test_bad_arguments_are_named_in_pythons_words(arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        package.check(**{"results": folds(0.5), "baseline": folds(0.5)} | arguments)
    assert "--" not in str(caught.value)


def test_runs_are_not_checked_against_themselves():
    runs = folds(0.5)
    with pytest.raises(InputError, match="against themselves"):
        package.check(runs, runs)

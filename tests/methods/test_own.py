"""The user's own estimators, on the command line."""

import json
import sys
from pathlib import Path

import pytest

from tests.helpers import random_problem, write_problem

HEADER = """
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
import mlbench
"""


@pytest.fixture(autouse=True)
def forgetful_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("mine", "centroids"):
        sys.modules.pop(name, None)


@pytest.fixture
def run(mlbench):
    X, Y = random_problem(60, 5, 4, density=0.4)
    Y[:, 3] = 0
    write_problem(Path("toy"), X, Y)

    def records(method, code="", status=0, flags=()):
        Path("mine.py").write_text(HEADER + code)
        sys.modules.pop("mine", None)
        result = mlbench(
            "run", "-m", method, "-d", "toy", "--folds=2", "--format=json", *flags, status=status
        )
        return result.stderr if status else json.loads(result.stdout)[0]

    return records


def test_it_gets_the_same_folds_tuning_and_thresholds_as_ours(run):
    code = "class Mine(mlbench.MLFro):\n    search_space = {'C': [0.03]}"
    theirs, ours = run("mine:Mine", code), run("ml-fro:C=0.03")
    assert theirs["metrics"] == pytest.approx(ours["metrics"])
    assert theirs["thresholds"] == ours["thresholds"]
    assert theirs["search"]["score"] == ours["search"]["score"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        "sklearn.linear_model:Ridge:alpha=0.1,fit_intercept=true",
        "sklearn.linear_model:LogisticRegression",
        "sklearn.naive_bayes:GaussianNB",
        "sklearn.ensemble:ExtraTreesClassifier:n_estimators=10",
        "sklearn.neighbors:KNeighborsClassifier",
    ],
)
def test_every_style_of_output_is_read_the_right_way_up(run, method):
    # The bounds are for these very features, whatever the default scaling becomes.
    record = run(method, flags=["--scale=rows"])
    assert record["method"] == method
    assert record["metrics"]["macro-auc"] > 0.6
    assert record["metrics"]["top-3"] > run("prior")["metrics"]["top-3"] - 0.02


@pytest.mark.slow
def test_a_function_can_give_a_pipeline_and_its_space(run):
    code = """
def scaled():
    return make_pipeline(StandardScaler(with_mean=False), Ridge())
scaled.search_space = {"ridge__alpha": lambda X, Y: np.array([1e9, len(Y) / 10])}
"""
    record = run("mine:scaled", code)
    assert (record["parameters"]["ridge__alpha"], record["search"]["candidates"]) == (3, 2)
    assert run("mine:scaled:ridge__alpha=7", code)["parameters"]["ridge__alpha"] == 7


@pytest.mark.slow
def test_a_change_of_its_code_is_a_new_run(run):
    first, again = (run("mine:Mine", "class Mine(Ridge): pass")["id"] for _ in range(2))
    assert first == again != run("mine:Mine", "class Mine(Ridge): edited = True")["id"]


def test_a_package_registers_methods_by_entry_point(run, mlbench, monkeypatch):
    Path("site/mine-1.0.dist-info").mkdir(parents=True)
    Path("site/mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    entries = "[mlbench.methods]\nplug = mine:Ridge\nbroken = absent:X\nlrml = absent:X\n"
    Path("site/mine-1.0.dist-info/entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(Path("site").resolve())
    assert run("plug:alpha=3")["parameters"]["alpha"] == 3
    listed = {row["name"]: row for row in json.loads(mlbench("methods", "--format=json").stdout)}
    assert "alpha" in listed["plug"]["settings"]
    assert "no module 'absent'" in listed["broken"]["summary"]
    assert "absent:X" in listed["lrml"]["summary"]
    assert "an installed package registers it too" in run("lrml", status=2)


@pytest.mark.parametrize(
    ("method", "code", "status", "message"),
    [
        ("absent:Mine", "", 2, "There is no module 'absent'"),
        ("mine.py:Mine", "", 2, "write my_method:MyEstimator"),
        ("mine:Rigde", "", 2, "Did you mean 'Ridge'"),
        ("mine:Ridge:alpah=1", "", 2, "Did you mean 'alpha'"),
        ("mine:Mine", "1 / 0", 2, "mine.py, line 8: ZeroDivisionError"),
        ("mine:Mine", "def (", 2, "mine.py, line 8"),
        ("mine:Mine", "class Mine: pass", 2, "it has no fit, predict"),
        ("mine:Mine", "class Mine(Ridge): __init__ = lambda s, a=1: None", 2, "store each"),
        ("mine:Mine", "class Mine(Ridge): search_space = {1: [1]}", 2, "settings' names"),
        ("mine:Mine", "def Mine(needed): pass", 2, "with no arguments"),
        ("mine:Ridge", "Ridge = type('R', (Ridge,), {'search_space': {'a': 1}})", 2, "a list"),
        ("mine:Mine", "class Mine(Ridge): search_space = {'alpah': [1]}", 2, "mean 'alpha'"),
        ("mine:Mine", "class Mine(Ridge): predict = lambda s, X: X[:, :2]", 1, "not rows × labels"),
        ("mine:Mine", "class Mine(Ridge): fit = lambda s, X, Y: 1 / 0", 1, "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_explained(run, method, code, status, message):
    assert message in run(method, code, status)


@pytest.mark.slow
def test_estimators_in_a_search_space_are_copied_and_seeded(run):
    code = """
from sklearn.ensemble import ExtraTreesRegressor
def plain(): return make_pipeline(ExtraTreesRegressor(5))
def swapped(): return make_pipeline(Ridge())
swapped.search_space = {"ridge": [ExtraTreesRegressor(5)]}
"""
    plain, swapped = run("mine:plain", code), run("mine:swapped", code)
    assert (swapped["thresholds"], swapped["metrics"]) == (plain["thresholds"], plain["metrics"])


@pytest.mark.slow
def test_a_fit_may_print_and_return_nothing(run):
    code = "print(1)\nclass Mine(Ridge):\n    def fit(self, X, Y): print(super().fit(X, Y))"
    assert run("mine:Mine", code)["metrics"] == run("mine:Ridge")["metrics"]

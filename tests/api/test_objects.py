"""Estimators that are given as objects: from a module, a script or a notebook."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlbench import InputError, RandomForest, run
from mlbench.methods.own.objects import specs_of

CELL = """
import functools, re
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

WEIGHTS, WORDS, PATTERN = np.arange(3), {"a", "b", "c"}, re.compile("x")

def helper(X):
    return X * (1 + WEIGHTS[0]) if "a" in WORDS and PATTERN else None

class Base(BaseEstimator):
    @property
    def shift(self):
        return 0.0

    @staticmethod
    @functools.cache
    def gain():
        return 1.0

class Mine(Base):
    search_space = {"alpha": [10.0, 1.0]}

    def __init__(self, alpha=1.0, transform=None):
        super().__init__()
        self.alpha, self.transform = alpha, transform

    def fit(self, X, Y):
        self.ridge_ = Ridge(self.alpha).fit(helper(X), Y)
        return self

    def predict(self, X):
        return self.ridge_.predict(helper(X)) * self.gain() + self.shift

estimator = Mine(transform=lambda X: X + 1)
"""


def hashes(cell):
    namespace = {"__name__": "__main__"}
    exec(cell, namespace)
    return specs_of(namespace["estimator"], in_process=True)[0].method.code_hashes()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Ridge(self.alpha)", "Ridge(2 * self.alpha)"),
        ("(1 + WEIGHTS", "(2 + WEIGHTS"),
        ("np.arange(3)", "np.arange(1, 4)"),
        ('{"a", "b"', '{"d", "b"'),
        ('compile("x")', 'compile("y")'),
        ("return 0.0", "return 0.1"),
        ("return 1.0", "return 1"),
        ("[10.0, 1.0]", "[10.0, 2.0]"),
        ("alpha=1.0", "alpha=2.0"),
        ("X + 1", "X + 2"),
        ("import Ridge", "import Lasso as Ridge"),
    ],
)
def test_any_change_in_what_a_notebooks_estimator_uses_makes_a_new_run(old, new):
    assert old in CELL
    assert hashes(CELL.replace(old, new)) != hashes(CELL)


def test_comments_other_variables_and_earlier_fits_do_not():
    edited = "\n\nunused = 3\n" + CELL.replace(
        "        self.ridge_ =", "        # Fit.\n        self.ridge_ ="
    )
    assert hashes(edited + "estimator.fit(np.eye(3), np.eye(3))") == hashes(CELL)


def test_a_script_needs_no_main_guard_and_resumes_in_another_process():
    call = 'print(mlbench.run(estimator, "digits-few", out="runs").records[0].status)'
    Path("script.py").write_text(f"{CELL}\nimport mlbench\n{call}\n")
    first, second = (
        subprocess.run(
            [sys.executable, "script.py"],
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert (first.stdout, second.stdout) == ("ok\n", "ok\n"), first.stderr
    assert "Skipping 1 finished run (force=True repeats them)" in second.stderr


def test_a_notebook_shows_progress_and_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    call = 'import mlbench\nmlbench.run([Mine(), "prior"], "digits-few", jobs=2)'
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (CELL, call))))
    NotebookClient(notebook, timeout=120).execute()
    shown = [each["data"]["text/html"] for each in notebook.cells[1].outputs if "data" in each]
    assert shown[0] == '<progress value="2" max="2"></progress> 2 of 2 runs done'
    assert ">Mine</td>" in shown[1]
    assert "alpha=" in shown[1]


def test_changed_settings_are_fixed_and_the_rest_is_tuned():
    class Tuned(Ridge):
        search_space = {"alpha": [100.0, 0.5], "fit_intercept": [True, False]}  # noqa: RUF012

    searched = Ridge(alpha=7.0)
    searched.search_space = {"alpha": [100.0, 0.5]}
    results = run([Tuned(), Tuned(alpha=3.0), searched], "digits-few", in_process=True)
    assert {run.method: run.search["settings"] for run in results.records} == {
        "Tuned": ["alpha", "fit_intercept"],
        "Tuned:alpha=3.0": ["fit_intercept"],
        "Ridge": ["alpha"],
    }
    assert [run.parameters["alpha"] for run in results.records] == [0.5, 3.0, 0.5]


def test_an_instance_scores_as_its_text_does_and_keeps_its_own_seed():
    methods = [
        make_pipeline(ExtraTreesRegressor(3, random_state=5)),
        "sklearn.ensemble:ExtraTreesRegressor:n_estimators=3,random_state=5",
    ]
    first, second = run(methods, "digits-few", seeds=[1], in_process=True).records
    assert first.metrics == second.metrics


def test_our_estimators_are_named_as_on_the_command_line():
    (spec,) = specs_of(RandomForest(n_estimators=7, max_features=1))
    assert spec.name == "random-forest:max_features=1,n_estimators=7"


def test_two_estimators_cannot_share_a_name():
    with pytest.raises(InputError, match="Two methods are named 'Pipeline'"):
        specs_of([make_pipeline(Ridge()), make_pipeline(StandardScaler(), Ridge())])


def test_an_estimator_that_cannot_travel_runs_in_process_and_is_never_reused():
    lock = threading.Lock()

    class Locked(Ridge):
        def fit(self, X, Y):
            with lock:
                return super().fit(X, Y)

    with pytest.raises(InputError, match="Run it with in_process=True"):
        run(Locked, "digits-few")
    first, second = (run(Locked, "digits-few", in_process=True).records[0] for _ in range(2))
    assert (first.status, first.id != second.id) == ("ok", True)


def test_in_process_a_module_counts_as_it_was_loaded(monkeypatch):
    """The file can be newer than the class that runs, whose scores must not pass for the file's."""
    text = "from sklearn.linear_model import Ridge\nclass Edited(Ridge):\n    level = {}\n"
    Path("edited_later.py").write_text(text.format(1))
    monkeypatch.syspath_prepend(".")
    loaded = __import__("edited_later").Edited
    Path("edited_later.py").write_text(text.format(22))
    old = specs_of(loaded, in_process=True)[0].method.code_hashes()
    monkeypatch.delitem(sys.modules, "edited_later")
    assert specs_of(__import__("edited_later").Edited, True)[0].method.code_hashes() != old

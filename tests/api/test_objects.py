"""Estimators that are given as objects: from a module, a script or a notebook."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlbench import InputError, RandomForest, run
from mlbench._utils.files.writing import write_file
from mlbench.methods.objects import specs_of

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
        self.ridge_ = Ridge(alpha=self.alpha).fit(helper(X), Y)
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
        ("Ridge(alpha=self.alpha)", "Ridge(alpha=2 * self.alpha)"),
        ("(1 + WEIGHTS", "(2 + WEIGHTS"),
        ("np.arange(3)", "np.arange(1, 4)"),
        ('{"a", "b"', '{"d", "b"'),
        ('compile("x")', 'compile("y")'),
        ("return 0.0", "return 0.1"),
        ("return 1.0", "return 1"),
        ("[10.0, 1.0]", "[10.0, 2.0]"),
        ("alpha=1.0", "alpha=2.0"),
        ("Ridge(alpha=self.alpha)", "Ridge(tol=self.alpha)"),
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_notebook_shows_progress_and_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    call = 'import mlbench\nmlbench.run([Mine(), "prior"], "digits-few", jobs=2)'
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (CELL, call))))
    NotebookClient(notebook, timeout=120).execute()
    shown = [item["data"]["text/html"] for item in notebook.cells[1].outputs if "data" in item]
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


def test_partials_and_keyword_settings_are_part_of_the_identity():
    class Loose(BaseEstimator):
        def __init__(self, **settings):
            self.settings = settings

        def get_params(self, deep=True):
            return self.settings

        fit = predict = print

    weak, strong = (specs_of(partial(Ridge, alpha=alpha))[0].method for alpha in (1, 1e4))
    assert weak.code_hashes() != strong.code_hashes()
    assert [spec.name for spec in specs_of([Loose(a=1), Loose(a=2)])] == ["Loose:a=1", "Loose:a=2"]


@pytest.fixture
def module(monkeypatch, tmp_path):
    """Write a ridge whose penalty is in a second module, and return the first one's name."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    name = f"edited_{tmp_path.name}"

    def write(alpha, folder="."):
        write_file(Path(folder, f"{name}_config.py"), f"ALPHA = {alpha}\n")
        write_file(
            Path(folder, f"{name}.py"),
            f"import {name}_config as config\nfrom sklearn.linear_model import Ridge\n"
            "class M(Ridge):\n    def fit(self, X, Y):\n        self.alpha = config.ALPHA\n"
            "        return super().fit(X, Y)\n",
        )
        return name

    return write


def one_run(method, **options):
    (record,) = run({"m": method}, "digits-few", threshold="native", **options).records
    assert record.status == "ok", record.error
    return record


@pytest.mark.slow
def test_text_runs_the_module_that_is_on_disk_in_the_current_folder(module, monkeypatch):
    expected = [one_run(Ridge(alpha), in_process=True).metrics for alpha in (1, 50, 900)]
    name = module(1, "first")
    monkeypatch.chdir("first")
    found = [one_run(f"{name}:M", in_process=True).metrics]
    module(50)
    found.append(one_run(f"{name}:M", in_process=True).metrics)
    module(900, "../second")
    monkeypatch.chdir("../second")
    found.append(one_run(f"{name}:M").metrics)
    assert found == [pytest.approx(item) for item in expected]


@pytest.mark.slow
def test_a_module_that_differs_in_memory_never_passes_for_its_file(module, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    loaded = __import__(module(1))
    on_disk = one_run(loaded.M, out="runs")
    assert on_disk.warnings == []
    loaded.config.ALPHA = 900
    folds = run(loaded.M, "digits-few", folds=2, progress=False).records
    assert [(fold.status, "afresh" in fold.error) for fold in folds] == [("failed", True)] * 2
    in_memory = one_run(loaded.M, out="runs", in_process=True)
    assert in_memory.metrics == one_run(Ridge(900), in_process=True).metrics
    as_text = one_run(f"{loaded.__name__}:M", in_process=True)
    assert as_text.metrics == pytest.approx(on_disk.metrics)
    assert sys.modules[loaded.__name__] is loaded


def test_threads_leave_the_process_as_it_was():
    stdout = sys.stdout
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: run("ml-fro", "digits-few", in_process=True), range(4)))
    assert sys.stdout is stdout

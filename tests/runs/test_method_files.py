"""A run is stale once a file that its own method read has changed, however the method read it."""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import mlbench as package
from mlbench.notes.gate import files_absent
from mlbench.runs.records.store import load_records
from tests.helpers import random_problem

METHOD = """
import json, os, tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from mlbench import MLNone

def read(path="config.json"):
    return json.loads(Path(path).read_text())["sign"]

{top}

class Mine(MLNone):
    def train(self, rows, draft):
        super().train(rows, draft)
        self.coef_ = self.coef_ * ({sign})
"""
WAYS = {
    "in fitting": ("", "read()"),
    "at import": ("SIGN = read()", "SIGN"),
    "once, and then cached": ("read = cache(read)", "read()"),
}
RUN = "run", "-m", "mine:Mine", "-d", "toy.npz", "--folds=2", "--out=runs", "--format=json"
CHECK = "check", "runs", "--baseline=baseline"


@pytest.fixture(autouse=True)
def project(isolated, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    X, Y = random_problem(80, 4, 3)
    np.savez("toy.npz", X=X, Y=Y)
    set_sign(1)
    yield
    sys.modules.pop("mine", None)


def write_method(top="", sign="read()"):
    Path("mine.py").write_text(METHOD.format(top=top, sign=sign))


def set_sign(sign, path="config.json"):
    Path(path).write_text(json.dumps({"sign": sign}))


def run(mlbench, *flags):
    return json.loads(mlbench(*RUN, *flags).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["--in-process", "--jobs=1"])
@pytest.mark.parametrize("way", WAYS)
def test_a_changed_file_fails_the_gate_and_repeats_every_fold(mlbench, way, where):
    write_method(*WAYS[way])
    first = run(mlbench, where)
    assert [list(fold["files"]) for fold in first] == [["config.json"]] * 2
    mlbench(*CHECK, "--update")
    assert run(mlbench, where) == first
    mlbench(*CHECK)

    set_sign(-1)
    assert "config.json has changed since these runs" in mlbench(*CHECK, status=1).stdout
    assert "not updated" in mlbench(*CHECK, "--update", status=2).stderr
    assert "something changed" in mlbench(*RUN, "--dry-run").stdout
    for before, after in zip(first, run(mlbench, where), strict=True):
        assert after["metrics"]["macro-auc"] == pytest.approx(1 - before["metrics"]["macro-auc"])
    assert "regressed" in mlbench(*CHECK, status=1).stdout


def test_a_repeat_that_fails_does_not_leave_the_old_scores(mlbench):
    write_method()
    run(mlbench, "--in-process")
    mlbench(*CHECK, "--update")
    Path("config.json").unlink()
    assert "stale" in mlbench(*CHECK, status=1).stdout
    mlbench(*RUN, "--in-process", status=1)
    assert {record.status for record in load_records([Path("runs")])[0]} == {"failed"}


def test_a_file_that_appears_is_a_change(mlbench):
    top = "try:\n    SIGN = read('override.json')\nexcept OSError:\n    SIGN = 1"
    write_method(top, "SIGN")
    assert run(mlbench, "--in-process")[0]["files"] == {"override.json": None}
    mlbench(*CHECK, "--update")
    set_sign(-1, "override.json")
    assert "stale" in mlbench(*CHECK, status=1).stdout


def test_a_module_whose_name_is_computed_is_a_file_that_was_read(mlbench):
    Path("signs_1.py").write_text("SIGN = 1")
    write_method(sign="import_module('signs_' + str(1)).SIGN")
    assert list(run(mlbench)[1]["files"]) == ["signs_1.py"]


def test_what_the_method_writes_and_what_libraries_and_caches_hold_is_left_out(mlbench):
    top = """
def busy():
    import numpy, wave
    Path(numpy.__file__).read_text(), Path(wave.__file__).read_text(), Path(__file__).read_text()
    Path(".cache/table").read_text()
    count = Path("count")
    count.write_text(count.read_text() + "x" if count.exists() else "")
    if not os.path.exists("memo.json"):
        Path("memo.part").write_text('{"sign": 1}')
        os.replace("memo.part", "memo.json")
    with tempfile.NamedTemporaryFile() as scratch, open("log", "a+"):
        Path(scratch.name).read_text()
    return read("memo.json")
"""
    Path(".cache").mkdir()
    Path(".cache/table").touch()
    write_method(top, "busy()")
    assert [fold["files"] for fold in run(mlbench)] == [{}, {}]


def test_a_file_in_a_home_folder_is_watched_but_its_path_is_not_stored(
    mlbench, tmp_path, monkeypatch
):
    config = tmp_path / "alice" / "config.json"
    config.parent.mkdir()
    monkeypatch.setattr(Path, "home", lambda: config.parent)
    monkeypatch.setenv("CONFIG", str(config))
    set_sign(1, config)
    write_method(sign="read(os.environ['CONFIG'])")
    stored = json.dumps(run(mlbench, "--in-process"))
    assert ("config.json" in stored, "alice" in stored) == (True, False)
    assert "Skipping 2" in mlbench(*RUN, "--in-process").stderr
    mlbench(*CHECK, "--update")
    set_sign(-1, config)
    assert "stale" in mlbench(*CHECK, status=1).stdout


def test_a_model_is_stale_beside_its_method_and_not_where_it_is_alone(
    mlbench, tmp_path, monkeypatch
):
    write_method(*WAYS["once, and then cached"])
    mlbench("train", "-m", "mine:Mine", "-d", "toy.npz", "--folds=2", "--out=m.model")
    check = "check", "m.model", "--baseline=baseline"
    mlbench(*check, "--update")
    set_sign(-1)
    assert "since the model was trained" in mlbench(*check, status=1).stdout
    shutil.copytree(".", tmp_path / "job", ignore=shutil.ignore_patterns("mine.*", "config.*"))
    monkeypatch.chdir(tmp_path / "job")
    assert files_absent(["config.json"]) in mlbench(*check).stderr


def test_an_estimator_that_keeps_the_old_content_in_memory_never_passes():
    @cache
    def sign():
        return json.loads(Path("config.json").read_text())["sign"]

    class Signed(Ridge):
        def fit(self, X, Y):
            return super().fit(X, sign() * Y)

    def run_signed():
        return package.run(Signed, "toy.npz", folds=2, out="runs", in_process=True, progress=False)

    package.check(run_signed(), "baseline", update=True)
    set_sign(-1)
    results = run_signed()
    assert results.records[0].warnings[0].code == "method-file-changed"
    assert package.check(results, "baseline").to_frame()["status"].tolist() == ["stale"]
    sign.cache_clear()
    assert "regressed" in package.check(run_signed(), "baseline").summary


def test_estimators_that_share_a_cached_function_share_its_file():
    @cache
    def sign():
        return json.loads(Path("config.json").read_text())["sign"]

    class First(Ridge):
        def fit(self, X, Y):
            return super().fit(X, sign() * Y)

    class Second(Ridge):
        def fit(self, X, Y):
            return super().fit(X, Y * sign() / 2)

    results = package.run(
        [First, Second, Ridge], "toy.npz", folds=2, in_process=True, progress=False
    )
    assert [len(record.files) for record in results.records] == [1, 1, 1, 1, 0, 0]


def test_a_module_that_fills_a_global_in_one_worker_is_neither_refused_nor_missed(monkeypatch):
    write_method("KEPT = []", "(KEPT or KEPT.append(read()) or KEPT)[0]")
    monkeypatch.syspath_prepend(Path.cwd())
    results = package.run(__import__("mine").Mine, "toy.npz", folds=3, progress=False)
    assert [(list(fold.files), fold.warnings) for fold in results.records] == [
        (["config.json"], [])
    ] * 3

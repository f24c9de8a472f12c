"""A BLAS that threadpoolctl cannot see, like Apple's Accelerate, in spawned workers."""

import multiprocessing
import os
import threading
from pathlib import Path

import pytest
from threadpoolctl import ThreadpoolController

from mlbench.runs.backends import local, sandbox
from mlbench.solvers import threads

VECLIB = "VECLIB_MAXIMUM_THREADS"
# Python runs this first, so it sees the environment as Accelerate would when it loads.
START_UP = f"""
import os, joblib, threadpoolctl
os.at_start = os.environ.get("{VECLIB}")
threadpoolctl.ThreadpoolController._load_libraries = lambda self: None
joblib.cpu_count = lambda: 8
"""
METHOD = """
import os
from sklearn.linear_model import Ridge
from mlbench.solvers.threads import thread_count

class Method(Ridge):
    def fit(self, X, Y):
        with open("log", "a") as log:
            print(os.at_start, thread_count(), file=log)
        return super().fit(X, Y)
"""


@pytest.fixture(autouse=True)
def eight_cores_and_no_blas_in_sight(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api=[]))
    for module in (threads, local):
        monkeypatch.setattr(module, "cpu_count", lambda: 8)
    for name in (VECLIB, "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 8),
        ({VECLIB: "3"}, 3),
        ({VECLIB: "3", "OMP_NUM_THREADS": "2"}, 2),
        ({VECLIB: "64"}, 8),
        ({VECLIB: "0", "OMP_NUM_THREADS": "many"}, 8),
    ],
)
def test_our_threads_take_every_core_unless_told_otherwise(monkeypatch, variables, count):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert threads.thread_count() == count
    together = threading.Barrier(count, timeout=60)
    assert sorted(threads.for_each(lambda _: together.wait(), range(count))) == list(range(count))


@pytest.mark.slow
@pytest.mark.parametrize(("asked", "expected"), [(None, "4 4"), ("3", "3 3")])
def test_jobs_limit_each_worker_from_its_start(mlbench, monkeypatch, tmp_path, asked, expected):
    Path("sitecustomize.py").write_text(START_UP)
    Path("on_a_mac.py").write_text(METHOD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(sandbox, "process_context", lambda: multiprocessing.get_context("spawn"))
    if asked:
        monkeypatch.setenv(VECLIB, asked)
    mlbench("run", "-m", "on_a_mac:Method", "-d", "digits-few,rank2-tall", "--jobs=2")
    assert set(Path("log").read_text().splitlines()) == {expected}
    assert os.environ.get(VECLIB) == asked

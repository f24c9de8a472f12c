"""Memory is judged before it is spent."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from mlbench import Dataset, InputError, MLFro, Prior, evaluate, load_dataset, run
from mlbench._utils import memory
from mlbench.methods.spec import parse_methods
from mlbench.runs.backends import local, sandbox
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.runner import perform
from mlbench.runs.tasks import plan
from mlbench.training.options import ProtocolOptions
from tests import writers

MIB = 2**20


def two_labels_a_row(n_rows, n_labels):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)).round(2)
    cells = np.arange(2 * n_rows)
    Y = sparse.csr_matrix((np.ones(len(cells)), (cells // 2, cells % n_labels)), (n_rows, n_labels))
    return X, Y


def tagged(X, Y):
    tags = [";".join(f"t{at}" for at in row) for row in Y.tolil().rows]
    return pd.DataFrame(X, columns=list("abc")).assign(tags=tags, day=np.arange(len(X)) // 2)


def sparse_npz(X, Y):
    return writers.npz_of(
        X=X, Y_data=Y.data, Y_indices=Y.indices, Y_indptr=Y.indptr, Y_shape=Y.shape
    )


def saved(matrix):
    sparse.save_npz(stream := io.BytesIO(), matrix)
    return stream.getvalue()


def fasttext(_, Y):
    return "".join(f"__label__{one} __label__{other} some words\n" for one, other in Y.tolil().rows)


@contextmanager
def traced():
    """Yield a function that gives the peak of what was allocated, whether or not it was touched."""
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def small_machine(monkeypatch):
    for module in (memory, local):
        monkeypatch.setattr(module, "machine_memory", lambda: 100 * MIB)


SPARSE_FILES = {
    "libsvm": (writers.libsvm, []),
    "extreme": (writers.extreme, []),
    "arff": (writers.sparse_arff, []),
    "npz": (sparse_npz, []),
    "mat": (lambda X, Y: writers.mat_of(X=X, Y=Y), []),
    "fasttext": (fasttext, []),
    "folder": (lambda X, Y: {"X.csv": writers.table(X, Y[:, :0]), "Y.npz": saved(Y)}, []),
    "tags": (
        lambda X, Y: tagged(X, Y).to_csv(index=False),
        ["--labels=tags:tags", "--group=day"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPARSE_FILES)
def test_sparse_labels_are_described_and_refused_with_no_dense_copy(mlbench, kind):
    write, flags = SPARSE_FILES[kind]
    command = "run", "-m", "prior", "-d", "big", *flags, "--max-memory=200M"
    writers.write(Path("big"), write(*two_labels_a_row(20, 40)))
    mlbench(*command, "--dry-run")  # the imports are no part of the peak
    writers.write(Path("big"), write(*two_labels_a_row(10_000, 5000)))
    with traced() as peak:
        refusal = mlbench(*command, status=1).stderr
        (found,) = json.loads(mlbench("datasets", "big", *flags, "--format=json").stdout)
        assert peak() < 5000 * 10_000 / 2
    assert "10,000 rows and 5,000 labels would need at least 801 MiB" in refusal
    assert "its limit is 200 MiB" in refusal
    assert (found["labels"], found["cardinality"], found["distinct"]) == (5000, 2, 2500)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "need"), [("npz", 15), ("mat", 23), ("mat73", 23)])
def test_a_dense_array_is_judged_before_it_is_unpacked(mlbench, kind, need):
    X, Y = two_labels_a_row(2000, 4000)
    writers.write(Path("big"), writers.FORMATS[kind](X, Y.astype(bool).toarray()))
    refusal = mlbench("run", "-m", "prior", "-d", "big", "--max-memory=10M", status=2).stderr
    assert "big: reading " in refusal
    assert f"at least {need} MiB of memory, and its limit is 10 MiB" in refusal
    mlbench("datasets", "big")


@pytest.mark.slow
@pytest.mark.parametrize("in_process", [False, True])
def test_a_run_past_the_machine_fails_alone(small_machine, capsys, in_process):
    with traced() as peak:
        big = Dataset.from_arrays(*two_labels_a_row(15_000, 5000), name="big")
        results = run("prior", [big, "digits-few"], in_process=in_process, progress=False)
        assert peak() < 100 * MIB
    assert [each.status for each in results.records] == 5 * ["failed"] + ["ok"]
    assert "1.2 GiB of memory, and this machine has 100 MiB" in results.records[0].error
    assert capsys.readouterr().err.count("Note: big: A run on") == 1


@pytest.mark.slow
def test_a_refused_run_is_foretold_and_goes_ahead_once_it_fits(mlbench):
    Path("wide.txt").write_bytes(writers.libsvm(*two_labels_a_row(500, 1000)))
    command = "run", "-m", "prior", "-d", "wide.txt", "--folds=2"
    assert "at least 10 MiB" in mlbench(*command, "--max-memory=9M", "--dry-run").stderr
    mlbench(*command, "--max-memory=9M", status=1)
    assert "would need" not in mlbench(*command, "--max-memory=1G").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "reading", "n_test"),
    [
        ({}, {}, 0),
        ({"folds": 2}, {}, 0),
        ({"threshold": "native"}, {}, 0),
        ({"protocol": "paper"}, {}, 900),
        ({"threshold": "global"}, {}, 100),
        ({}, {"group": "day"}, 0),
        ({}, {"time": "day"}, 0),
    ],
)
def test_the_estimate_is_close_below_what_the_simplest_method_takes(options, reading, n_test):
    X, Y = two_labels_a_row(1200, 2400)
    common = sparse.csr_matrix(np.random.default_rng(0).random(Y.shape) < 1 / np.arange(2, 2402))
    frame = tagged(X, Y + common)
    train, test = frame[n_test:], frame[:n_test] if n_test else None
    data = load_dataset(train, test=test, labels="tags:tags", **reading)
    tasks = plan(PlannedDataset.of(data), parse_methods(["prior"]), ProtocolOptions(**options))
    perform(tasks[0], load_dataset("digits-few"))  # the imports are no part of the peak
    for task in {tasks[0], tasks[-1]}:
        with traced() as peak:
            assert perform(task, data).record.status == "ok"
            assert 0.7 * peak() < task.least_memory <= peak()


@pytest.mark.slow
def test_runs_that_do_not_fit_together_take_turns(small_machine, monkeypatch):
    def most_at_once(n_labels):
        running, counts, pair = [], [], threading.Barrier(2)

        def meet(self, task, on_candidate):
            running.append(task)
            counts.append(len(running))
            with suppress(threading.BrokenBarrierError):
                pair.wait(2)
            running.remove(task)
            return sandbox.failed(task, "It was not run.")

        monkeypatch.setattr(sandbox.Sandbox, "perform", meet)
        run("prior", Dataset.from_arrays(*two_labels_a_row(1000, n_labels)), folds=2, jobs=2)
        assert len(counts) == 2
        return max(counts)

    assert (most_at_once(2000), most_at_once(3000)) == (2, 1)


@pytest.mark.parametrize("in_process", [False, True])
def test_a_lack_that_was_not_foreseen_is_explained(in_process):
    class Greedy(Ridge):
        def fit(self, X, Y):
            np.empty(2**60, bool)

    (record,) = run(Greedy, "digits-few", in_process=in_process, progress=False).records
    assert record.error.startswith("It ran out of memory. Unable to allocate 1.00 EiB")


def test_a_command_that_runs_out_gives_no_traceback(mlbench, monkeypatch):
    monkeypatch.setattr("mlbench.api.datasets.load_and_show_notes", lambda _: bytearray(2**60))
    assert "It ran out of memory. Give" in mlbench("datasets", "digits-few", status=1).stderr


def test_labels_are_made_dense_only_if_they_fit(small_machine):
    X, Y = two_labels_a_row(5000, 10_000)
    data = Dataset.from_arrays(X, Y)
    with pytest.raises(InputError, match="5,000 × 10,000 would need at least 191 MiB"):
        _ = data.Y_train
    X, Y = two_labels_a_row(15_000, 10_000)
    with pytest.raises(InputError, match="would need at least 143 MiB"):
        MLFro().fit(X, Y)
    assert Prior().fit(X, Y).frequencies_.sum() == pytest.approx(Y.sum() / 15_000)


def test_sparse_scores_are_ranked_only_if_they_fit(small_machine, mlbench):
    Y = two_labels_a_row(2000, 4000)[1]
    sparse.save_npz("y.npz", Y)
    with pytest.raises(InputError, match="2,000 × 4,000 would need at least 122 MiB"):
        evaluate(Y, Y)
    result = mlbench("evaluate", "--truth=y.npz", "--scores=y.npz", status=2)
    assert "at least 244 MiB" in result.stderr
    result = mlbench("evaluate", "--truth=y.npz", "--predictions=y.npz", "--format=json")
    assert json.loads(result.stdout)["metrics"]["micro-f1"] == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_ulimit_is_heeded():
    Path("big.txt").write_bytes(writers.libsvm(*two_labels_a_row(20_000, 5000)))
    script = 'ulimit -v 1572864; exec "$0" -m mlbench run -m prior -d big.txt'
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each reserves addresses
    done = subprocess.run(
        ["sh", "-c", script, sys.executable], capture_output=True, text=True, env=one_thread
    )
    assert done.returncode == 1
    assert "at least 1.6 GiB of memory, and ulimit allows 1.5 GiB" in done.stderr


@pytest.mark.parametrize(
    ("ours", "files", "expected"),
    [
        ("0::/", {"memory.max": "5000\n"}, 5000),
        ("0::/job/step", {"job/memory.max": "7000\n", "job/step/memory.max": "max\n"}, 7000),
        ("5:cpu:/a\n4:memory:/docker/b", {"memory/memory.limit_in_bytes": "6000\n"}, 6000),
        ("0::/ours", {"ours/memory.max": "max\n", "theirs/memory.max": "1\n"}, None),
    ],
)
def test_a_container_or_a_job_has_only_its_own_limit(monkeypatch, ours, files, expected):
    monkeypatch.setattr(memory, "_OUR_GROUPS", writers.write(Path("cgroup"), ours))
    monkeypatch.setattr(memory, "_GROUPS", writers.write(Path("groups"), files))
    assert memory.machine_memory.__wrapped__() == (expected or psutil.virtual_memory().total)


@pytest.mark.slow
def test_packed_text_is_measured_before_it_is_held(mlbench):
    Path("big.csv.gz").write_bytes(gzip.compress(b"x,a\n" + b"1,0\n" * 2**23))
    with traced() as peak:
        run = ("run", "-m", "prior", "-d", "big.csv.gz", "--labels=a", "--max-memory=10M")
        assert "reading it would need at least 64 MiB" in mlbench(*run, status=2).stderr
    assert peak() < 20 * 2**20

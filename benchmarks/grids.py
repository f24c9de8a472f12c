"""Grids of runs: in parallel, repeated, and on many rows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse

import mlbench
from benchmarks.measure import Result, faster, growth, seconds
from benchmarks.whole_runs import peak_of_run
from mlbench.data.files.npz import write_npz


def _grid_seconds(folder: str, seeds: int, jobs: int, threads: int | None = None) -> float:
    """Time the whole command for the five norms on the eight generated datasets."""
    command = [sys.executable, "-m", "mlbench", "run", "--method=norms", "--dataset=builtin"]
    command += [f"--out={folder}", f"--jobs={jobs}", *(f"--seed={seed}" for seed in range(seeds))]
    environment = dict(os.environ)
    if threads:
        environment["OMP_NUM_THREADS"] = environment["OPENBLAS_NUM_THREADS"] = str(threads)
    run = partial(subprocess.run, command, env=environment, capture_output=True, check=True)
    return seconds(run, repeats=1)


def jobs() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        one, two = _grid_seconds(first, 5, jobs=1, threads=1), _grid_seconds(second, 5, jobs=2)
    yield faster("200 small runs with --jobs 2", two, "one job, one thread", one, 1.6)


def resume() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        first = _grid_seconds(folder, 25, jobs=2)
        again = _grid_seconds(folder, 25, jobs=2)
    measured = f"{again:.3g} s", f"its first time, on 2 jobs: {first:.0f} s", f"{again / first:.1%}"
    yield Result(
        "Repeating a finished grid of 1,000 runs", *measured, "under 2%", again < 0.02 * first
    )


def many_rows() -> Iterator[Result]:
    """Each copy of a row loses a tenth of its words, so that the rows are not mere repeats."""
    data, random = mlbench.load_dataset("delicious"), np.random.default_rng(0)
    times, peaks = {}, {}
    for copies in (1, 10):
        arrays = {}
        for half in ("train", "test"):
            X = sparse.vstack([getattr(data, f"X_{half}")] * copies, "csr")
            X.data[X.nnz // copies :] *= random.random(X.nnz - X.nnz // copies) > 0.1
            Y = sparse.vstack([sparse.csr_matrix(getattr(data, f"Y_{half}"))] * copies, "csr")
            arrays |= {f"X_{half}": X, f"Y_{half}": Y}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.npz")
            with path.open("wb") as stream:
                write_npz(stream, arrays)
            started = time.perf_counter()
            peaks[copies] = peak_of_run("lrml", str(path), folder)
            times[copies] = time.perf_counter() - started
    work = "tuned lrml at 10× delicious's rows"
    yield growth(f"Time of {work}", times[10], "at 1×", times[1], "s")
    yield growth(f"Memory of {work}", peaks[10], "at 1×", peaks[1], "GiB")


def many_datasets() -> Iterator[Result]:
    """Each dataset takes 32 MB, so holding twenty would double the peak."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"data{number}.npz") for number in range(20)]
        for path in paths:
            X, Y = random.normal(size=(4000, 1000)), random.random((4000, 5)) < 0.3
            np.savez(path, X_train=X[:3000], Y_train=Y[:3000], X_test=X[3000:], Y_test=Y[3000:])
        # The parsed copies go with the folder.
        with patch.dict(os.environ, MLBENCH_DATA=folder):
            few = peak_of_run("prior", ",".join(map(str, paths[:2])), f"{folder}/few")
            many = peak_of_run("prior", ",".join(map(str, paths)), f"{folder}/many")
    measured = f"{many:.2f} GiB", f"2 datasets: {few:.2f} GiB", f"{many / few:.2f}×"
    yield Result("Memory of a grid of 20 datasets", *measured, "1.1× at most", many <= 1.1 * few)

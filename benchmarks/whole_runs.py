"""Tuned runs, each by the command line in a process of its own."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from benchmarks.measure import Result, growth, memory, run_python, within
from benchmarks.training import ridge_cv_seconds
from mlbench import load_dataset
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, save_record

RECORDS = Path("results/runs")
# The four Mulan datasets with 5,000 rows or more. The others have under 2,500.
LARGE = ("corel5k-mulan", "tmc2007-500", "bibtex", "delicious")


@dataclass(frozen=True)
class Run:
    record: Record
    seconds: float
    peak: float


def peak_of_run(method: str, dataset: str, out: str, *flags: str) -> float:
    choices = f"--method={method}", f"--dataset={dataset}", f"--out={out}"
    return run_python("-m", "mlbench", "run", "--in-process", *choices, *flags)


@cache
def run(method: str, dataset: str) -> Run:
    """The record is kept too, so that `mlbench compare` can show the scores."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        peak = peak_of_run(method, dataset, out)
        spent = time.perf_counter() - started
        (record,), _ = load_records([Path(out)])
    save_record(RECORDS, record)
    print(f"{method} on {dataset}: {record.status}, {spent:.0f} s, {peak:.2f} GiB", file=sys.stderr)
    return Run(record, spent, peak)


@cache
def ridge_cv_peak(dataset: str) -> float:
    return run_python("-m", "benchmarks.training", dataset)


def tuned_lrml() -> Iterator[Result]:
    for name, factor in (("bibtex", 4), ("delicious", 15)):
        theirs, ours = ridge_cv_seconds(name), run("lrml", name)
        yield within(f"Whole tuned lrml run, {name}", ours.seconds, "RidgeCV", theirs, factor)
        yield memory(f"Its peak memory, {name}", ours.peak, "RidgeCV", ridge_cv_peak(name), 1.5)


def imdb() -> Iterator[Result]:
    """The last fifth of the rows is tested, of all of them or of every tenth."""
    data = load_dataset("imdb")
    X, Y = data.X_train, data.Y_train
    with tempfile.TemporaryDirectory() as folder:
        for step in (1, 10):
            rows = np.arange(len(Y))[::step]
            train, test = np.split(rows, [4 * len(rows) // 5])
            for name, part in (("train", train), ("test", test)):
                path = f"{folder}/{step}-{name}.svm"
                dump_svmlight_file(X[part], Y[part], path, multilabel=True)
        for method in ("ml-fro", "kernel-ridge"):
            measured = []
            for step in (1, 10):
                started, stem = time.perf_counter(), f"{folder}/{step}"
                peak = peak_of_run(method, f"{stem}-train.svm", stem, f"--test={stem}-test.svm")
                measured.append((time.perf_counter() - started, peak))
            (spent, peak), (less_spent, less_peak) = measured
            yield growth(f"Time of tuned {method} on imdb", spent, "a tenth", less_spent, "s")
            grown = growth("Its peak memory", peak, "a tenth", less_peak, "GiB")
            yield replace(grown, target="12× at most, and under 6 GiB", met=grown.met and peak < 6)

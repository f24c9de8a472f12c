"""Tuned runs, each by the command line in a process of its own."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.measure import Result, memory, run_python, within
from benchmarks.training import ridge_cv_seconds
from mlbench.methods.registry import METHODS
from mlbench.runs.record import Record
from mlbench.runs.store import load_records, save_record

RECORDS = Path("results/runs")
# The four Mulan datasets with 5,000 rows or more. The others have under 2,500.
LARGE = ("corel5k-mulan", "tmc2007-500", "bibtex", "delicious")
# The best top-3 and top-5 of RidgeCV, LibMultiLabel and napkinXC on the same splits.
KERNEL_TARGETS = {
    "bibtex": (0.398, 0.292),
    "corel5k-mulan": (0.293, 0.250),
    "delicious": (0.601, 0.555),
}


@dataclass(frozen=True)
class Run:
    record: Record
    seconds: float
    peak: float


def peak_of_run(method: str, dataset: str, out: str) -> float:
    choices = f"--method={method}", f"--dataset={dataset}", f"--out={out}"
    return run_python("-m", "mlbench", "run", "--in-process", *choices)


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


def kernel() -> Iterator[Result]:
    for name, targets in KERNEL_TARGETS.items():
        rbf, linear = (run(each, name).record.metrics for each in ("ml-fro:kernel=rbf", "ml-fro"))
        for metric, target in zip(("top-3", "top-5"), targets, strict=True):
            ours, theirs = rbf[metric], linear[metric]
            measured = f"{ours:.4f}", f"ml-fro: {theirs:.4f}", f"{ours / theirs:.3f}× its score"
            work = f"Tuned ml-fro:kernel=rbf, {metric} on {name}"
            yield Result(work, *measured, f"{target:.3f} at least", ours >= target)


def every_run() -> Iterator[Result]:
    theirs, peer = ridge_cv_seconds("delicious"), "RidgeCV, delicious"
    runs = {(method, name): run(method, name) for name in LARGE for method in METHODS}
    for method in METHODS:
        name = max(LARGE, key=lambda name: runs[method, name].seconds)
        work = f"Slowest tuned {method} run: {name}"
        yield within(work, runs[method, name].seconds, peer, theirs, 300)
    method, name = max(runs, key=lambda key: runs[key].peak)
    work = f"Most memory of any: {method}, {name}"
    yield memory(work, runs[method, name].peak, peer, ridge_cv_peak("delicious"), 4)

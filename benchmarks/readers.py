"""The file readers, without the cache of parsed data, and `evaluate`."""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from benchmarks import other_files
from benchmarks.measure import Result, growth, memory_in_gib, seconds, within
from mlbench import load_dataset
from mlbench.api.external import EvaluateOptions, evaluate_files
from mlbench.data.contents import Contents
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import files_at, read_paths
from tests import writers

WRITERS = {
    **{kind: writer for kind, writer in writers.FORMATS.items() if kind != "tsv"},
    **writers.FOLDERS,
    "fasttext": writers.fasttext,
    "lear": lambda X, Y: writers.lear_files(Y, len(Y) * 4 // 5, DenseSift_hvecs=X),
}
# These spell out every zero, so all the columns would be past the limits on a file's size.
NARROWED = {"json": 50, "jsonl": 50, "workbook": 20}
READERS = (
    "tables.csv_file",
    "tables.datasets",
    "tables.json_rows",
    "tables.parquet",
    "tables.workbook",
    "formats.libsvm",
    "formats.mulan",
    "separate",
)


def read(path: Path, options: dict) -> Contents:
    return read_paths(str(path), files_at(path), None, Reading.of(**options), None)


def libsvm() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("delicious", "scene"):
            data = load_dataset(name)
            table, Y = data.all_features, data.all_labels.dense.astype(np.int8)
            path = writers.write(Path(folder, name), writers.libsvm(table.matrix, Y))
            ours = seconds(lambda path=path: read(path, {}), 9)
            theirs = seconds(lambda path=path: load_svmlight_file(path, multilabel=True), 9)
            yield within(f"Reading {name} as LIBSVM", ours, "scikit-learn", theirs, 1.5)


def scaling() -> Iterator[Result]:
    for kind, writer in WRITERS.items():
        width = NARROWED.get(kind)
        data = "delicious" if width is None else f"delicious's first {width} features and labels"
        options = {"labels": writers.labels_for(kind)}
        yield from _growth(f"{kind} at 10× {data}", writer, options, width)


def other_tools() -> Iterator[Result]:
    for kind, (writer, options) in other_files.WRITERS.items():
        yield from _growth(f"{kind} at 10× the rows", writer, options)


def evaluating() -> Iterator[Result]:
    """All of `evaluate`, on outputs whose rows are in another order than the truth's."""
    for kind, (writer, flag) in other_files.OUTPUTS.items():

        def both(X, Y, writer=writer):
            return {"truth": other_files.truth_with_texts(Y), "output": writer(Y)}

        yield from _growth(f"evaluating {kind} at 10× the rows", both, {"evaluate": flag}, 100)


def evaluating_wide() -> Iterator[Result]:
    """`evaluate` on a few rows, with a column for each of many labels."""
    times = []
    for n_labels in (1000, 10_000):
        Y = np.random.default_rng(0).random((100, n_labels)) < 0.05
        files = {
            "truth": other_files.truth_with_texts(Y),
            "output": other_files.columns_of_scores(Y),
        }
        with tempfile.TemporaryDirectory() as folder:
            path = writers.write(Path(folder, "data"), files)
            times.append(seconds(partial(_work, path, {"evaluate": "scores"})))
    yield growth("Time for evaluating 10,000 columns of scores", times[1], "1,000", times[0], "s")


def _growth(work: str, writer, options: dict, width: int | None = None) -> Iterator[Result]:
    """Measure a new process on delicious, and on ten copies of it."""
    delicious = load_dataset("delicious")
    X = delicious.all_features.matrix[:, :width]
    Y = delicious.all_labels.dense.astype(np.int8)[:, :width]
    costs = []
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            content = writer(sparse.vstack([X] * copies, "csr"), np.tile(Y, (copies, 1)))
            path = writers.write(Path(folder, "data"), content)
            # A child starts with its parent's peak, so a small process goes in between.
            launcher = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
            child = [sys.executable, "-m", "benchmarks.readers", str(path), json.dumps(options)]
            tries: list[list[float]] = []
            while len(tries) < 5 and sum(time for time, _ in tries) < 20:
                printed = subprocess.check_output([sys.executable, "-c", launcher, *child])
                tries.append(json.loads(printed))
            costs.append(np.median(tries, axis=0))
    for unit, small, large in zip(("s", "GiB"), *costs, strict=True):
        yield growth(
            f"{'Time' if unit == 's' else 'Memory'} for {work}", large, "at 1×", small, unit
        )


def _work(path: Path, options: dict) -> None:
    if "evaluate" not in options:
        read(path, options)
        return
    files = {"truth": str(path / "truth"), options["evaluate"]: path / "output"}
    with redirect_stderr(io.StringIO()):
        evaluate_files(EvaluateOptions.of(**files), Reading(labels="tags:tags"))


def _peak() -> float:
    return memory_in_gib(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


if __name__ == "__main__":
    # Imports would make the small size look slow and large.
    for module in READERS:
        import_module(f"mlbench.data.readers.{module}")
    for module in ("pyarrow.parquet", "pyarrow.pandas_compat", "python_calamine"):
        import_module(module)
    before, started = _peak(), time.perf_counter()
    _work(Path(sys.argv[1]), json.loads(sys.argv[2]))
    print(json.dumps([time.perf_counter() - started, _peak() - before]))

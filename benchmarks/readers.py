"""The file readers, without the cache of parsed data."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from benchmarks.measure import Result, growth, memory_in_gib, seconds, within
from mlbench import load_dataset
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


def read(path: Path, kind: str) -> Contents:
    return read_paths(kind, files_at(path), None, Reading.of(labels=writers.labels_for(kind)), None)


def libsvm() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("delicious", "scene"):
            data = load_dataset(name)
            table, Y = data.all_features, data.all_labels.dense.astype(np.int8)
            path = writers.write(Path(folder, name), writers.libsvm(table.matrix, Y))
            ours = seconds(lambda path=path: read(path, "libsvm"), 9)
            theirs = seconds(lambda path=path: load_svmlight_file(path, multilabel=True), 9)
            yield within(f"Reading {name} as LIBSVM", ours, "scikit-learn", theirs, 1.5)


def scaling() -> Iterator[Result]:
    delicious = load_dataset("delicious")
    table, labels = delicious.all_features, delicious.all_labels.dense.astype(np.int8)
    for kind, writer in WRITERS.items():
        width, costs = NARROWED.get(kind), []
        X, Y = table.matrix[:, :width], labels[:, :width]
        data = "delicious" if width is None else f"delicious's first {width} features and labels"
        for copies in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                content = writer(sparse.vstack([X] * copies, "csr"), np.tile(Y, (copies, 1)))
                path = writers.write(Path(folder, "data"), content)
                # A child starts with its parent's peak, so a small process goes in between.
                launcher = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
                child = [sys.executable, "-m", "benchmarks.readers", str(path), kind]
                tries: list[list[float]] = []
                while len(tries) < 5 and sum(each[0] for each in tries) < 20:
                    printed = subprocess.check_output([sys.executable, "-c", launcher, *child])
                    tries.append(json.loads(printed))
                costs.append(np.median(tries, axis=0))
        for unit, small, large in zip(("s", "GiB"), *costs, strict=True):
            work = f"{'Time' if unit == 's' else 'Memory'} for {kind} at 10× {data}"
            yield growth(work, large, "at 1×", small, unit)


def _peak() -> float:
    return memory_in_gib(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


if __name__ == "__main__":
    # Imports would make the small size look slow and large.
    for module in READERS:
        import_module(f"mlbench.data.readers.{module}")
    for module in ("pyarrow.parquet", "pyarrow.pandas_compat", "python_calamine"):
        import_module(module)
    before, started = _peak(), time.perf_counter()
    read(Path(sys.argv[1]), sys.argv[2])
    print(json.dumps([time.perf_counter() - started, _peak() - before]))

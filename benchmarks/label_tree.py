"""The label tree beside PECOS's XR-Linear and omikuji, on data with many labels.

PECOS needs NumPy 1, so the peers have an environment of their own.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.environments import python_with, with_threads
from benchmarks.measure import Result, faster, within
from mlbench import evaluate, load_dataset
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.training.splits import outer_split

DATASETS = ("tib-sid", "citeulike-t")
PEERS = ("PECOS", "omikuji")
METRICS = ("top-1", "top-3", "top-5")
# PECOS's linear models need none of its other requirements, which include PyTorch.
INSTALLS = (
    ("numpy<2", "scipy<1.14", "scikit-learn", "omikuji==0.5.2"),
    ("--no-deps", "libpecos==1.2.8"),
)


def beside_peers() -> Iterator[Result]:
    """All have the same features, the labels that have a training row, and one thread."""
    peers_python = _peers_python()
    for dataset in DATASETS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            truth = _write_rows(dataset, folder)
            on_two_threads = _measured(sys.executable, "mlbench", folder, truth, threads=2)
            ours = _measured(sys.executable, "mlbench", folder, truth)
            peers = {peer: _measured(peers_python, peer, folder, truth) for peer in PEERS}
        yield from _results(dataset, ours, on_two_threads, peers)


def pecos_fit_seconds(dataset: str) -> float:
    """Time one fit of PECOS, on one thread."""
    with tempfile.TemporaryDirectory() as name:
        truth = _write_rows(dataset, Path(name))
        return _measured(_peers_python(), "PECOS", Path(name), truth)["fit"]


def _peers_python() -> str:
    return python_with("label-trees", "omikuji, pecos.xmc", INSTALLS)


def _write_rows(dataset: str, folder: Path) -> sparse.csr_matrix:
    """Write a run's features and its training labels, and return the test rows' labels."""
    training, test = outer_split(load_dataset(dataset))
    scale = choose_scaling(training.scale, training.features)
    preprocessing, X = Preprocessing.fitted(training.features, scale, many_labels=True)
    learnable = np.flatnonzero(training.labels.present.getnnz(axis=0))
    X_test, Y = preprocessing.transform(test.features), training.labels.present[:, learnable]
    for part, matrix in {"X": X, "Y": Y, "X_test": X_test}.items():
        sparse.save_npz(folder / f"{part}.npz", matrix.sorted_indices(), compressed=False)
    return test.labels.present[:, learnable]


def _measured(
    python: str, library: str, folder: Path, truth: sparse.csr_matrix, threads: int = 1
) -> dict[str, float]:
    command = [python, "-m", "benchmarks.label_tree_fits", library, str(folder)]
    # omikuji draws progress bars, so the output is shown only after a failure.
    process = subprocess.run(command, env=with_threads(threads), capture_output=True, check=False)
    if process.returncode:
        raise RuntimeError(f"{library} failed:\n{process.stderr[-2000:].decode(errors='replace')}")
    accuracy = evaluate(truth, sparse.load_npz(folder / f"{library}.npz"), metrics=METRICS)
    figures = json.loads((folder / f"{library}.json").read_text())
    return figures | {metric: accuracy[metric] for metric in METRICS}


def _results(
    dataset: str,
    ours: dict[str, float],
    on_two_threads: dict[str, float],
    peers: dict[str, dict[str, float]],
) -> Iterator[Result]:
    pecos, fit = peers["PECOS"], f"label-tree, one fit on {dataset}"
    yield faster(fit, ours["fit"], "PECOS", pecos["fit"], 5)
    yield faster(fit, ours["fit"], "omikuji", peers["omikuji"]["fit"], 3)
    yield faster("That fit on two threads", on_two_threads["fit"], "One", ours["fit"], 1.7)
    for metric in METRICS:
        theirs = {name: figures[metric] for name, figures in peers.items()}
        listed = ", ".join(f"{name}: {value:.4f}" for name, value in theirs.items())
        lead = ours[metric] - max(theirs.values())
        cells = f"{ours[metric]:.4f}", listed, f"{100 * lead:+.2f} points"
        yield Result(f"Its {metric}", *cells, "within half a point", lead >= -0.005)
    yield faster("Its predictions for the test rows", ours["bulk"], "PECOS", pecos["bulk"], 2)
    yield within("Its prediction for one row", ours["one row"], "PECOS", pecos["one row"], 1)
    size, peers_size = ours["bytes"] / 1e6, pecos["bytes"] / 1e6
    cells = f"{size:.1f} MB", f"PECOS: {peers_size:.1f} MB", f"{size / peers_size:.2f}× its size"
    yield Result("Its model", *cells, "no larger", size <= peers_size)

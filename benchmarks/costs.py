"""The costlier methods beside kernel ridge, and the label tree beside napkinXC."""

import subprocess
import sys
from collections.abc import Iterator
from operator import attrgetter

from benchmarks.measure import Result, seconds, within
from benchmarks.peer_methods import NapkinXC
from benchmarks.whole_runs import COSTLIER, LARGE
from mlbench import LabelTree, evaluate, load_dataset, load_results
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.training.splits import outer_split

RECORDS = "results/costs"
PEER = "kernel-ridge"
STACKED = ("bibtex", "corel5k-mulan", "delicious")


def costs() -> Iterator[Result]:
    """Finished runs are reused. A run fails if it takes over 4 GiB."""
    command = [sys.executable, "-m", "mlbench", "run", f"--out={RECORDS}", "--jobs=-1"]
    command += [f"--method={','.join((PEER, *COSTLIER))}", f"--dataset={','.join(LARGE)}"]
    subprocess.run([*command, "--max-memory=4G"], stdout=subprocess.DEVNULL, check=True)
    runs = load_results(RECORDS).records
    spent = {(run.method, run.dataset): run.cpu_seconds for run in runs}
    for name in STACKED:
        yield within(f"stack, {name}", spent["stack", name], PEER, spent[PEER, name], 10)
    for method in sorted({run.method for run in runs} - {PEER}):
        slowest = max((run for run in runs if run.method == method), key=attrgetter("cpu_seconds"))
        work, theirs = f"Slowest {method} run: {slowest.dataset}", spent[PEER, "delicious"]
        yield within(work, slowest.cpu_seconds, f"{PEER}, delicious", theirs, 20)


def label_tree() -> Iterator[Result]:
    """Both have the logistic loss, C = 10, leaves of up to 100 labels and every core."""
    training, test = outer_split(load_dataset("delicious"))
    preprocessing, X = Preprocessing.fitted(
        training.features, choose_scaling("auto", training.features)
    )
    X_test, models = preprocessing.transform(test.features), (LabelTree(), NapkinXC())
    Y, Y_test = training.labels.dense, test.labels.dense
    ours, theirs = (seconds(lambda model=model: model.fit(X, Y)) for model in models)
    yield within("label-tree, one fit on delicious", ours, "napkinXC", theirs, 1)
    ours, theirs = (evaluate(Y_test, model.decision_function(X_test))["top-3"] for model in models)
    cells = f"{ours:.4f}", f"napkinXC: {theirs:.4f}", f"{100 * (ours - theirs):+.2f} points"
    yield Result("Its top-3", *cells, "within half a point", ours >= theirs - 0.005)

"""Metrics, loading and start-up."""

import math
import subprocess
import sys
from collections.abc import Iterator

import arff
from sklearn import metrics as reference
from sklearn.preprocessing import normalize

from benchmarks.measure import Result, faster, seconds
from mlbench import MLFro, evaluate, load_dataset
from mlbench.data.catalogue.download import local_path
from mlbench.data.catalogue.registry import registry


def metrics() -> Iterator[Result]:
    """Ours computes every metric; scikit-learn, only those that it has."""
    data = load_dataset("delicious")
    model = MLFro().fit(normalize(data.X_train), data.Y_train)
    Y, scores = data.Y_test, model.decision_function(normalize(data.X_test))
    predicted = scores > 0.2
    rows, labels = Y.any(axis=1), Y.any(axis=0)
    expected: dict[str, float] = {}

    def scikit_learn() -> None:
        ranked = Y[rows], scores[rows]
        for name, average in (("micro", "micro"), ("macro", "macro"), ("example", "samples")):
            f1 = reference.f1_score(Y, predicted, average=average, zero_division=0)
            expected[f"{name}-f1"] = f1
        expected["hamming-loss"] = reference.hamming_loss(Y, predicted)
        expected["subset-accuracy"] = reference.accuracy_score(Y, predicted)
        expected["auc"] = reference.roc_auc_score(*ranked, average="samples")
        expected["macro-auc"] = reference.roc_auc_score(Y[:, labels], scores[:, labels])
        expected["micro-auc"] = reference.roc_auc_score(Y, scores, average="micro")
        expected.update({f"ndcg-{k}": reference.ndcg_score(*ranked, k=k) for k in (1, 3, 5)})
        expected["average-precision"] = reference.label_ranking_average_precision_score(*ranked)
        expected["ranking-loss"] = reference.label_ranking_loss(*ranked)
        expected["coverage"] = reference.coverage_error(*ranked) - 1

    theirs = seconds(scikit_learn, repeats=1)
    found = evaluate(Y, scores, predicted)
    if not all(math.isclose(found[name], value, rel_tol=1e-4) for name, value in expected.items()):
        raise RuntimeError(f"The metrics disagree: {found} and {expected}")
    ours = seconds(lambda: evaluate(Y, scores, predicted))
    yield faster("All metrics, delicious's test set", ours, "scikit-learn", theirs, 10)


def loading() -> Iterator[Result]:
    load_dataset("delicious")
    entry = registry()["delicious"]

    def parse() -> None:
        # Its sparse layout, which is its quickest; no matrix is built.
        for half in ("train", "test"):
            with local_path(entry, entry.files[half]).open(encoding="utf-8") as stream:
                arff.load(stream, encode_nominal=True, return_type=arff.LOD)

    ours = seconds(lambda: load_dataset("delicious"), repeats=9)
    yield faster("Loading cached delicious", ours, "liac-arff", seconds(parse), 20)


def start_up() -> Iterator[Result]:
    def python(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return seconds(lambda: subprocess.run(command, capture_output=True, check=True), repeats=9)

    ours, theirs = python("-m", "mlbench", "--help"), python("-c", "import sklearn")
    yield faster("mlbench --help", ours, "import sklearn", theirs, 3)

"""Small problems, files and records for the tests."""

import sys
import time
from itertools import count, permutations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import psutil
import pytest

from mlbench import Dataset
from mlbench.analysis.options import ComparisonOptions
from mlbench.analysis.stats import comparison
from mlbench.estimator.text_rows import needs_only_text
from mlbench.methods.registry import METHODS
from mlbench.methods.spec import parse_methods
from mlbench.notes.note import Note
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, save_record
from mlbench.training.splits import training_part

_CLOCK = count()
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
# The methods that learn from numbers. The one that is left reads only text, and has its own tests.
MATRIX_METHODS = [name for name in METHODS if not needs_only_text(METHODS[name].estimator)]
# Settings that shorten the fits of tests which go through every method.
QUICKER = {
    "adml": "rounds=1,label_weight=0,positive_weight=0.5",
    "random-forest": "n_estimators=5",
    "extra-trees": "n_estimators=5",
    "gradient-boosting": "n_estimators=12",
    "adaboost-mh": "n_estimators=20",
    "mlp": "n_hidden=32,epochs=10,dropout=0.2,learning_rate=0.03",
    "ecc": "n_estimators=2",
    "glocal": "rounds=2",
    "stack": "members=ml-fro:C=0.01+ml-knn:n_neighbors=3",
}


def quicker(name):
    """Read a method's name, with those settings if it has any."""
    return parse_methods([f"{name}:{QUICKER.get(name, '')}"])[0]


def random_problem(n, d, labels, seed=0, density=1.0):
    """Features with unequal means and scales, and labels that depend on them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * random.uniform(0.5, 2, d) + random.normal(size=d)
    X *= random.uniform(size=(n, d)) < density
    signal = X @ random.normal(size=(d, 3)) @ random.normal(size=(3, labels))
    noisy = signal + signal.std() * random.normal(size=signal.shape) / 2
    return X, (noisy > np.quantile(noisy, 0.65, axis=0)).astype(int)


def objective(X, Y, model, C, theta):
    loss = np.sum((Y - X @ model.coef_.T - model.intercept_) ** 2) / len(Y)
    return loss + C * np.linalg.svd(model.coef_, compute_uv=False)[theta:].sum()


def mean_loss(loss, scores, Y, mask=1):
    margins = (2 * Y - 1) * scores
    terms = {
        "squared": (Y - scores) ** 2,
        "squared-hinge": np.maximum(1 - margins, 0) ** 2,
        "logistic": np.logaddexp(0, -margins),
    }
    return np.sum(mask * terms[loss]) / len(Y)


def convex_minimum(X, Y, loss, penalty, mask=1):
    """Solve with cvxpy. `penalty` maps W to an expression and a list of constraints."""
    W, b = cp.Variable((X.shape[1], Y.shape[1])), cp.Variable((1, Y.shape[1]))
    scores = X @ W + np.ones((len(X), 1)) @ b
    margins = cp.multiply(2 * Y - 1, scores)
    terms = {
        "squared": cp.square(Y - scores),
        "squared-hinge": cp.square(cp.pos(1 - margins)),
        "logistic": cp.logistic(-margins),
    }
    cost, constraints = penalty(W)
    total = cp.sum(cp.multiply(mask, terms[loss])) / len(X) + cost
    return cp.Problem(cp.Minimize(total), constraints).solve(solver="CLARABEL")


def within_max_norm(W, radius):
    d, L = W.shape
    gram = cp.Variable((d + L, d + L), PSD=True)
    return [gram[:d, d:] == W, cp.diag(gram) <= radius]


def orders(scores):
    """Every ranking, best first, that agrees with the scores."""
    everything = permutations(range(len(scores)))
    return [order for order in everything if (np.diff(scores[list(order)]) <= 0).all()]


def write_mulan(folder, arff, labels=("a", "b"), test=None):
    folder.mkdir(parents=True, exist_ok=True)
    listed = "".join(f'<label name="{name}"/>' for name in labels)
    xml = f'<labels xmlns="http://mulan.sourceforge.net/labels">{listed}</labels>'
    (folder / "toy.xml").write_text(xml, encoding="utf-8")
    if test is not None:
        (folder / "toy-test.arff").write_text(test, encoding="utf-8")
    content = arff if isinstance(arff, bytes) else arff.encode()
    (folder / ("toy.arff" if test is None else "toy-train.arff")).write_bytes(content)
    return folder


def write_problem(folder, X, Y):
    labels = [f"y{at}" for at in range(Y.shape[1])]
    header = [f"@attribute x{at} numeric" for at in range(X.shape[1])]
    header += [f"@attribute {name} {{0,1}}" for name in labels]
    rows = [",".join(map(str, [*x, *y])) for x, y in zip(X, Y, strict=True)]
    return write_mulan(folder, "\n".join(["@relation toy", *header, "@data", *rows]), labels)


def make_record(dataset="d", method="m", score=0.5, **changes):
    """A finished run, newer than any made before it."""
    tick = next(_CLOCK)
    fields = {
        "id": f"{tick:064x}",
        "created": f"2026-01-01T00:00:00.{tick:06d}+00:00",
        "dataset": dataset,
        "dataset_hash": "hash",
        "generated": False,
        "method": method,
        "specification": method,
        "protocol": "tuned",
        "overrides": {},
        "seed": 0,
        "fold": None,
        "folds": None,
        "status": "ok",
        "metrics": {"auc": score, "hamming-loss": score},
        "seconds": 1.0,
        "versions": {},
    }
    for key in changes.keys() & {"warnings", "safeguards"}:
        changes[key] = [as_note(sentence) for sentence in changes[key]]
    return Record(**fields | changes)


def as_note(sentence):
    """Take a plain sentence as an earlier release's record holds it."""
    return sentence if isinstance(sentence, Note) else Note("uncoded", {}, stored=sentence)


def store_table(table, folder="results/runs", **changes):
    for method in table:
        for dataset, score in table[method].items():
            save_record(Path(folder), make_record(dataset, method, score, **changes))


def compare(scores, metric="auc", higher_is_better=True, **testing):
    return comparison.compare(
        scores, metric, ComparisonOptions(**testing), higher_is_better=higher_is_better
    )


def noisy_table(datasets, methods, name="m", seed=0):
    """Later methods tend to score higher."""
    scores = np.random.default_rng(seed).normal(size=(datasets, methods)) + np.arange(methods) / 3
    columns = [f"{name}{at}" for at in range(methods)]
    return pd.DataFrame(0.5 + scores / 40, [f"d{at}" for at in range(datasets)], columns)


def agreeing_table(datasets=10, **scores):
    """Every dataset gives the methods the same scores."""
    scores = scores or {"A": 0.9, "B": 0.8, "C": 0.7, "D": 0.6}
    return pd.DataFrame(scores, index=[f"d{at}" for at in range(datasets)])


def stored_scores(folder="results/runs"):
    """Each finished record's metrics, after checking that none is damaged."""
    records, damaged = load_records([Path(folder)])
    assert damaged == []
    return {run.slot: run.metrics for run in current_runs(records) if run.status == "ok"}


def fits_logged():
    """The tag, process and thread count of each fit by the tests' own method."""
    lines = Path("log").read_text().splitlines() if Path("log").exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def part_of(X, Y):
    """Return the matrices as the rows that training takes."""
    return training_part(Dataset.from_arrays(X, Y))

"""One fit of each of the solvers that a search spends its time in."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks.measure import Result, faster, memory, run_python, seconds, within
from benchmarks.peer_methods import NapkinXC
from benchmarks.training import training_rows
from mlbench import (
    ADML,
    LEML,
    LRML,
    LabelTree,
    MLFro,
    MLMax,
    MLTrace,
    RandomForest,
    evaluate,
    load_dataset,
)
from mlbench._utils.arrays import Array, Matrix
from mlbench.methods.registry import METHODS
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.training.protocol import preprocessed
from mlbench.training.splits import outer_split, training_part

# Near what a search chooses: ML-Fro's C, then LRML's C and θ.
LOGISTIC_SETTINGS = {"bibtex": (1e-5, 0.003, 1), "delicious": (3e-5, 0.01, 1)}
MASKED_MODELS = {
    "ml-fro": MLFro(1e-4),
    "ml-trace": MLTrace(0.002),
    "lrml": LRML(0.002, theta=8),
    "leml": LEML(0.002, n_components=32),
    "ml-max": MLMax(1.0),
}
WIDE_SETTINGS = {"lrml": 0.002, "ml-trace": 0.002, "ml-fro": 1e-4, "cplst": 1e-4, "leml": 0.002}


def one_versus_rest(estimator: Any, X: Matrix, Y: Array) -> tuple[Any, float]:
    """Fit on one core and on all, and give the shorter time."""
    model = OneVsRestClassifier(estimator)
    with warnings.catch_warnings(action="ignore"):
        times = [
            seconds(lambda jobs=jobs: model.set_params(n_jobs=jobs).fit(X, Y), repeats)
            for jobs, repeats in ((None, 1), (-1, 3))
        ]
    return model, min(times)


def logistic() -> Iterator[Result]:
    for name, settings in LOGISTIC_SETTINGS.items():
        yield from _logistic(name, *settings)


def _logistic(name: str, C: float, tail_weight: float, theta: int) -> Iterator[Result]:
    """Ours has the loosest tolerance that gets as low an objective as the peer's defaults."""
    X, Y = training_rows(name)
    peer, theirs = one_versus_rest(LogisticRegression(C=1 / (2 * len(Y) * C)), X, Y)
    goal = sum(
        np.logaddexp(0, np.where(y, -1, 1) * fit.decision_function(X)).mean()
        + C * np.square(fit.coef_).sum()
        for fit, y in zip(peer.estimators_, Y.T, strict=True)
        if np.ptp(y)
    )
    models = (MLFro(C, loss="logistic", tol=10.0**-digits) for digits in range(2, 10))
    model = next(candidate for candidate in models if candidate.fit(X, Y).objective_ <= goal)
    ours = seconds(lambda: model.fit(X, Y))
    yield faster(f"ml-fro:loss=logistic, one fit on {name}", ours, "LogisticRegression", theirs, 3)
    # That tolerance would stop LRML far from its minimum, and flatter it.
    # Without a ridge its objective has no minimum; it gets a tenth of ML-Fro's.
    lrml = LRML(tail_weight, theta, loss="logistic", ridge=C / 10)
    work = f"lrml:loss=logistic with a ridge, one fit on {name}, both at the default tol"
    ours = seconds(lambda: lrml.fit(X, Y), 1)
    theirs = seconds(lambda: model.set_params(tol=None).fit(X, Y), 1)
    yield within(work, ours, "ml-fro", theirs, 4)


def masked() -> Iterator[Result]:
    """With every label known, the squared loss is solved directly, unless a method forbids it."""
    X, Y = training_rows("bibtex")
    known = np.random.default_rng(0).random(Y.shape) < 0.5
    for name, model in MASKED_MODELS.items():
        iterative = type("Iterative", (type(model),), {"rotation_invariant": False})
        whole = iterative(**model.get_params())
        theirs = seconds(partial(whole.fit, X, Y))
        ours = seconds(partial(model.fit, X, Y, mask=known))
        work = f"{name}, one fit on bibtex with half its labels hidden"
        yield within(work, ours, "no mask", theirs, 5)


def hinge() -> Iterator[Result]:
    for name in ("bibtex", "reuters-21578", "goemotions"):
        yield from _hinge(name)


def _hinge(name: str) -> Iterator[Result]:
    """Ours has the loosest tolerance that gets as low an objective as each peer's defaults."""
    from libmultilabel.linear import train_1vsrest

    training = training_part(load_dataset(name))
    X, Y = preprocessed(training, "auto"), training.labels.dense
    Y = Y[:, Y.any(axis=0)].astype(int)
    C = 1 / (2 * len(Y))

    def objective(W: Array, b: Array) -> float:
        shortfalls = np.maximum(1 - (2 * Y - 1) * (X @ W + b), 0)
        return float(np.square(shortfalls).sum() / len(Y) + C * np.square(W).sum())

    svc, svc_seconds = one_versus_rest(LinearSVC(), X, Y)
    fits = []
    theirs = seconds(
        lambda: fits.append(train_1vsrest(sparse.csr_matrix(Y), X, options="-B 1", verbose=False))
    )
    M = np.asarray(fits[0].weights)
    svc_M = np.array([np.r_[fit.coef_[0], fit.intercept_] for fit in svc.estimators_]).T
    for peer, spent, reached in (("LinearSVC", svc_seconds, svc_M), ("LibMultiLabel", theirs, M)):
        goal = objective(reached[:-1], reached[-1])
        models = (MLFro(C, loss="squared-hinge", tol=10.0**-digits) for digits in range(3, 12))
        fitted = (model.fit(X, Y) for model in models)
        model = next(fit for fit in fitted if objective(fit.coef_.T, fit.intercept_) <= goal)
        ours = seconds(partial(model.fit, X, Y))
        yield faster(f"ml-fro:loss=squared-hinge, one fit on {name}", ours, peer, spent, 8)


def forest() -> Iterator[Result]:
    """Both grow 20 trees: 100 of scikit-learn's would fill over 10 GiB."""
    X, Y = training_rows("delicious")
    ours = seconds(lambda: RandomForest(20).fit(X, Y))
    peer = RandomForestRegressor(20, max_features="sqrt", n_jobs=-1, random_state=0)
    theirs = seconds(lambda: peer.fit(X, Y), 1)
    yield faster("random-forest, 20 trees on delicious", ours, "scikit-learn", theirs, 10)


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


def adml() -> Iterator[Result]:
    X, Y = training_rows("bibtex")
    theirs = one_versus_rest(LinearSVC(), X, Y)[1]
    ours = seconds(lambda: ADML().fit(X, Y))
    yield within("adml, one fit on bibtex", ours, "LinearSVC", theirs, 5)


def wide_problem() -> tuple[Matrix, Array]:
    """Generate 20,000 rows of about 100 of 50,000 words, by Zipf's law, and 100 labels."""
    random, (n, d, length) = np.random.default_rng(0), (20_000, 50_000, 100)
    shares = 1 / np.arange(10, d + 10)
    words = random.choice(d, n * length, p=shares / shares.sum())
    X = normalize(sparse.csr_matrix((np.ones(n * length), (np.arange(n).repeat(length), words))))
    signal = X @ random.normal(size=(X.shape[1], 20)) @ random.normal(size=(20, 100))
    signal += signal.std() / 2 * random.normal(size=signal.shape)
    return X, (signal > np.quantile(signal, 0.95, axis=0)).astype(np.int8)


def wide() -> Iterator[Result]:
    theirs = run_python("-m", "benchmarks.single_fits", "ridge")
    for name in WIDE_SETTINGS:
        peak = run_python("-m", "benchmarks.single_fits", name)
        work = f"{name} on 20,000 × 50,000 × 100, one fit"
        yield memory(work, peak, "Ridge", theirs, 4)


if __name__ == "__main__":
    chosen = sys.argv[1]
    if chosen == "ridge":
        Ridge().fit(*wide_problem())
    else:
        fitted = METHODS[chosen].build({"C": WIDE_SETTINGS[chosen]}).fit(*wide_problem())
        sys.exit(not (fitted.converged_ and fitted.coef_.any()))

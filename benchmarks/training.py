"""The squared loss: its solver and its search."""

import sys
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import normalize

from benchmarks.measure import Result, faster, seconds
from mlbench import Dataset, TrainingRows, load_dataset
from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.search import search
from mlbench.estimator.space import Axis
from mlbench.methods.spec import parse_methods
from mlbench.solvers.linear.least_squares import decompose
from mlbench.training.job import Job
from mlbench.training.options import ProtocolOptions
from mlbench.training.splits import training_part
from mlbench.training.tuning import MetricScorer

ALPHAS = np.logspace(3, -3, 13)
ACCURACY = 1e-4


def training_rows(name: str) -> tuple[Matrix, Array]:
    data = load_dataset(name)
    return normalize(data.X_train), data.Y_train


@cache
def ridge_cv_seconds(name: str) -> float:
    X, Y = training_rows(name)
    return seconds(lambda: RidgeCV(alphas=ALPHAS).fit(X, Y))


def trace_path() -> Iterator[Result]:
    X, Y = training_rows("bibtex")
    weights = decompose(X, Y).c_max * np.geomspace(0.5, 0.002, 10)

    def path(tol: float) -> list[float]:
        trainer = parse_methods([f"ml-trace:tol={tol}"])[0].trainer(TrainingRows(X, Y))
        return [trainer.fit_candidate({"C": C}).objective_ for C in weights]

    exact = parse_methods(["ml-trace:tol=1e-12"])[0].trainer(TrainingRows(X, Y))
    goals = [(1 + ACCURACY) * exact.fit({"C": C}).objective_ for C in weights]
    if any(found > goal for found, goal in zip(path(ACCURACY), goals, strict=True)):
        raise RuntimeError("The path is not accurate enough to be timed.")
    ours = seconds(lambda: path(ACCURACY))
    theirs = accelerated_proximal_gradient(X, Y, weights, goals)
    yield faster("Trace-norm path of 10 values, bibtex", ours, "FISTA", theirs, 10)


def accelerated_proximal_gradient(X: Matrix, Y: Array, weights: Array, goals: list[float]) -> float:
    """Time plain FISTA with a full SVD, a step of 1/Lipschitz and warm starts along the path.

    It is favoured: it stops the moment it is within reach of the known optimum, and neither
    that check nor its step size is charged to it.
    """
    n, means, centred = len(Y), np.asarray(X.mean(axis=0)).ravel(), Y - Y.mean(axis=0)
    step = 1 / (2 * decompose(X, Y).eigenvalues.max())
    W, spent = np.zeros((X.shape[1], Y.shape[1])), 0.0

    def residual(at: Array) -> Array:
        return X @ at - means @ at - centred

    for C, goal in zip(weights, goals, strict=True):
        ahead, t, objective = W, 1.0, np.inf
        while objective > goal:
            started = time.perf_counter()
            U, sigma, Vt = np.linalg.svd(ahead - 2 * step / n * (X.T @ residual(ahead)), False)
            sigma = np.maximum(sigma - step * C, 0)
            previous, W = W, U * sigma @ Vt
            last_t, t = t, (1 + np.sqrt(1 + 4 * t * t)) / 2
            ahead = W + (last_t - 1) / t * (W - previous)
            spent += time.perf_counter() - started
            objective = np.sum(residual(W) ** 2) / n + C * sigma.sum()
    return spent


def ridge_search() -> Iterator[Result]:
    X, Y = training_rows("bibtex")
    (method,) = parse_methods(["ml-fro"])
    training = training_part(Dataset.from_arrays(X, Y))

    def choose_and_refit() -> None:
        folds = Job.of(method, training, ProtocolOptions(scale="none")).inner_folds()
        result = search([Axis("C", tuple(ALPHAS / len(Y)))], folds, MetricScorer(ProtocolOptions()))
        method.trainer(TrainingRows(X, Y)).fit(result.best.settings)

    work = "Choosing among 13 ridge values and refitting, bibtex"
    yield faster(work, seconds(choose_and_refit), "RidgeCV", ridge_cv_seconds("bibtex"), 2)


if __name__ == "__main__":
    RidgeCV(alphas=ALPHAS).fit(*training_rows(sys.argv[1]))

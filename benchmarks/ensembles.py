"""The stack beside AutoGluon, BOOMER and CatBoost. All have one thread, and their defaults."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

import mlbench
from benchmarks.environments import python_with, with_threads
from benchmarks.measure import Result, duration
from mlbench._utils.arrays import to_dense
from mlbench.data.catalogue.registry import suites

METRICS = ("average-precision", "micro-f1")
AUTOGLUON_DATASETS = ("scene", "yeast", "tmc2007-500")
# AutoGluon is given so many seconds, and the others must finish in them.
SECONDS = 120
# The boosters are not tried on larger datasets, which they are far from finishing.
MOST_BOOSTED_ROWS = 2500
INSTALLS = (("autogluon.tabular[lightgbm,catboost]", "xgboost-cpu", "mlrl-boomer>=0.12"),)


@dataclass(frozen=True)
class Measured:
    """The wall `seconds` from the training rows to the test rows' scores, and the METRICS."""

    seconds: float
    scores: Sequence[float]

    def __str__(self) -> str:
        return f"{' / '.join(f'{score:.3f}' for score in self.scores)}, {duration(self.seconds)}"


def beside_autogluon() -> Iterator[Result]:
    """The stack's budget is a little under half of AutoGluon's, as it may run a tenth over."""
    _compile()
    for name in AUTOGLUON_DATASETS:
        theirs = _peer("AutoGluon", name, timeout=None)
        assert theirs is not None
        budget = 0.45 * SECONDS
        yield _verdict(
            f"stack --budget {budget:g}, {name}", _stack(name, budget), "AutoGluon", theirs
        )


def beside_boosters() -> Iterator[Result]:
    _compile()
    datasets = [mlbench.load_dataset(name) for name in suites()["mulan"]]
    names = [d.name for d in datasets if d.has_test and len(d.Y_train) <= MOST_BOOSTED_ROWS]
    ours = {name: _stack(name) for name in names}
    for peer in ("BOOMER", "CatBoost"):
        finished = {}
        for name in names:
            theirs = _peer(peer, name, timeout=SECONDS)
            print(f"{name}: stack {ours[name]}; {peer} {theirs or 'unfinished'}", file=sys.stderr)
            if theirs is not None:
                finished[name] = theirs
        work = f"stack on {', '.join(finished)}: mean scores, total time"
        own = _together([ours[name] for name in finished])
        yield _verdict(work, own, peer, _together(list(finished.values())))


def _compile() -> None:
    """Numba's compilation would count against a budget."""
    mlbench.run("stack", "digits-few", in_process=True, progress=False)


def _stack(dataset: str, budget: float | None = None) -> Measured:
    with threadpool_limits(1):
        results = mlbench.run("stack", dataset, budget=budget, in_process=True, progress=False)
    (record,) = results.records
    return Measured(record.seconds, [record.metrics[metric] for metric in METRICS])


def _peer(library: str, dataset: str, timeout: float | None) -> Measured | None:
    """A peer tags by its own rule, a probability above a half. None means it did not finish."""
    python = python_with("ensembles", "autogluon.tabular, catboost, mlrl.boosting", INSTALLS)
    data = mlbench.load_dataset(dataset)
    with tempfile.TemporaryDirectory() as folder:
        X, X_test = to_dense(data.X_train), to_dense(data.X_test)
        np.savez(f"{folder}/rows.npz", X=X, Y=data.Y_train, X_test=X_test)
        command = [python, "-m", "benchmarks.ensemble_fits", library, folder, str(SECONDS)]
        with suppress(subprocess.TimeoutExpired):
            # AutoGluon prints its libraries' warnings, which would break our table.
            quiet = subprocess.DEVNULL
            subprocess.run(command, env=with_threads(1), stdout=quiet, timeout=timeout, check=True)
        if not Path(folder, f"{library}.npz").exists():
            return None
        with np.load(f"{folder}/{library}.npz") as found:
            scores, seconds = found["scores"], float(found["seconds"])
    metrics = mlbench.evaluate(data.Y_test, scores, scores > 0, metrics=METRICS)
    return Measured(seconds, [metrics[metric] for metric in METRICS])


def _together(measured: Sequence[Measured]) -> Measured:
    by_metric = zip(*(one.scores for one in measured), strict=True)
    return Measured(sum(one.seconds for one in measured), list(map(fmean, by_metric)))


def _verdict(work: str, ours: Measured, peer: str, theirs: Measured) -> Result:
    is_better = all(np.greater(ours.scores, theirs.scores))
    ratio = ours.seconds / theirs.seconds
    cells = str(ours), f"{peer}: {theirs}", f"{ratio:.2f}× its time"
    return Result(work, *cells, "more accurate, in half the time", is_better and ratio <= 0.5)

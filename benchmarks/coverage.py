"""python -m benchmarks.coverage: how often the 95% intervals on one dataset hold the truth.

Each repeat draws new rows, runs three methods and compares them. The truth is the mean over all the
repeats. With a fixed test set, the training rows stay the same, as the bootstrap supposes.
"""

import tempfile
import warnings

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import mlbench

METHODS = ["ml-fro:C=0.003", "ml-fro:C=0.1", "ml-knn:n_neighbors=10"]
METRICS = ["micro-f1", "macro-f1", "hamming-loss", "auc", "brier"]
# Whether there is a test set, the rows in a group, and the role that mlbench is told of.
DESIGNS = {
    "300 test rows": (True, 1, {}),
    "30 groups of 10 test rows": (True, 10, {"group": "owner"}),
    "The same, with `--independent`": (True, 10, {}),
    "5 folds of 300 rows": (False, 1, {}),
    "5 folds of 30 groups": (False, 10, {"group": "owner"}),
    "5 folds by time": (False, 1, {"time": "owner"}),
}
_ROWS, _FEATURES, _LABELS = 300, 12, 8


def draw_rows(seed: int, group_size: int) -> pd.DataFrame:
    """Labels range from common to rare. A group shares part of its features and of its noise."""
    W = np.random.default_rng(0).normal(size=(_FEATURES, _LABELS)) / _FEATURES**0.5
    random, owner = np.random.default_rng(seed), np.arange(_ROWS) // group_size

    def shared(width: int) -> np.ndarray:
        own, common = random.normal(size=(2, _ROWS, width))
        return (own + common[owner]) / 2**0.5

    X = shared(_FEATURES)
    Y = X @ W + 0.7 * shared(_LABELS) > np.linspace(0.3, 2.2, _LABELS)
    frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    return frame.assign(owner=owner + seed * _ROWS)


def repeat(seed: int, design: str) -> pd.DataFrame:
    has_test, group_size, role = DESIGNS[design]
    rows = draw_rows(seed, group_size)
    halves = {"test": rows} if has_test else {}
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as out:
        data = mlbench.load_dataset(
            draw_rows(1, group_size) if has_test else rows,
            labels="prefix:y",
            **halves,
            **(role or {"drop": "owner", "independent": True}),
        )
        options = {"save_predictions": has_test, "in_process": True, "progress": False}
        runs = mlbench.run(METHODS, data, out=out, **options)
        found = (mlbench.compare(runs, metric, resamples=300).intervals for metric in METRICS)
        return pd.concat(dict(zip(METRICS, found, strict=True)), names=["metric"]).reset_index()


def coverage(found: pd.DataFrame) -> str:
    """Give the shares of the scores' intervals, and of the differences', that hold the truth."""
    means = found.groupby("method")["score"].mean()
    truth = found["method"].map(means)
    gaps = (truth - found["against"].map(means))[found["verdict"].notna()]
    ends = (found.loc[gaps.index, f"difference_{end}"] for end in ("low", "high"))
    held = truth.between(found["low"], found["high"]), gaps.between(*ends)
    return ", ".join(f"{is_held.mean():.0%}" for is_held in held)


@click.command(help=__doc__)
@click.option("--repeats", default=400)
@click.option("--jobs", default=-1)
def main(repeats: int, jobs: int) -> None:
    click.echo(f"| Design | {' | '.join(METRICS)} |\n{'|---' * (1 + len(METRICS))}|")
    for design in DESIGNS:
        work = (delayed(repeat)(seed, design) for seed in range(2, 2 + repeats))
        by_metric = pd.concat(Parallel(jobs)(work), ignore_index=True).groupby("metric")
        cells = (coverage(by_metric.get_group(metric)) for metric in METRICS)
        click.echo(f"| {design} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

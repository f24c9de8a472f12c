"""How often the gate fails a retrained method, if the new data is sound and if it is spoilt.

The baseline learns from nine tenths of some rows, and the retrained method from all of them. In the
spoilt data, three rows in ten have another row's labels. All are scored on rows that are held out
from the training half, so the published test rows play no part.
"""

import click
import numpy as np
import pandas as pd

import mlbench
from mlbench._utils.arrays import Array, Matrix

HELD_OUT_ROWS = {
    "emotions": 100,
    "medical": 100,
    "enron": 350,
    "scene": 400,
    "yeast": 500,
    "slashdot": 600,
    "tmc2007-500": 2000,
}
METHODS = ("kernel-ridge", "ml-fro")
MOST_TRAINING_ROWS = 1300
# The tolerances were chosen on the seeds below these.
SEEDS = range(4, 8)


def run(method: str, X: Matrix, Y: Array, held_out: tuple[Matrix, Array]) -> mlbench.Results:
    data = mlbench.Dataset.from_arrays(X, Y, *held_out)
    return mlbench.run(method, data, in_process=True, progress=False)


def failures(data: mlbench.Dataset, method: str, seed: int) -> dict[str, bool]:
    """Tell whether the gate fails the method on the grown data, and on the spoilt data."""
    random = np.random.default_rng(seed)
    held, rows = np.split(random.permutation(len(data.Y_train)), [HELD_OUT_ROWS[data.name]])
    held_out = data.X_train[held], data.Y_train[held]
    X, Y = data.X_train[rows[:MOST_TRAINING_ROWS]], data.Y_train[rows[:MOST_TRAINING_ROWS]]
    n_first, n_spoilt = int(0.9 * len(Y)), int(0.3 * len(Y))
    spoilt = np.vstack([random.permutation(Y[:n_spoilt]), Y[n_spoilt:]])
    baseline = run(method, X[:n_first], Y[:n_first], held_out)
    return {
        "grown": not mlbench.check(run(method, X, Y, held_out), baseline),
        "spoilt": not mlbench.check(run(method, X, spoilt, held_out), baseline),
    }


@click.command(help=__doc__)
def main() -> None:
    trials = []
    for name in HELD_OUT_ROWS:
        data = mlbench.load_dataset(name)
        for method in METHODS:
            for seed in SEEDS:
                trials.append({"dataset": name, "trials": 1, **failures(data, method, seed)})
    table = pd.DataFrame(trials).groupby("dataset", sort=False).sum()
    table.loc["all"] = table.sum()
    click.echo(table.to_string())


if __name__ == "__main__":
    main()

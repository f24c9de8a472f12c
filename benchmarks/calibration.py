"""python -m benchmarks.calibration: whether probabilities and a least precision come true."""

import click
import numpy as np
import pandas as pd

import mlbench
from mlbench.metrics.probabilities import calibration_error

PRECISION = 0.8
QUICK = "kernel-ridge,ml-fro,binary-relevance,label-tree,ml-knn"
# Each row of the table has its datasets and its methods.
ROWS = {
    "yeast": ("yeast", "all"),
    "bibtex": ("bibtex", "all"),
    "12 others": (
        "emotions,enron,genbase,image,medical,ohsumed,reuters-k500,scene,slashdot,"
        "yahoo-arts,yahoo-business,yahoo-health",
        QUICK,
    ),
}


def summary(records: list) -> list[str]:
    """The first tenth of probability has nearly all the cells, so the rest is judged apart too."""
    finished = {run.label: run for run in records if run.status == "ok"}
    cells = [str(len(finished))]
    for first in (0, 1):
        bins = {
            m: {k: v[first:] for k, v in run.reliability.items()} for m, run in finished.items()
        }
        errors = pd.Series({m: calibration_error(b) for m, b in bins.items() if sum(b["cells"])})
        cells += [f"{errors.median():.4f}", f"{errors.max():.4f} ({errors.idxmax()})"]
    tagging = [run for run in finished.values() if run.metrics["micro-recall"]]
    reached = np.array([run.metrics["micro-precision"] for run in tagging])
    kept = f"{np.sum(reached >= PRECISION)} of {len(reached)}"
    return [*cells, kept, f"{reached.min():.3f}", f"{np.median(reached):.3f}"]


@click.command(help=__doc__)
@click.option("--out", default="results/calibration", help="Where the runs are kept.")
@click.option("--jobs", default=-1)
def main(out: str, jobs: int) -> None:
    header = [
        "Datasets",
        "Runs",
        "Median ECE",
        "Worst ECE",
        "Median, from 0.1",
        "Worst, from 0.1",
    ]
    header += [f"Precision of {PRECISION} kept", "Lowest precision", "Median precision"]
    click.echo(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, (datasets, methods) in ROWS.items():
        results = mlbench.run(
            methods, datasets.split(","), min_precision=PRECISION, out=out, jobs=jobs
        )
        click.echo(f"| {' | '.join([name, *summary(results.records)])} |")


if __name__ == "__main__":
    main()

"""python -m benchmarks.validation: score methods with no test row, so as to make design choices."""

import time
import warnings

import click
from joblib import Parallel, delayed

from mlbench import load_dataset
from mlbench.data.catalogue.registry import suites
from mlbench.methods.spec import parse_methods
from mlbench.training.options import ProtocolOptions
from mlbench.training.protocol import train
from mlbench.training.splits import Part, outer_split, split_rows
from mlbench.training.testing import score

METRICS = ("average-precision", "top-3", "micro-f1", "macro-f1", "auc")


def validation_split(dataset: str) -> tuple[Part, Part]:
    """Hold out a quarter of the training rows, or of the first fold's if there is no split."""
    data = load_dataset(dataset)
    training = outer_split(data, None if data.has_test else 5)[0]
    kept, held_out = split_rows(training, 4, 0, "labels")[0]
    return training.take(kept), training.take(held_out)


def validate(method: str, dataset: str) -> str:
    (spec,), (kept, held_out) = parse_methods([method]), validation_split(dataset)
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        trained = train(spec, kept, ProtocolOptions())
        metrics = score(trained, held_out, ProtocolOptions()).metrics
    tuned = (trained.search or {}).get("settings", ())
    chosen = ",".join(f"{name}={trained.model.get_params()[name]}" for name in tuned)
    cells = [f"{metrics[name]:.3f}" for name in METRICS]
    return " | ".join([dataset, method, *cells, f"{time.process_time() - started:.1f}", chosen])


@click.command(help=__doc__)
@click.option("--method", "-m", "methods", multiple=True, required=True, help="Repeats.")
@click.option("--dataset", "-d", "datasets", default="mulan", help="Names or a suite, by commas.")
@click.option("--jobs", default=-1)
def main(methods: tuple[str, ...], datasets: str, jobs: int) -> None:
    names = [name for item in datasets.split(",") for name in suites().get(item, [item])]
    header = ["dataset", "method", *METRICS, "seconds", "chose"]
    click.echo(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    work = (delayed(validate)(method, name) for name in names for method in methods)
    for row in Parallel(jobs, return_as="generator", batch_size=1)(work):
        click.echo(f"| {row} |")


if __name__ == "__main__":
    main()

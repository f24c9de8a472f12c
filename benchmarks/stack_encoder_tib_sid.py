"""The stack on tib-sid, with a multilingual encoder and without.

`python -m benchmarks.stack_encoder_tib_sid` takes the sizes of the sample, and another encoder.
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

import mlbench
from benchmarks.measure import Result, duration
from benchmarks.stack_tib_sid import ndcg_without_unseen_labels
from mlbench._utils.arrays import sample_rows
from mlbench.runs.records.store import load_records
from mlbench.solvers.pretrained.encoder import Encoder

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
N_TRAIN, N_TEST = 12_000, 2_500
METRICS = "top-1", "ndcg-5", "micro-f1"
ON_SEEN_LABELS = "ndcg-5, without labels unseen in training"


def sample(n_train: int, n_test: int) -> mlbench.Dataset:
    """Draw rows from each half of the published split. Every label stays, with its text."""
    data = mlbench.load_dataset("tib-sid")
    tables, labels = [], []
    for table, of_half, count in zip(data.tables, data.labels, (n_train, n_test), strict=True):
        rows = sample_rows(len(table), count or len(table), seed=0)
        tables.append(table.take(rows))
        labels.append(of_half.take(rows))
    return replace(data, name="tib-sid-sample", tables=tuple(tables), labels=tuple(labels))


def with_and_without(
    n_train: int = N_TRAIN, n_test: int = N_TEST, encoder: str = ENCODER
) -> Iterator[Result]:
    """The texts are encoded beforehand, so the runs' processor time leaves that out."""
    data = sample(n_train, n_test)
    texts = [*data.all_features.beside["texts"].flat, *data.labels[0].texts]
    encoding = Encoder.find(encoder).seconds(texts)
    yield Result("Encoding, by the clock", duration(encoding), "", "", "", True)

    plain, plain_seconds = _run("stack", data)
    scores, seconds = _run(f"stack:encoder={encoder}", data)
    for metric, score in scores.items():
        gain = score - plain[metric]
        cells = f"{score:.4f}", f"stack: {plain[metric]:.4f}", f"{100 * gain:+.1f} points"
        yield Result(f"With the encoder, {metric}", *cells, "no worse", gain >= 0)
    cells = (
        duration(seconds),
        f"stack: {duration(plain_seconds)}",
        f"{seconds / plain_seconds:.1f}×",
    )
    yield Result("The run's processor time", *cells, "", True)


def _run(method: str, data: mlbench.Dataset) -> tuple[dict[str, float], float]:
    """Return a run's scores, and its processor seconds."""
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        mlbench.run(method, data, out=out, save_predictions=True, in_process=True, progress=False)
        seconds = time.process_time() - started
        (record,), _ = load_records([Path(out)])
        scores = {metric: record.metrics[metric] for metric in METRICS}
        scores[ON_SEEN_LABELS] = ndcg_without_unseen_labels(record)
    return scores, seconds


@click.command()
@click.option("--train", default=N_TRAIN, show_default=True, help="Training rows, or 0 for all.")
@click.option("--test", default=N_TEST, show_default=True, help="Test rows, or 0 for all.")
@click.option("--encoder", default=ENCODER, show_default=True)
def main(train: int, test: int, encoder: str) -> None:
    """Run the stack on a sample of tib-sid, with an encoder and without."""
    for result in with_and_without(train, test, encoder):
        click.echo(f"| {result.work} | {result.ours} | {result.peer} | {result.ratio} |")


if __name__ == "__main__":
    main()

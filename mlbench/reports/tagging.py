"""A model's tags or scores for new rows, spelt batch by batch."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mlbench.datasets.new_rows import NewRows
from mlbench.reports.table import csv_lines
from mlbench.training.model_file import Model

# Each row has `row`, and `tags` (a list), `top` or `scores` (each by label).
Batch = list[dict[str, Any]]


def tagged_batches(
    model: Model, rows: NewRows, size: int, top_k: int | None, all_scores: bool
) -> Iterator[Batch]:
    """Yield the rows' tags, their `top_k` labels or all their scores, `size` rows at a time."""
    labels, count = np.array(model.label_names, dtype=object), len(rows.table)
    names = rows.names or range(1, count + 1)
    for start in range(0, count, size):
        X = rows.table.take(slice(start, start + size))
        found: Iterable[dict[str, Any]]
        if all_scores:
            found = (
                {"scores": dict(zip(labels, row, strict=True))}
                for row in model.decision_function(X).tolist()
            )
        elif top_k:
            scores = model.decision_function(X)
            best = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]
            found = (
                {"top": dict(zip(labels[places], row[places].tolist(), strict=True))}
                for row, places in zip(scores, best, strict=True)
            )
        else:
            found = ({"tags": labels[row != 0].tolist()} for row in model.predict(X))
        yield [{"row": names[at], **each} for at, each in enumerate(found, start)]


def as_json(batches: Iterable[Batch]) -> Iterator[str]:
    """Yield the pieces of a JSON list that has a line for each row."""
    yield "["
    for at, batch in enumerate(batches):
        if at > 0:
            yield ","
        yield ",".join(f"\n  {json.dumps(row, ensure_ascii=False)}" for row in batch)
    yield "\n]\n"


def as_csv(batches: Iterable[Batch]) -> Iterator[str]:
    """Yield the pieces of a CSV file, the first of which is its header."""
    for at, batch in enumerate(batches):
        header: list[str]
        lines: Iterable[list[Any]]
        if "tags" in batch[0]:
            header, lines = ["row", "tags"], ([row["row"], ";".join(row["tags"])] for row in batch)
        elif "top" in batch[0]:
            header = ["row", "rank", "label", "score"]
            lines = (
                [row["row"], rank, *pair]
                for row in batch
                for rank, pair in enumerate(row["top"].items(), 1)
            )
        else:
            # A first column with no name is taken for the rows' names when the file is read.
            header = ["", *batch[0]["scores"]]
            lines = ([row["row"], *row["scores"].values()] for row in batch)
        if at == 0:
            yield csv_lines([header])
        yield csv_lines(lines)

"""GoEmotions: lines of a comment, the positions of its labels and an id, with no header."""

import csv
import io
from collections.abc import Mapping

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.files.sources import Source
from mlbench.data.dataset import Dataset
from mlbench.data.readers.assembly import assemble


def read_goemotions(files: Mapping[str, Source]) -> Dataset:
    """Read `train`, `test`, and the names in `labels`. Their checksums vouch for their form."""
    names = files["labels"].text().split()
    sources = [files["train"], files["test"]]
    comments, labels, ids = zip(*(_read_half(each, len(names)) for each in sources), strict=True)
    halves = [(np.empty((len(Y), 0)), Y) for Y in labels]
    return assemble(sources, halves, names, texts={"text": comments}, ids=ids)


def _read_half(source: Source, n_labels: int) -> tuple[list[str], Array, list[str]]:
    rows = list(filter(None, csv.reader(io.StringIO(source.text()), delimiter="\t")))
    Y = np.zeros((len(rows), n_labels), dtype=bool)
    for row, (_, positions, _) in enumerate(rows):
        Y[row, list(map(int, positions.split(",")))] = True
    return [comment for comment, _, _ in rows], Y, [name for _, _, name in rows]

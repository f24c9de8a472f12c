"""Whole runs on a generated million rows with 500,000 labels, and on a tenth of both."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.measure import Result, growth
from benchmarks.whole_runs import peak_of_run
from mlbench.runs.records.store import load_records

N_ROWS, N_LABELS, N_WORDS = 1_000_000, 500_000, 200_000
LABELS_OF_A_TOPIC = 50
MOST_GROWTH, MOST_GIB = 13, 12


def generate(n_rows: int, n_labels: int) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Give each row a topic, up to four of its labels, and about forty words.

    Ten words are the topic's, five are each label's, and ten are noise. A few topics, labels and
    words are common, and most are rare.
    """
    random = np.random.default_rng(0)

    def skewed(count: int, shape: tuple[int, ...]) -> np.ndarray:
        return (count * random.random(shape) ** 2).astype(np.int32)

    def counts(columns: np.ndarray, width: int) -> sparse.csr_matrix:
        row_starts = columns.shape[1] * np.arange(n_rows + 1)
        entries = np.ones(columns.size, np.int32), columns.ravel(), row_starts
        matrix = sparse.csr_matrix(entries, (n_rows, width))
        matrix.sum_duplicates()
        return matrix

    n_topics = n_labels // LABELS_OF_A_TOPIC
    topics = skewed(n_topics, (n_rows, 1))
    labels = topics * LABELS_OF_A_TOPIC + skewed(LABELS_OF_A_TOPIC, (n_rows, 4))
    words_of_topic, words_of_label = (
        skewed(N_WORDS, (n_topics, 40)),
        skewed(N_WORDS, (n_labels, 20)),
    )
    words = [
        words_of_topic[topics, skewed(40, (n_rows, 10))],
        words_of_label[np.repeat(labels, 5, axis=1), skewed(20, (n_rows, 20))],
        skewed(N_WORDS, (n_rows, 10)),
    ]
    return counts(np.hstack(words), N_WORDS), counts(labels, n_labels)


def write_repository_file(path: Path, X: sparse.csr_matrix, Y: sparse.csr_matrix) -> None:
    """Write the format of the Extreme Classification Repository."""
    with path.open("w") as file:
        file.write(f"{X.shape[0]} {X.shape[1]} {Y.shape[1]}\n")
        for row in range(X.shape[0]):
            labels = Y.indices[Y.indptr[row] : Y.indptr[row + 1]].tolist()
            span = slice(X.indptr[row], X.indptr[row + 1])
            words = map("{}:{}".format, X.indices[span].tolist(), X.data[span].tolist())
            file.write(f"{','.join(map(str, labels))} {' '.join(words)}\n")


def write_dataset(folder: Path, divisor: int) -> None:
    """Write train.txt and test.txt, which has a fifth of the rows."""
    X, Y = generate(N_ROWS // divisor, N_LABELS // divisor)
    n_test = X.shape[0] // 5
    folder.mkdir()
    write_repository_file(folder / "train.txt", X[n_test:], Y[n_test:])
    write_repository_file(folder / "test.txt", X[:n_test], Y[:n_test])


def whole_run(method: str, folder: Path) -> tuple[float, float]:
    """Return the seconds and the peak GiB of a run from the files to its record."""
    started = time.perf_counter()
    out, test = folder / "runs", f"--test={folder / 'test.txt'}"
    peak = peak_of_run(method, str(folder / "train.txt"), str(out), test)
    seconds = time.perf_counter() - started
    (record,), _ = load_records([out])
    top_1 = record.metrics["top-1"]
    print(f"{method}, {folder.name}: {seconds:.0f} s, top-1 {top_1:.3f}", file=sys.stderr)
    return seconds, peak


def million_rows(method: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, divisor in (("first", 50), ("tenth", 10), ("whole", 1)):
            write_dataset(Path(scratch, name), divisor)
        # Compiling would otherwise count towards the tenth's time, and flatter the ratio.
        whole_run(method, Path(scratch, "first"))
        less_seconds, less_peak = whole_run(method, Path(scratch, "tenth"))
        seconds, peak = whole_run(method, Path(scratch, "whole"))
    work = f"A whole {method} run on a million rows"
    yield replace(
        growth(work, seconds, "a tenth", less_seconds, "s"),
        target=f"{MOST_GROWTH}× at most",
        met=seconds <= MOST_GROWTH * less_seconds,
    )
    yield replace(
        growth("Its peak memory", peak, "a tenth", less_peak, "GiB"),
        target=f"{MOST_GROWTH}× at most, and under {MOST_GIB} GiB",
        met=peak <= MOST_GROWTH * less_peak and peak < MOST_GIB,
    )

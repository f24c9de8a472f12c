"""A hash of a run's test labels, by which two datasets of the same examples can be told."""

import hashlib

import numpy as np
from scipy import sparse

from mlbench.arrays import Matrix
from mlbench.datasets.dataset import Dataset, parts


def hash_labels(*blocks: Matrix) -> str:
    """Hash the rows of these matrices. The labels' order, and unused labels, do not enter it."""
    labels = sparse.vstack([sparse.csr_matrix(block) for block in blocks]).tocsc()
    positives = np.split(labels.indices.astype("<i8"), labels.indptr[1:-1])
    digests = sorted(hashlib.sha256(rows.tobytes()).digest() for rows in positives if rows.size)
    return hashlib.sha256(b"".join([str(labels.shape[0]).encode(), *digests])).hexdigest()


def hash_test_labels(data: Dataset, folds: int | None) -> str:
    """Under cross-validation every row counts, so that neither the seed nor the fold matters."""
    halves = [Y for _, Y in parts(data)]
    return hash_labels(*(halves if folds else halves[-1:]))

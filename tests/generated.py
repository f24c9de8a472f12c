"""Sparse data with any number of labels, which a method can learn."""

import numpy as np
from scipy import sparse


def topics(n_rows, n_features, n_labels, n_used=None, seed=0):
    """Give each row two labels, and three of each label's six words, among others at random."""
    random = np.random.default_rng(seed)
    used = random.choice(n_labels, n_used or n_labels, replace=False)
    words_of_label = random.integers(n_features, size=(len(used), 6))
    labels = (len(used) * random.random((n_rows, 2)) ** 2).astype(int)
    words = words_of_label[labels[..., None], random.integers(6, size=(n_rows, 2, 3))]
    words = np.c_[words.reshape(n_rows, -1), random.integers(n_features, size=(n_rows, 4))]

    def counts(columns, width):
        rows = np.repeat(np.arange(n_rows), columns.shape[1])
        return sparse.csr_matrix((np.ones(len(rows)), (rows, columns.ravel())), (n_rows, width))

    return counts(words, n_features), counts(used[labels], n_labels) > 0

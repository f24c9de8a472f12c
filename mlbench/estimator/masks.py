"""Fitting to labels of which only some are known."""

from typing import Self

from mlbench._utils.arrays import Matrix, with_unknown_as_zero
from mlbench.estimator.base import MultiLabelClassifier, fit_arrays


class TakesMask(MultiLabelClassifier):
    """The base class of methods that can learn from partly known labels.

    Its `train` must honour `rows.mask`, which is None if every label is known. Any other method
    gets no mask, and sees a 0 in place of each unknown label.

    Examples
    --------
    >>> import numpy as np
    >>> from mlbench import TakesMask
    >>> class Frequencies(TakesMask):
    ...     def train(self, rows, draft):
    ...         self.shares_ = rows.Y.mean(axis=0, where=True if rows.mask is None else rows.mask)
    ...
    ...     def compute_scores(self, X):
    ...         return np.tile(self.shares_, (X.shape[0], 1))
    >>> Frequencies().fit([[0], [1]], [[1, 0], [0, 1]], mask=[[1, 1], [0, 1]]).shares_
    array([1. , 0.5])
    """

    def fit(self, X: Matrix, y: Matrix, mask: Matrix | None = None) -> Self:
        """Fit to features and labels, of which only some need be known.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        y : array-like or sparse matrix of shape (n_samples, n_labels)
            The labels, as 0 and 1. Where they are not known, they may be anything, such as NaN.
        mask : array-like of shape (n_samples, n_labels) or None, default=None
            True where a label is known. The loss runs over those alone. None means that all are.

        Returns
        -------
        self
            The fitted estimator.
        """
        if mask is not None:
            y, mask = with_unknown_as_zero(y, mask, "y")
        fit_arrays(self, X, y, mask)
        return self

"""A classifier for each label, alone or in a chain."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.base import LogOddsClassifier, record_convergence
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.baselines.bases import (
    Transformation,
    beside_labels,
    fit_base,
    label_log_odds,
)
from mlbench.methods.baselines.liblinear import LinearFit, Order, fit_linear
from mlbench.solvers.losses import log_odds
from mlbench.solvers.products import times


class BinaryRelevance(Transformation, LogOddsClassifier):
    """A classifier for each label: by default, logistic regression with LIBLINEAR's objective.

    The scores are log-odds, or the margins of a base learner that gives no probabilities.

    Parameters
    ----------
    C : float, default=1.0
        With a linear base learner, the inverse of the penalty's weight, as in scikit-learn.
    base : {"logistic", "linear-svm", "tree", "forest"} or classifier, default="logistic"
        The base learner. The SVM has the squared hinge, and the forest 100 trees. A classifier of
        your own is copied for each problem, and its `search_space` is tuned.
    min_samples_leaf : int or float, default=1
        With a tree or a forest, the fewest rows in a leaf, or their share.
    random_state : int, RandomState or None, default=0
        Seeds the trees.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        With a linear base learner, the features' weights.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which LIBLINEAR penalises too; or the scores of labels with no classifier.
    classifiers_ : list
        With any other base learner, each label's classifier, or None if it never varies.
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got, unless LIBLINEAR itself fitted the labels, one by one.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import BinaryRelevance
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = BinaryRelevance(C=10.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3

    def _scores_are_log_odds(self) -> bool:
        if isinstance(self.base, str):
            return self.base != "linear-svm"
        return hasattr(self.base, "predict_proba")

    def check_size(self, rows: TrainingRows) -> None:
        super().check_size(rows)
        self._check_trees(rows, rows.labels.shape[1])

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._fit_labels(rows, None, draft)

    def compute_scores(self, X: Matrix) -> Array:
        if self.linear_loss:
            return times(X, self.coef_.T) + self.intercept_
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        for label, fitted in enumerate(self.classifiers_):
            if fitted is not None:
                scores[:, label] = label_log_odds(fitted, X)
        return scores

    def _fit_labels(
        self,
        rows: TrainingRows,
        order: Order,
        draft: bool,
        loose: bool = False,
        sample: Array | None = None,
    ) -> None:
        self._forget("coef_", "chain_coef_", "classifiers_")
        if self.linear_loss:
            fit = fit_linear(rows, self.linear_loss, self.C, order, draft, loose, sample)
            self._keep_linear(fit, order)
            return
        if sample is not None:
            rows = rows.take(sample)
        self.intercept_ = log_odds(rows.Y.mean(axis=0))
        self.classifiers_: list[Any] = [None] * rows.labels.shape[1]
        for label in np.flatnonzero(varied_labels(rows.Y)).tolist():
            earlier = list(order[: order.index(label)]) if order else []
            X = beside_labels(rows.X, rows.Y[:, earlier]) if earlier else rows.X
            one_label = rows.with_labels(rows.Y[:, [label]], X=X)
            self.classifiers_[label] = fit_base(self._make_base(), one_label, draft)

    def _keep_linear(self, fit: LinearFit, order: Order) -> None:
        self.intercept_ = fit.intercepts
        if order is None:
            self.coef_ = fit.weights
        else:  # the weights of the other labels follow those of the features
            self.coef_ = np.array(fit.weights[:, : -len(order)])
            self.chain_coef_ = np.array(fit.weights[:, -len(order) :])
        if fit.solution is not None:
            record_convergence(self, fit.solution)


class ClassifierChain(BinaryRelevance):
    """Binary relevance in which each label also sees those before it (Read et al., 2011).

    It is trained on their true values, and applied to their predicted ones.

    Parameters
    ----------
    C : float, default=1.0
        With a linear base learner, the inverse of the penalty's weight, as in scikit-learn.
    base : {"logistic", "linear-svm", "tree", "forest"} or classifier, default="logistic"
        The base learner. The SVM has the squared hinge, and the forest 100 trees. A classifier of
        your own is copied for each problem, and its `search_space` is tuned.
    min_samples_leaf : int or float, default=1
        With a tree or a forest, the fewest rows in a leaf, or their share.
    random_state : int, RandomState or None, default=0
        Seeds the trees.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        With a linear base learner, the features' weights.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which LIBLINEAR penalises too; or the scores of labels with no classifier.
    order_ : ndarray of shape (n_labels,)
        The chain, from the most frequent label to the rarest.
    chain_coef_ : ndarray of shape (n_labels, n_labels)
        Row l holds the other labels' weights for label l.
    classifiers_ : list
        With any other base learner, each label's classifier, or None if it never varies.
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got, unless LIBLINEAR itself fitted the labels, one by one.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import ClassifierChain
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = ClassifierChain(C=10.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    >>> model.order_
    array([2, 0, 1])
    """

    revision = 3

    def train(self, rows: TrainingRows, draft: bool) -> None:
        most_frequent_first = np.argsort(-rows.Y.sum(axis=0), kind="stable")
        self.train_in_order(rows, most_frequent_first, draft)

    def train_in_order(
        self,
        rows: TrainingRows,
        order: Array,
        draft: bool,
        loose: bool = False,
        sample: Array | None = None,
    ) -> None:
        """Do as `train` does, with another chain.

        Parameters
        ----------
        rows : TrainingRows
            The data.
        order : ndarray of shape (n_labels,)
            The labels, from the first of the chain to its last.
        draft : bool
            As for `train`.
        loose : bool, default=False
            Whether a linear base learner stops about as soon as a draft would.
        sample : ndarray of int or None, default=None
            The positions of the rows to learn from, which may repeat. None means all.
        """
        self.order_ = order
        self._fit_labels(rows, tuple(order.tolist()), draft, loose, sample)

    def compute_scores(self, X: Matrix) -> Array:
        if self.linear_loss:
            scores = super().compute_scores(X)
            # A label only has weights for earlier ones, so its score is complete at its turn.
            for label in self.order_:
                scores[scores[:, label] > 0] += self.chain_coef_[:, label]
            return scores
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        for place, label in enumerate(self.order_):
            if self.classifiers_[label] is not None:
                seen = beside_labels(X, scores[:, self.order_[:place]] > 0)
                scores[:, label] = label_log_odds(self.classifiers_[label], seen)
        return scores

"""Other libraries' classifiers, behind the interface that mlbench's search tunes.

Each is given every core that it can use. None is given a label that never varies, which some of
them cannot take.
"""

import tempfile
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.training import ALPHAS
from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.training.outputs import Output
from mlbench.training.thresholds import Sweep


class _Peer(MultiLabelClassifier):
    """C is the inverse weight of the penalty, as in LIBLINEAR."""

    decision_threshold = 0.0

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def get_search_space(self) -> dict[str, SearchRange]:
        """Steps of √10, setting out from the library's default."""
        default = type(self)().C
        return {
            "C": SearchRange.of(*geometric(default / 1000, 1e6, 13), open_ends=(0, -1), start=6)
        }

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._varied, self._draft = rows.Y.any(axis=0), draft
        self._model = self._fitted(rows.X, rows.Y[:, self._varied].astype(int))

    def compute_scores(self, X: Matrix) -> Array:
        found = self._apply(X)
        scores = np.full((len(found), len(self._varied)), min(found.min(), 0) - 1.0)
        scores[:, self._varied] = found
        return scores

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        raise NotImplementedError

    def _apply(self, X: Matrix) -> Array:
        return self._model.decision_function(X)


class Logistic(_Peer):
    def _fitted(self, X: Matrix, Y: Array) -> Any:
        return OneVsRestClassifier(LogisticRegression(C=self.C), n_jobs=-1).fit(X, Y)


class PlainRidge(_Peer):
    decision_threshold = 0.5

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        return Ridge(1 / self.C).fit(X, Y)

    def _apply(self, X: Matrix) -> Array:
        return self._model.predict(X)


class LeaveOneOutRidge(PlainRidge):
    """It has a search of its own, which is far quicker than refitting `Ridge` would be."""

    def get_search_space(self) -> dict[str, SearchRange]:
        return {}

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        return RidgeCV(alphas=ALPHAS).fit(X, Y)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        """Its search gives no threshold, so it gets the best one for its training rows."""
        super().train(rows, draft)
        scores = self.compute_scores(rows.X)
        self.decision_threshold = (
            Sweep([Output(rows.labels, scores, rows.Y)]).fit("global", "micro-f1").threshold
        )


class Multilearn(_Peer):
    decision_threshold = 0.5

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        from skmultilearn.problem_transform import BinaryRelevance

        tol = 0.01 if self._draft else 1e-4  # as our own binary relevance has it
        base = LogisticRegression(C=self.C, solver="liblinear", tol=tol, random_state=0)
        return BinaryRelevance(base, require_dense=[False, True]).fit(X, Y)

    def _apply(self, X: Matrix) -> Array:
        return self._model.predict_proba(X).toarray()


class LibMultiLabel(_Peer):
    _options = ""

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        from libmultilabel.linear import train_1vsrest

        options = f"-c {self.C}{self._options}"
        return train_1vsrest(sparse.csr_matrix(Y), X, options=options, verbose=False)

    def _apply(self, X: Matrix) -> Array:
        return to_dense(self._model.predict_values(X))


class LibMultiLabelWithIntercept(LibMultiLabel):
    """Its default has none, and every other method has one."""

    _options = " -B 1"


class NapkinXC(_Peer):
    """A label tree is quick only if it is asked for its best labels. The others score 0."""

    decision_threshold = 0.5
    _BEST = 50

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def _fitted(self, X: Matrix, Y: Array) -> Any:
        from napkinxc.models import PLT

        self._folder = tempfile.TemporaryDirectory()
        model = PLT(self._folder.name, liblinear_c=self.C, seed=0)
        model.fit(X.astype(np.float32), sparse.csr_matrix(Y, dtype=np.float32))
        return model

    def _apply(self, X: Matrix) -> Array:
        scores = np.zeros((X.shape[0], self._varied.sum()))
        found = self._model.predict_proba(X.astype(np.float32), top_k=self._BEST)
        for row, pairs in zip(scores, found, strict=True):
            labels, probabilities = zip(*pairs, strict=True)
            row[list(labels)] = probabilities
        return scores

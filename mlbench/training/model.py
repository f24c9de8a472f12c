"""A fitted model with its columns, preprocessing, decision rule, calibration and scores."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few
from mlbench.data.dataset import Dataset
from mlbench.data.readers.in_memory import as_numbers
from mlbench.data.readers.matching import match_frame
from mlbench.data.schema import FeatureTable, Schema
from mlbench.metrics.pooling import pooled_metrics
from mlbench.metrics.registry import MODEL, TRAIN_HAMMING_LOSS, under_models_rule
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.solvers.calibration import Calibration
from mlbench.training.learnt_rows import LearntRows
from mlbench.training.protocol import Trained
from mlbench.training.search import output_of, scores_of
from mlbench.training.thresholds import Rule

# Rows × (labels + dense features) in one batch.
_BATCH_ENTRIES = 2**21
_TERMS_OF_A_TEXT = 500
_SHOWN = ("micro-precision", "micro-recall", "micro-f1", "macro-f1")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted method that preprocesses new rows as its run did, and tags them.

    Get one from `train` or `load_model`. It displays with its own scores.

    Parameters
    ----------
    schema : Schema
        The `names` of the columns that it needs, the values of those that are `categories`, and
        the names of any `texts`.
    label_names : tuple of str
        The name of each column of its output.
    preprocessing : Preprocessing
        The fitted steps that lead from those columns to the estimator's input: a scikit-learn
        pipeline for the `columns`, and a transformer for the `text`.
    estimator : MultiLabelClassifier
        The fitted method.
    rule : Rule
        How scores become labels.
    provenance : dict
        The `method`, the `dataset`, the `run` and the libraries' `versions` that made it.
    calibration : Calibration, default=None
        How scores become probabilities. The models of release 0.1.0 have none.
    runs : tuple of dict, default=()
        The records of the runs that scored it: its own run's, or the folds' of `train`.
    learnt_rows : LearntRows, default=None
        Hashes by which it recognises its training rows. Models of releases up to 0.2.0 have none.

    Attributes
    ----------
    feature_names : tuple of str
        The columns' names after one-hot encoding, such as `size` and `colour=red`.
    method, dataset : str
        The names of the method and of the dataset that it was trained on.
    scores : dict
        What it scored on rows that it was not fitted to, by metric. Each F1 and loss is under the
        model's one rule. Macro scores pool the folds, and the others are averaged.

    Examples
    --------
    >>> import mlbench
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"size": [1, 1, 9, 9] * 10, "colour": ["red", "blue"] * 20})
    >>> labels = pd.DataFrame({"big": frame["size"] > 5, "red": frame["colour"] == "red"})
    >>> data = mlbench.Dataset.from_arrays(frame, labels, frame, labels)
    >>> _ = mlbench.run("ml-none", data, out="runs", save_models=True)
    >>> model = mlbench.load_model("runs")
    >>> model.schema.names
    ('size', 'colour')
    >>> model.predict(pd.DataFrame({"colour": ["red", "blue"], "size": [1, 1]}))
    array([[0, 1],
           [0, 0]])
    """

    schema: Schema
    label_names: tuple[str, ...]
    preprocessing: Preprocessing
    estimator: Any
    rule: Rule
    provenance: Mapping[str, Any]
    calibration: Calibration | None = None
    runs: tuple[Mapping[str, Any], ...] = ()
    learnt_rows: LearntRows | None = None

    def __repr__(self) -> str:
        width = len(self.schema.names) + len(self.schema.texts)
        scores = self.scores
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in _SHOWN if name in scores)
        return (
            f"<Model {self.method!r} of {self.dataset!r}: {width} features, "
            f"{len(self.label_names)} labels{'; ' if shown else ''}{shown}>"
        )

    @property
    def scores(self) -> dict[str, float]:
        """The model's own scores, by metric."""
        own = [own_scores(metrics) for metrics in pooled_metrics(self.runs)]
        names = dict.fromkeys(name for each in own for name in each)
        return {name: fmean(each[name] for each in own if name in each) for name in names}

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names after one-hot encoding."""
        return self.schema.feature_names

    @property
    def method(self) -> str:
        """The name of the method."""
        return str(self.provenance["method"])

    @property
    def dataset(self) -> str:
        """The name of the dataset that the model was trained on."""
        return str(self.provenance["dataset"])

    def decision_function(self, X: Any) -> Array:
        """Score every label of every row.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix
            A DataFrame has the columns of the training table, or those of `feature_names`. They
            are matched by name, and others are ignored. A matrix has a column for each of
            `feature_names`, in that order. Values may be missing. A model whose one feature is
            text also takes a list of strings.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The scores, in the order of `label_names`. Higher means more likely.

        Raises
        ------
        InputError
            If a column is absent, or has text where the model needs a number.

        Warns
        -----
        UserWarning
            If a category has a value that the model never saw, which counts as no category; and
            if the model learnt from some of the rows.
        """
        return scores_of(self.estimator, self._preprocessed(X))

    def predict_proba(self, X: Any) -> Array:
        """Give every label of every row a probability, calibrated on out-of-fold scores.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The probabilities, in the order of `label_names`. `predict` follows the model's rule,
            which seldom cuts them at 0.5.

        Raises
        ------
        InputError
            If the model was saved without a calibration, as those of release 0.1.0 were.
        """
        if self.calibration is None:
            raise InputError(
                "This model was saved without a calibration, so it has scores but no "
                "probabilities. Train it again."
            )
        return self.calibration.probabilities(scores_of(self.estimator, self._preprocessed(X)))

    def predict(self, X: Any) -> Array:
        """Tag the rows, by the model's one rule. By default that is the one chosen for micro-F1.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            1 where a row has a label and 0 elsewhere, in the order of `label_names`.
        """
        no_truth = np.empty((0, 0))
        output = output_of(self.estimator, self._preprocessed(X), no_truth)
        return self.rule.predict(output).astype(int)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `load_model` and `mlbench predict` read.

        Parameters
        ----------
        path : str or path
            The file, whose name usually ends in .model. A model that is there is replaced.

        Raises
        ------
        InputError
            If the file cannot be written, or a file of another kind is there.
        """
        from mlbench.training.model_file import save_model  # it imports this module

        save_model(self, path)

    def _preprocessed(self, X: Any) -> Matrix:
        table = self._table_of(X)
        # A FeatureTable comes from mlbench itself, which counts such rows over all its batches.
        if self.learnt_rows is not None and not isinstance(X, FeatureTable):
            n_learnt = self.learnt_rows.count_in(table)
            if notice := self.learnt_rows.notice(n_learnt, len(table)):
                warnings.warn(notice, stacklevel=3)
        return self.preprocessing.transform(table)

    def _table_of(self, X: Any) -> FeatureTable:
        schema = self.schema
        if schema.texts and not isinstance(X, pd.DataFrame | FeatureTable):
            X = _table_of_texts(X, schema)
        if isinstance(X, pd.DataFrame):
            X, notes = match_frame(X, schema)
            for note in notes:
                warnings.warn(note, stacklevel=4)
        if isinstance(X, FeatureTable) and X.schema == schema:
            return X
        matrix = X.matrix if isinstance(X, FeatureTable) else as_numbers(X, "X")
        texts = X.texts if isinstance(X, FeatureTable) else None
        if schema.texts and texts is None:
            raise InputError(f"The model needs the text of '{schema.texts[0]}'. Give a table.")
        if matrix.shape[1] != len(self.feature_names):
            raise InputError(
                f"X must have {len(self.feature_names)} columns, but its shape is {matrix.shape}. "
                "Give one for each of the model's feature_names, or a DataFrame."
            )
        encoded = Schema(self.feature_names, texts=schema.texts)
        return FeatureTable(encoded, matrix, texts)


def _table_of_texts(rows: Any, schema: Schema) -> FeatureTable | pd.DataFrame:
    needed = [*schema.texts, *schema.names]
    if len(needed) > 1 or np.ndim(cells := np.array(rows, dtype=object)) != 1:
        forms = "a DataFrame" if len(needed) > 1 else "a list of strings, or a DataFrame"
        raise InputError(f"The model reads text. Give {forms} with {first_few(needed)}.")
    if len(cells) and all(isinstance(cell, str) for cell in cells):  # a frame would cost more
        return FeatureTable(schema, np.empty((len(cells), 0)), cells[:, None])
    return pd.DataFrame({needed[0]: cells})


def rows_in_a_batch(model: Model) -> int:
    """Return how many rows the model can score at once in little memory."""
    width = len(model.label_names)
    if model.preprocessing.dense:
        width += len(model.feature_names)
    width += _TERMS_OF_A_TEXT * len(model.schema.texts)
    return max(_BATCH_ENTRIES // width, 1)


def own_scores(metrics: Mapping[str, float | None]) -> dict[str, float]:
    """Keep those of a record's metrics that its model delivers, by their plain names."""
    plain = (name for name in metrics if ":" not in name and name != TRAIN_HAMMING_LOSS)
    own = {name: metrics.get(under_models_rule(name)) for name in plain}
    return {name: value for name, value in own.items() if value is not None}


def model_of(
    trained: Trained,
    data: Dataset,
    provenance: Mapping[str, Any],
    runs: Sequence[Mapping[str, Any]] = (),
) -> Model:
    """Return the model that a run trained. `provenance` is JSON, with `method` and `dataset`."""
    return Model(
        schema=data.schema,
        label_names=data.label_names,
        preprocessing=trained.preprocessing,
        estimator=trained.model,
        rule=trained.rules[MODEL],
        provenance=provenance,
        calibration=trained.calibration,
        runs=tuple(runs),
        learnt_rows=LearntRows.of(trained.training.features),
    )

"""A fitted model with its columns, preprocessing, decision rule, calibration and scores."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, has_infinite, sample_rows
from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import stored_values
from mlbench._utils.wording import first_few, option
from mlbench.data.dict_rows import are_dicts, match_dicts
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import display_names, nonzero_cells
from mlbench.data.schema import FeatureTable, Schema, stacked, text_cells
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.constraints import COUNT
from mlbench.estimator.many_labels import kept_scores, own_tags
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.metrics.pooling import pooled_metrics
from mlbench.metrics.registry import MODEL, TRAIN_HAMMING_LOSS, under_models_rule
from mlbench.notes.note import Note
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.solvers.calibration import Calibration
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.solvers.pretrained.hub import PretrainedError
from mlbench.training.learnt_rows import LearntRows
from mlbench.training.model_format import as_damage, find_model, pack_tree, read_tree, write_tree
from mlbench.training.outputs import judged_scores, probabilities_of, with_ancestors
from mlbench.training.rounding import rounded
from mlbench.training.thresholds import Rule

# A service that only tags rows should not wait for the code that reads datasets and trains.
if TYPE_CHECKING:
    from mlbench.data.dataset import Dataset
    from mlbench.training.protocol import Trained

# Rows × (labels + dense features) in one batch.
_BATCH_ENTRIES = 2**21
# A row of text counts as so many features.
_TERMS_OF_A_TEXT = 500
# Rounded weights are tried on so many rows of each half of a dataset, or so many if a pretrained
# network may have to read them.
_CHECKED_ROWS = 1000
_CHECKED_TEXTS = 100
# Rounding may move the scores by this share of their standard deviation, on average.
_MOST_ROUNDING_ERROR = 1e-4
_SHOWN_METRICS = ("micro-precision", "micro-recall", "micro-f1", "macro-f1")
_SHOWN_AT_K = ("top-1", "top-5", "ndcg-5", "micro-f1")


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
    label_texts : tuple of str, default=()
        Each label's own words, if the dataset had any. The first line of a text is a name.
    hierarchy : Hierarchy, default=None
        The labels' `parents`, if they have any. No child then gets a higher score or probability
        than its parent, and no tag comes without its ancestors.
    n_kept : int, default=None
        If the dataset had many labels, how many of each row's best labels can be tags and have
        probabilities. `predict` and `predict_proba` then give sparse matrices.
    mistakes : dict, default=None
        For `inspect`: the numbers and the wrong labels of its worst held-out rows, and the counts
        of its commonest confusions. Only `train` gives a model these.

    Attributes
    ----------
    feature_names : tuple of str
        The columns' names after one-hot encoding, such as `size` and `colour=red`.
    display_names : tuple of str
        The labels' names in words, from `label_texts`. They are `label_names` if it is empty.
    method, dataset : str
        The names of the method and of the dataset that it was trained on.
    encoder : Encoder or None
        The `name`, the `sha256` and any `commit` of the frozen encoder that it needs beside its
        file. It is None if there is none, as for a model that is only fine-tuned.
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
    >>> model.predict_tags({"colour": "red", "size": 9})
    [['big', 'red']]
    """

    schema: Schema
    label_names: tuple[str, ...]
    preprocessing: Preprocessing
    estimator: MultiLabelClassifier
    rule: Rule
    provenance: Mapping[str, Any]
    calibration: Calibration | None = None
    runs: tuple[Mapping[str, Any], ...] = ()
    learnt_rows: LearntRows | None = None
    label_texts: tuple[str, ...] = ()
    hierarchy: Hierarchy | None = None
    n_kept: int | None = None
    mistakes: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        width = len(self.schema.names) + len(self.schema.texts)
        scores = self.scores
        names = _SHOWN_METRICS if self.n_kept is None else _SHOWN_AT_K
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in names if name in scores)
        return (
            f"<Model {self.method!r} of {self.dataset!r}: {width} features, "
            f"{len(self.label_names)} labels{'; ' if shown else ''}{shown}>"
        )

    @property
    def scores(self) -> dict[str, float]:
        """The model's own scores, by metric."""
        by_metric: dict[str, list[float]] = {}
        for metrics in pooled_metrics(self.runs):
            for name, value in own_scores(metrics).items():
                by_metric.setdefault(name, []).append(value)
        return {name: fmean(values) for name, values in by_metric.items()}

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names after one-hot encoding."""
        return self.schema.feature_names

    @cached_property
    def display_names(self) -> tuple[str, ...]:
        """Each label's name in words: the first line of its text, or else as in `label_names`.

        Where two labels would read the same, each has its entry of `label_names` added.
        """
        return display_names(self.label_names, self.label_texts)

    @property
    def encoder(self) -> Encoder | None:
        """The frozen encoder that the model needs, if any."""
        step = self.preprocessing.vectors
        return None if step is None else step.encoder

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
        X : dict, list of dict, DataFrame, array-like or sparse matrix
            A dict is one row. Its keys, or a DataFrame's columns, are those of the training table
            or `feature_names`. They are matched by name, and others are ignored. A matrix has a
            column for each of `feature_names`, in that order. A missing value is None or NaN. A
            model whose one feature is text also takes a list of strings. A vector may be one
            column, or its places' columns.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The scores, in the order of `label_names`. Higher means more likely.

        Raises
        ------
        InputError
            If a column or a key is absent, or a value is of the wrong type.

        Warns
        -----
        UserWarning
            If a category has a value that the model never saw, which counts as no category; and
            if the model learnt from some of the rows.
        """
        return self._scores(self._preprocessed(X), top_k=None)

    def top_k(self, X: Any, k: int) -> sparse.csr_matrix:
        """Give each row its k best scores, in little memory however many labels there are.

        Parameters
        ----------
        X : dict, list of dict, DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.
        k : int
            The most scores that a row gets.

        Returns
        -------
        CSR matrix of shape (n_samples, n_labels)
            The scores of `decision_function`, for those labels alone. A stored score may be zero or
            negative, and an absent label ranks below all the stored ones.
        """
        COUNT.check("k", k)
        # A method may search more widely for more labels, so it is asked as its run asked it.
        scores = self._scores(self._preprocessed(X), max(int(k), self.n_kept or 0))
        return judged_scores(scores, self.hierarchy, int(k))

    def predict_proba(self, X: Any) -> Matrix:
        """Give every label of every row a probability, calibrated on out-of-fold scores.

        Parameters
        ----------
        X : dict, list of dict, DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_labels)
            The probabilities, in the order of `label_names`. `predict` follows the model's rule,
            which seldom cuts them at 0.5. With many labels it is sparse, and has `n_kept` a row.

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
        scores = self._scores(self._preprocessed(X), self.n_kept)
        return probabilities_of(scores, self.calibration, self.hierarchy)

    def predict(self, X: Any) -> Matrix:
        """Tag the rows, by the model's one rule. By default that is the one chosen for micro-F1.

        Parameters
        ----------
        X : dict, list of dict, DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_labels)
            1 where a row has a label and 0 elsewhere, in the order of `label_names`. With many
            labels it is sparse.
        """
        return self._tags(self._preprocessed(X)).astype(int)

    def predict_tags(self, X: Any, *, names: bool = False) -> list[list[str]]:
        """Tag the rows as `predict` does, and list each row's tags.

        Parameters
        ----------
        X : dict, list of dict, DataFrame, array-like or sparse matrix
            The rows, as `decision_function` takes them.
        names : bool, default=False
            Give the labels' `display_names`, from their vocabulary, in place of `label_names`.

        Returns
        -------
        list of list of str
            Each row's tags, in the order of `label_names`. One dict gives a list of one list.
        """
        if _is_empty_list(X):
            return []
        tags = nonzero_cells(self._tags(self._preprocessed(X)))
        words = self.display_names if names else self.label_names
        tagged = [words[label] for label in tags.indices.tolist()]
        return [tagged[start:end] for start, end in pairwise(tags.indptr.tolist())]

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
        write_tree(path, model_tree(self))

    def _scores(self, features: Matrix, top_k: int | None) -> Matrix:
        return judged_scores(kept_scores(self.estimator, features, top_k), self.hierarchy, top_k)

    def _tags(self, features: Matrix) -> Matrix:
        return self._tags_by(kept_scores(self.estimator, features, self.n_kept), features)

    def _tags_by(self, own_scores: Matrix, features: Matrix) -> Matrix:
        """Tag rows, given the scores as the estimator gave them."""
        if self.rule.kind == "native":
            tags = own_tags(self.estimator, features, own_scores)
        else:
            tags = self.rule.cut(judged_scores(own_scores, self.hierarchy, self.n_kept))
        return with_ancestors(tags, self.hierarchy)

    def _preprocessed(self, X: Any) -> Matrix:
        table = self._table_of(X)
        # A FeatureTable comes from mlbench itself, which counts such rows over all its batches.
        if self.learnt_rows is not None and not isinstance(X, FeatureTable):
            n_learnt = self.learnt_rows.count_in(table)
            notice = self.learnt_rows.notice(n_learnt, len(table))
            if notice:
                warnings.warn(notice, stacklevel=3)
        return self.preprocessing.transform(table)

    def _table_of(self, X: Any) -> FeatureTable:
        """Bring rows in any form to the model's columns, or to their one-hot encoding."""
        if _is_empty_list(X):
            raise InputError("The list has no rows. Give one or more.")
        schema = self.schema
        X, notes = _matched(X, schema)
        for note in notes:
            warnings.warn(note, stacklevel=4)
        if isinstance(X, FeatureTable) and X.schema == schema:
            return X
        matrix = X.matrix if isinstance(X, FeatureTable) else _checked_matrix(X)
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


def _is_empty_list(X: Any) -> bool:
    return isinstance(X, list | tuple) and not X


def _matched(X: Any, schema: Schema) -> tuple[Any, list[Note]]:
    """Make a `FeatureTable` of any rows but a matrix. Also say what had to be assumed."""
    if are_dicts(X):
        return match_dicts(X, schema)
    if schema.texts and not isinstance(X, pd.DataFrame | FeatureTable):
        X = _table_of_texts(X, schema)
    if isinstance(X, pd.Series) and len(schema.vectors) == 1:
        X = X.to_frame(*schema.vectors)
    has_other_columns = isinstance(X, FeatureTable) and X.schema != schema
    if not (isinstance(X, pd.DataFrame) or has_other_columns):
        return X, []
    from mlbench.data.readers.matching import match_frame, without_other_columns  # slow to import

    return (without_other_columns(X, schema), []) if has_other_columns else match_frame(X, schema)


def _checked_matrix(X: Any) -> Matrix:
    is_plain = type(X) in (np.ndarray, sparse.csr_matrix) and X.dtype.kind in "biuf"
    if is_plain and X.ndim == 2 and 0 not in X.shape and not has_infinite(X):
        return X
    from mlbench.data.readers.in_memory import as_numbers  # slow to import

    return as_numbers(X, "X")


def _table_of_texts(rows: Any, schema: Schema) -> FeatureTable | pd.DataFrame:
    """Take a list of strings for a model whose only column is text."""
    needed = [*schema.texts, *schema.as_written(schema.names)]
    if len(needed) > 1:
        raise InputError(
            f"The model reads text. Give a DataFrame with {first_few(needed)}, or dicts."
        )
    cells = np.array(rows, dtype=object)
    if cells.ndim != 1:
        raise InputError(
            f"The model reads text. Give a list of strings, or a DataFrame with {needed[0]}, or "
            "dicts."
        )
    if len(cells) and all(isinstance(cell, str) for cell in cells):  # a frame would cost more
        return FeatureTable(schema, np.empty((len(cells), 0)), cells[:, None])
    return pd.DataFrame({needed[0]: cells})


def rows_in_a_batch(model: Model) -> int:
    """Return how many rows the model can score at once in little memory."""
    width = model.n_kept or len(model.label_names)
    if model.preprocessing.dense:
        width += len(model.feature_names)
    width += _TERMS_OF_A_TEXT * len(model.schema.texts)
    return max(_BATCH_ENTRIES // width, 1)


def own_scores(metrics: Mapping[str, float | None]) -> dict[str, float]:
    """Keep those of a record's metrics that its model delivers, by their plain names."""
    scores = {}
    for name in metrics:
        if ":" in name or name == TRAIN_HAMMING_LOSS:
            continue
        value = metrics.get(under_models_rule(name))
        if value is not None:
            scores[name] = value
    return scores


def model_of(
    trained: "Trained",
    data: "Dataset",
    provenance: Mapping[str, Any],
    runs: Sequence[Mapping[str, Any]] = (),
) -> Model:
    """Return the model that a run trained. `provenance` is JSON, with `method` and `dataset`.

    Its weights are rounded to single precision, unless that changes a tag of the dataset's rows.
    """
    exact = exact_model(trained, data, provenance, runs, LearntRows.of(trained.training.features))
    try:
        return _rounded_if_harmless(exact, trained.preprocessing, data.tables)
    except Exception:  # a method of the user's may be unable to give or to take its state
        return exact


def exact_model(
    trained: "Trained",
    data: "Dataset",
    provenance: Mapping[str, Any],
    runs: Sequence[Mapping[str, Any]],
    learnt_rows: LearntRows,
) -> Model:
    """Return the model that a run trained, with the very estimator that it fitted."""
    return Model(
        schema=trained.training.features.schema,
        label_names=data.label_names,
        preprocessing=trained.preprocessing.for_new_rows(),
        estimator=trained.model,
        rule=trained.rules[MODEL],
        provenance=provenance,
        calibration=trained.calibration,
        runs=tuple(runs),
        learnt_rows=learnt_rows,
        label_texts=data.labels[0].texts,
        hierarchy=data.labels[0].hierarchy,
        n_kept=trained.top_k,
    )


def _rounded_if_harmless(
    exact: Model, preprocessing: Preprocessing, tables: Sequence[FeatureTable]
) -> Model:
    """Try rounded weights on a sample of the tables' rows. No label is looked at.

    `preprocessing` is the run's own, which finds any encoder's vectors in the cache.
    """
    estimator = rounded(exact.estimator)
    if estimator is exact.estimator:
        return exact
    count = _CHECKED_TEXTS if preprocessing.mix is None else _CHECKED_ROWS
    count = min(count, rows_in_a_batch(exact))
    sample = stacked([table.take(sample_rows(len(table), count, seed=0)) for table in tables])
    features = preprocessing.transform(exact._table_of(sample))
    before = kept_scores(exact.estimator, features, exact.n_kept)
    after = kept_scores(estimator, features, exact.n_kept)

    # Training rows often lie far from every threshold, so equal tags alone would prove little.
    tolerance = _MOST_ROUNDING_ERROR * stored_values(before).std()
    errors = abs(after - before)
    if errors.sum() > tolerance * stored_values(before).size:
        return exact
    rule = exact.rule
    if np.ndim(rule.threshold):
        # A label's own threshold can equal a training row's score, which must stay below it.
        rule = replace(rule, threshold=rule.threshold + min(10 * errors.max(), tolerance))
    model = replace(exact, estimator=estimator, rule=rule)
    changed = model._tags_by(after, features) != exact._tags_by(before, features)
    return exact if changed.sum() else model


def load_model(
    path: str | os.PathLike[str],
    *,
    trusted: Iterable[type | str] | type | str = (),
    encoder: str | os.PathLike[str] | None = None,
) -> Model:
    """Read a saved model. Nothing in the file is run or unpickled.

    Parameters
    ----------
    path : str or path
        A .model file, the record that it lies beside, or a folder that holds just one.
    trusted : iterable of classes or "module:Class" texts, default=()
        The estimator classes of your own that the model may use. A file alone can never cause an
        import.
    encoder : str or path, default=None
        The folder in which the model's frozen encoder now lies. It must have the same hash as in
        training. By default the encoder is looked for where it was then, and may be downloaded.

    Returns
    -------
    Model
        The model, ready to predict.

    Raises
    ------
    InputError
        If there is no such model, it is damaged, or it needs a class that is not trusted, or a
        later mlbench. Also if it needs an encoder that cannot be had.

    Examples
    --------
    >>> import mlbench
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"size": [1, 1, 9, 9] * 10, "colour": ["red", "blue"] * 20})
    >>> labels = pd.DataFrame({"big": frame["size"] > 5, "red": frame["colour"] == "red"})
    >>> data = mlbench.Dataset.from_arrays(frame, labels, frame, labels)
    >>> _ = mlbench.run("ml-none", data, out="runs", save_models=True)
    >>> model = mlbench.load_model("runs")
    >>> model.save("tagger.model")
    >>> mlbench.load_model("tagger.model").label_names
    ('big', 'red')
    """
    source = find_model(path)
    tree = read_tree(source)
    # What this refuses, such as a class that is not trusted, is no damage.
    with as_damage(source, unless=InputError):
        estimator = restore_estimator(tree["estimator"], trusted)
        preprocessing = Preprocessing.restore(tree["preprocessing"])
    if encoder is not None:
        _redirect_encoder(preprocessing, encoder)
    with as_damage(source, unless=PretrainedError):
        model = _from_tree(tree, preprocessing, estimator)
        if model.encoder is not None:
            model.encoder.folder(f"Give the folder of the right one with {option('encoder')}.")
        _try_out(model)
    return model


def _redirect_encoder(preprocessing: Preprocessing, folder: object) -> None:
    """Have the step look in this folder for the weights whose hash it holds."""
    if not isinstance(folder, str | os.PathLike) or folder == "":
        raise InputError(f"{option('encoder')} takes the path of a folder, and not {folder!r}.")
    if preprocessing.vectors is None:
        raise InputError(f"This model needs no encoder beside it. Leave out {option('encoder')}.")
    preprocessing.vectors.set_params(name=os.fspath(folder), commit=None)


def pack_model(model: Model) -> bytes:
    """Return the content of a model's file."""
    return pack_tree(model_tree(model))


def model_tree(model: Model) -> dict[str, Any]:
    """Return all that a model's file holds, as plain values and arrays."""
    return {
        "provenance": dict(model.provenance),
        "columns": model.schema.to_json(),
        "label_names": model.label_names,
        "preprocessing": model.preprocessing.export(),
        "estimator": export_estimator(model.estimator),
        **model.rule.to_json(),
        "calibration": model.calibration and vars(model.calibration),
        "runs": model.runs,
        "learnt_rows": model.learnt_rows and vars(model.learnt_rows),
        "label_texts": model.label_texts,
        "parents": model.hierarchy and model.hierarchy.parents,
        "top_k": model.n_kept,
        "mistakes": model.mistakes,
    }


def _from_tree(
    tree: Mapping[str, Any], preprocessing: Preprocessing, estimator: MultiLabelClassifier
) -> Model:
    calibration = Calibration(**tree["calibration"]) if tree["calibration"] else None
    rule_calibration = calibration if tree["rule"] == "probability" else None
    learnt_rows = LearntRows.restore(tree["learnt_rows"]) if tree["learnt_rows"] else None
    return Model(
        schema=Schema.from_json(tree["columns"]),
        label_names=tuple(map(str, tree["label_names"])),
        preprocessing=preprocessing,
        estimator=estimator,
        rule=Rule(tree["rule"], np.array(tree["threshold"]), rule_calibration),
        provenance=dict(tree["provenance"]),
        calibration=calibration,
        runs=tuple(tree["runs"]),
        learnt_rows=learnt_rows,
        label_texts=tuple(map(str, tree["label_texts"])),
        hierarchy=None if tree["parents"] is None else Hierarchy(nonzero_cells(tree["parents"])),
        n_kept=tree["top_k"],
        mistakes=None if tree["mistakes"] is None else dict(tree["mistakes"]),
    )


def _try_out(model: Model) -> None:
    """Use every part of a loaded model, so that any damage shows now and not at its first rows."""
    blank_texts = text_cells([[""] for _ in model.schema.texts])
    row = FeatureTable(model.schema, sparse.csr_matrix((1, len(model.schema.names))), blank_texts)
    if model.predict(row).shape[1] != len(model.label_names):
        raise ValueError("its labels do not match its weights")
    if model.label_texts and len(model.label_texts) != len(model.label_names):
        raise ValueError("its labels do not match their texts")
    if model.hierarchy is not None and len(model.hierarchy.depths) != len(model.label_names):
        raise ValueError("its labels do not match their parents")
    if model.calibration and not np.isfinite(stored_values(model.predict_proba(row))).all():
        raise ValueError("its calibration is not finite")
    repr(model)  # it reads the scores, and the names of the method and the dataset

"""A fitted model with its columns, preprocessing and decision rule, stored as arrays and JSON."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.columns import first_few
from mlbench.datasets.formats.in_memory import as_numbers
from mlbench.datasets.matching import match_frame
from mlbench.datasets.schema import FeatureTable, Schema, text_cells
from mlbench.errors import InputError, require_readable
from mlbench.io.files import expand_home, write_file
from mlbench.io.npz import read_arrays, write_npz
from mlbench.io.sources import Source
from mlbench.io.trees import flatten_tree, rebuild_tree
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.metrics.registry import PRIMARY_METRIC
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.training.model_version_1 import migrate
from mlbench.training.protocol import Trained
from mlbench.training.search import output_of, scores_of
from mlbench.training.thresholds import Rule
from mlbench.wording import option

FORMAT_VERSION = 2
# Rows × (labels + dense features) in one batch.
_BATCH_ENTRIES = 2**22
_TERMS_OF_A_TEXT = 500


def model_path(record_file: Path) -> Path:
    """Return the path of the model that goes with a run's record."""
    return record_file.with_suffix(".model")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted method that preprocesses new rows as its run did, and tags them.

    Get one from `load_model`.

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

    Attributes
    ----------
    feature_names : tuple of str
        The columns' names after one-hot encoding, such as `size` and `colour=red`.
    method, dataset : str
        The names of the method and of the dataset that it was trained on.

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

    def __repr__(self) -> str:
        width = len(self.schema.names) + len(self.schema.texts)
        return (
            f"<Model {self.method!r} of {self.dataset!r}: {width} features, "
            f"{len(self.label_names)} labels>"
        )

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
            If a category has a value that the model never saw, which counts as no category.
        """
        return scores_of(self.estimator, self._preprocessed(X))

    def predict(self, X: Any) -> Array:
        """Tag the rows, by the rule that the run chose for micro-F1.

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
            The file, whose name usually ends in .model. One that exists is replaced.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        file = _checked_path(path)
        if file.suffix == ".json":
            raise InputError(f"{file}: .json is for a run's record. End the name in .model.")
        try:
            write_file(file, _packed(self))
        except OSError as error:
            raise InputError(
                f"{file}: cannot write it ({error.strerror}). Choose another path."
            ) from None

    def _preprocessed(self, X: Any) -> Matrix:
        schema = self.schema
        if schema.texts and not isinstance(X, pd.DataFrame | FeatureTable):
            X = _frame_of_texts(X, schema)
        if isinstance(X, pd.DataFrame):
            X, notes = match_frame(X, schema)
            for note in notes:
                warnings.warn(note, stacklevel=3)
        if isinstance(X, FeatureTable) and X.schema == schema:
            return self.preprocessing.transform(X)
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
        return self.preprocessing.transform(FeatureTable(encoded, matrix, texts))


def _frame_of_texts(rows: Any, schema: Schema) -> pd.DataFrame:
    needed = [*schema.texts, *schema.names]
    if len(needed) > 1 or np.ndim(cells := np.array(rows, dtype=object)) != 1:
        forms = "a DataFrame" if len(needed) > 1 else "a list of strings, or a DataFrame"
        raise InputError(f"The model reads text. Give {forms} with {first_few(needed)}.")
    return pd.DataFrame({needed[0]: cells})


def rows_in_a_batch(model: Model) -> int:
    """Return how many rows the model can score at once in little memory."""
    width = len(model.label_names)
    if model.preprocessing.dense:
        width += len(model.feature_names)
    width += _TERMS_OF_A_TEXT * len(model.schema.texts)
    return max(_BATCH_ENTRIES // width, 1)


def model_of(trained: Trained, data: Dataset, provenance: Mapping[str, Any]) -> Model:
    """Return the model that a run trained. `provenance` is JSON, with `method` and `dataset`."""
    rule = trained.rules[PRIMARY_METRIC]
    return Model(
        data.schema, data.label_names, trained.preprocessing, trained.model, rule, provenance
    )


def pack_model(trained: Trained, data: Dataset, provenance: Mapping[str, Any]) -> bytes:
    """Return the content of the file of the model that `model_of` gives."""
    return _packed(model_of(trained, data, provenance))


def load_model(
    path: str | os.PathLike[str], *, trusted: Iterable[type | str] | type | str = ()
) -> Model:
    """Read a saved model. Nothing in the file is run or unpickled.

    Parameters
    ----------
    path : str or path
        A .model file, the record that it lies beside, or a folder that holds just one.
    trusted : iterable of classes or "module:Class" texts, default=()
        The estimator classes of your own that the model may use. A file alone can never cause an
        import.

    Returns
    -------
    Model
        The model, ready to predict.

    Raises
    ------
    InputError
        If there is no such model, it is damaged, or it needs a class that is not trusted, or a
        later mlbench.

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
    source = Source.of_file(_model_file(_checked_path(path)))
    with _as_damage(source):
        arrays = read_arrays(source)
        version = int(arrays["format_version"])
    require_readable(source.label, version, FORMAT_VERSION)
    with _as_damage(source):
        tree = migrate(source, arrays) if version == 1 else rebuild_tree(source, arrays)
    # What this refuses, such as a class that is not trusted, is no damage.
    with _as_damage(source, unless=InputError):
        estimator = restore_estimator(tree["estimator"], trusted)
        preprocessing = Preprocessing.restore(tree["preprocessing"])
    with _as_damage(source):
        model = Model(
            Schema.from_json(tree["columns"]),
            tuple(map(str, tree["label_names"])),
            preprocessing,
            estimator,
            Rule(tree["rule"], np.array(tree["threshold"])),
            {key: tree["provenance"][key] for key in ("method", "dataset", *tree["provenance"])},
        )
        blank = text_cells([[""] for _ in model.schema.texts])
        zeros = FeatureTable(model.schema, sparse.csr_matrix((1, len(model.schema.names))), blank)
        if model.predict(zeros).shape[1] != len(model.label_names):
            raise ValueError("its labels do not match its weights")
    return model


def _packed(model: Model) -> bytes:
    tree = {
        "provenance": dict(model.provenance),
        "columns": model.schema.to_json(),
        "label_names": model.label_names,
        "preprocessing": model.preprocessing.export(),
        "estimator": export_estimator(model.estimator),
        **model.rule.to_json(),
    }
    stream = io.BytesIO()
    write_npz(stream, {"format_version": FORMAT_VERSION, **flatten_tree(tree)}, compressed=True)
    return stream.getvalue()


def _checked_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InputError(f'A model\'s path is some text, such as "tagger.model", and not {path!r}.')
    return expand_home(os.fspath(path))


def _model_file(path: Path) -> Path:
    file = model_path(path) if path.suffix == ".json" else path
    if file.is_dir():
        if len(found := sorted(file.rglob("*.model"))) != 1:
            raise InputError(f"{file}: it holds {len(found)} models. Name one .model file.")
        file = found[0]
    if not file.is_file():
        raise InputError(f"{file}: there is no such model. {_how_to_make_one()}")
    return file


def _how_to_make_one() -> str:
    return f"A run with {option('save-models', True)} makes one."


@contextmanager
def _as_damage(source: Source, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Give one message for whatever a file's content makes go wrong within the block."""
    try:
        yield
    except unless as error:
        raise InputError(f"{source}: {error}") from None
    except (OSError, MemoryError):
        raise
    except Exception as error:  # wrong values can fail in any way, in any library
        raise InputError(
            f"{source}: it is not a model, or it is damaged. {_how_to_make_one()}"
        ) from error

"""A fitted model with its preprocessing, threshold and names, stored as arrays and JSON."""

import io
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.datasets.dataset import Dataset
from mlbench.errors import InputError, require_readable
from mlbench.io.npz import read_arrays, take_csr, write_npz
from mlbench.io.sources import Source
from mlbench.methods.persistence import export_estimator, restore_estimator, restore_version_1
from mlbench.metrics.registry import PRIMARY_METRIC
from mlbench.preprocessing.scaling import Scaler, Scaling
from mlbench.training.protocol import Trained
from mlbench.training.search import output_of, scores_of
from mlbench.training.thresholds import Rule

FORMAT_VERSION = 1
# Rows × (labels + dense features) in one batch.
_BATCH_ENTRIES = 2**22


def model_path(record_file: Path) -> Path:
    return record_file.with_suffix(".model")


class Model:
    """A model that `mlbench run --save-models` stored. It scales its input as the run did.

    X has a column for each of `feature_names`, in that order, and may hold NaN. The output has
    one for each of `label_names`.
    """

    def __init__(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        def part(prefix: str) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        self.method, self.dataset = str(header["method"]), str(header["dataset"])
        self.feature_names = tuple(map(str, header["feature_names"]))
        self.label_names = tuple(map(str, header["label_names"]))
        self._scaler = Scaler(Scaling(**header["scaling"]), **part("scaling."))
        if "tree" in header:
            self._estimator = restore_estimator(
                json.loads(header["tree"], object_hook=lambda node: _array_or(node, arrays))
            )
        else:
            shape = len(self.feature_names), len(self.label_names)
            self._estimator = restore_version_1(
                header["estimator"], header["parameters"], part("model."), *shape
            )
        self._rule = Rule(header["rule"], np.array(header["threshold"]))

    def decision_function(self, X: Matrix) -> Array:
        """Return the scores, rows × labels."""
        return scores_of(self._estimator, self._scaled(X))

    def predict(self, X: Matrix) -> Array:
        """Return 0 or 1 for each row and label, by the rule that the run chose for micro-F1."""
        unknown = np.empty((0, 0))
        return self._rule.predict(output_of(self._estimator, self._scaled(X), unknown)).astype(int)

    def _scaled(self, X: Matrix) -> Matrix:
        if np.ndim(X) != 2 or np.shape(X)[1] != len(self.feature_names):
            raise InputError(
                f"X must have {len(self.feature_names)} columns, but its shape is {np.shape(X)}."
            )
        return self._scaler.transform(X)


def _array_or(node: dict[str, Any], arrays: dict[str, Any]) -> Any:
    return arrays[node["@array"]] if "@array" in node else node


def rows_in_a_batch(model: Model) -> int:
    width = len(model.label_names) + len(model.feature_names) * model._scaler.scaling.dense
    return max(_BATCH_ENTRIES // width, 1)


def pack_model(trained: Trained, data: Dataset, provenance: dict[str, Any]) -> bytes:
    """Return a model file's content. `provenance` is JSON, with `method` and `dataset`."""
    tree = export_estimator(trained.model)
    weights: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = f"model.{len(weights)}"
        weights[name] = array
        return {"@array": name}

    header = {
        **provenance,
        "estimator": tree["kind"],
        "tree": json.dumps(tree, default=set_aside),
        "parameters": trained.model.get_params(),
        "scaling": asdict(trained.scaler.scaling),
        **trained.rules[PRIMARY_METRIC].to_json(),
        "feature_names": data.feature_names,
        "label_names": data.label_names,
    }
    statistics = {
        name: value for name, value in vars(trained.scaler).items() if isinstance(value, np.ndarray)
    }
    arrays = {
        "format_version": FORMAT_VERSION,
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        **{f"scaling.{name}": values for name, values in statistics.items()},
        **weights,
    }
    stream = io.BytesIO()
    write_npz(stream, arrays, compressed=True)
    return stream.getvalue()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a `.model` file, or the one beside a run's record. Nothing in it is run or unpickled."""
    file = model_path(Path(path)) if Path(path).suffix == ".json" else Path(path)
    if file.is_dir():
        if len(found := sorted(file.rglob("*.model"))) != 1:
            raise InputError(f"{file}: it holds {len(found)} models. Name one .model file.")
        file = found[0]
    if not file.is_file():
        raise InputError(f"{file}: there is no such model. `mlbench run --save-models` makes one.")
    source = Source.of_file(file)
    arrays = read_arrays(source)
    try:
        require_readable(source.label, int(arrays["format_version"]), FORMAT_VERSION)
        for name in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
            arrays[name] = take_csr(source, name, arrays)
        model = Model(json.loads(arrays["header"].tobytes()), arrays)
        if model.predict(sparse.csr_matrix((1, len(model.feature_names)))).shape[1] != len(
            model.label_names
        ):
            raise ValueError("its labels do not match its weights")
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        if isinstance(error, InputError) and source.label in str(error):
            raise
        raise InputError(
            f"{file}: it is not a model, or it is damaged ({type(error).__name__}: {error}). "
            "`mlbench run --save-models` makes one."
        ) from None
    return model

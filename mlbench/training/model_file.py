"""A model's file: arrays and JSON in a zip."""

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.files import kinds
from mlbench._utils.files.npz import read_arrays, write_npz
from mlbench._utils.files.sources import Source
from mlbench._utils.files.trees import flatten_tree, rebuild_tree
from mlbench._utils.files.writing import expand_home, write_file
from mlbench._utils.wording import dialect, option
from mlbench.data.schema import FeatureTable, Schema, text_cells
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.solvers.calibration import Calibration
from mlbench.training.learnt_rows import LearntRows
from mlbench.training.model import Model
from mlbench.training.model_version_1 import migrate
from mlbench.training.thresholds import Rule

FORMAT_VERSION = 2


def model_path(record_file: Path) -> Path:
    """Return the path of the model that goes with a run's record."""
    return record_file.with_suffix(".model")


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
    arrays, version = _read(source)
    with _as_damage(source):
        tree = migrate(source, arrays) if version == 1 else rebuild_tree(source, arrays)
    # What this refuses, such as a class that is not trusted, is no damage.
    with _as_damage(source, unless=InputError):
        estimator = restore_estimator(tree["estimator"], trusted)
        preprocessing = Preprocessing.restore(tree["preprocessing"])
    with _as_damage(source):
        calibration = Calibration(**tree["calibration"]) if tree.get("calibration") else None
        by_probability = calibration if tree["rule"] == "probability" else None
        model = Model(
            Schema.from_json(tree["columns"]),
            tuple(map(str, tree["label_names"])),
            preprocessing,
            estimator,
            Rule(tree["rule"], np.array(tree["threshold"]), by_probability),
            {key: tree["provenance"][key] for key in ("method", "dataset", *tree["provenance"])},
            calibration,
            tuple(tree.get("runs", ())),
            _learnt_rows(tree["learnt_rows"]) if tree.get("learnt_rows") else None,
        )
        blank = text_cells([[""] for _ in model.schema.texts])
        zeros = FeatureTable(model.schema, sparse.csr_matrix((1, len(model.schema.names))), blank)
        if model.predict(zeros).shape[1] != len(model.label_names):
            raise ValueError("its labels do not match its weights")
        if calibration is not None and not np.isfinite(model.predict_proba(zeros)).all():
            raise ValueError("its calibration is not finite")
        repr(model)  # it reads the scores
    return model


def _learnt_rows(stored: dict[str, Any]) -> LearntRows:
    return LearntRows(np.unique(np.asarray(stored["keys"], np.uint64)), float(stored["chance"]))


def stored_list(path: Path, key: str) -> list[Any]:
    """Return a model file's `runs` or `label_names`, and read nothing of the model itself."""
    source = Source.of_file(path)
    arrays, _ = _read(source, {"format_version", "header"}.__contains__)
    with _as_damage(source):
        return list(json.loads(arrays["header"].tobytes()).get(key, ()))


def _read(source: Source, wanted: Callable[[str], bool] = bool) -> tuple[dict[str, Array], int]:
    """Return a model file's wanted arrays, and its version, unless that is a later one."""
    with _as_damage(source):
        arrays = read_arrays(source, wanted)
        version = int(arrays["format_version"])
    require_readable(source.label, version, FORMAT_VERSION)
    return arrays, version


def save_model(model: Model, path: object) -> None:
    if (file := _checked_path(path)).suffix == ".json":
        raise InputError(f"{file}: .json is for a run's record. End the name in .model.")
    try:
        write_file(file, pack_model(model), kinds.MODEL)
    except OSError as error:
        raise InputError(
            f"{file}: cannot write it ({error.strerror}). Choose another path."
        ) from None


def pack_model(model: Model) -> bytes:
    """Return the content of a model's file."""
    tree = {
        "provenance": dict(model.provenance),
        "columns": model.schema.to_json(),
        "label_names": model.label_names,
        "preprocessing": model.preprocessing.export(),
        "estimator": export_estimator(model.estimator),
        **model.rule.to_json(),
        "calibration": model.calibration and vars(model.calibration),
        "runs": model.runs,
        "learnt_rows": model.learnt_rows and vars(model.learnt_rows),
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
    command = "mlbench.train" if dialect() == "python" else "`mlbench train`"
    return f"{command} makes one, as does a run with {option('save-models', True)}."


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

"""The data folder, and the parsed copies of datasets kept in it."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.datasets.dataset import Dataset
from mlbench.io.files import expand_home, file_sha256, source_sha256, write_atomically
from mlbench.io.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.io.npz import CSR_PARTS, write_npz

_MATRICES = ("X_train", "Y_train", "X_test", "Y_test")
# Taken now, so that an upgrade during a long run cannot file an old copy under the new code.
_CODE_HASH = source_sha256("datasets", "io", "arrays")


def data_folder() -> Path:
    chosen = os.environ.get("MLBENCH_DATA")
    return expand_home(chosen) if chosen else user_cache_path("mlbench", appauthor=False)


def read_cached(
    name: str, files: Sequence[Path], options: Any, read: Callable[[], Dataset]
) -> Dataset:
    """Call `read`, unless the same code has already read the same files with the same options."""
    for file in files:
        require_within(str(file), "its size", file.stat().st_size, MAX_ARCHIVE_BYTES)
    contents = [(file.name, file_sha256(file)) for file in files]
    key = json.dumps([contents, options, _CODE_HASH])
    path = data_folder() / ".parsed" / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"
    # The copy only saves time, so neither a damaged one nor a read-only folder is an error.
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        return _load(name, path)
    data = replace(read(), name=name)
    with suppress(OSError):
        _save(data, path)
    return data


def _save(data: Dataset, path: Path) -> None:
    header = [data.label_names, data.feature_names, data.n_attributes, data.scale, data.notes]
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for field in _MATRICES:
        matrix = getattr(data, field)
        if matrix is not None:
            arrays[field] = sparse.csr_matrix(matrix) if field.startswith("Y") else matrix
    with write_atomically(path) as stream:
        write_npz(stream, arrays)


def _load(name: str, path: Path) -> Dataset:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        arrays = dict(archive)
    label_names, feature_names, n_attributes, scale, notes = json.loads(arrays["header"].tobytes())
    X_train, Y_train, X_test, Y_test = (_matrix(arrays, field) for field in _MATRICES)
    return Dataset(
        name=name,
        X_train=X_train,
        Y_train=Y_train.toarray(),
        X_test=X_test,
        Y_test=None if Y_test is None else Y_test.toarray(),
        label_names=tuple(label_names),
        feature_names=tuple(feature_names),
        n_attributes=n_attributes,
        scale=scale,
        notes=tuple(notes),
    )


def _matrix(arrays: dict[str, Array], field: str) -> Matrix:
    if f"{field}_data" not in arrays:
        return arrays.get(field)
    *parts, shape = (arrays[f"{field}_{part}"] for part in CSR_PARTS)
    return sparse.csr_matrix(tuple(parts), tuple(shape))

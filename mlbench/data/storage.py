"""The data folder, and what is kept there besides downloads: parsed copies and image features."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.npz import CSR_PARTS, write_npz
from mlbench._utils.files.trees import json_array
from mlbench._utils.files.writing import (
    expand_home,
    file_sha256,
    json_sha256,
    source_sha256,
    write_atomically,
)
from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.data.dataset import Dataset
from mlbench.data.labels import Labels
from mlbench.data.readers.formats.named_arrays import FORMAT_VERSION
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes.note import Note

# Taken now, so that an upgrade during a long run cannot file an old copy under the new code.
_CODE_HASH = source_sha256("data", "notes", "_utils")
# What NumPy raises for an .npz file that is missing, cut short or otherwise damaged.
DAMAGED_NPZ = (OSError, ValueError, KeyError, EOFError, BadZipFile)

# A dataset's fields, by the way that a parsed copy holds them.
_PLAIN_FIELDS = ("scale", "published", "independent")
_NOTE_FIELDS = ("notes", "safeguards", "objections")
_TEXT_BY_ROW = ("texts", "ids")
_NUMBERS_BY_ROW = ("groups", "times")

_NAME_PART = r"\w[\w.-]{0,99}"


def data_folder() -> Path:
    """Return the folder of downloads and parsed copies: $MLBENCH_DATA, or the user's cache."""
    chosen = os.environ.get("MLBENCH_DATA")
    return expand_home(chosen) if chosen else user_cache_path("mlbench", appauthor=False)


def read_cached(
    name: str, files: Sequence[Path], options: Any, read: Callable[[], Dataset]
) -> Dataset:
    """Call `read`, unless the same code has already read the same files with the same options.

    `options` are any plain values on which the result depends. A stored copy is given `name`.
    """
    for file in files:
        require_within(str(file), "its size", file.stat().st_size, MAX_ARCHIVE_BYTES)
    hashes = [(file.name, file_sha256(file)) for file in files]
    path = data_folder() / ".parsed" / f"{json_sha256([hashes, options, _CODE_HASH])}.npz"

    # The copy only saves time, so neither a damaged one nor a read-only folder is an error.
    with suppress(*DAMAGED_NPZ):
        return _load_parsed(name, path)
    data = read()
    with suppress(OSError):
        _save_parsed(data, path)
    return data


def _save_parsed(data: Dataset, path: Path) -> None:
    header = {name: getattr(data, name) for name in _PLAIN_FIELDS}
    header["schema"] = data.schema.to_json()
    header["label_names"] = data.label_names
    header["n_halves"] = len(data.tables)
    # Without their sentences, which name options in the words of whoever loads the copy.
    for name in _NOTE_FIELDS:
        header[name] = [note.to_json() for note in getattr(data, name)]

    arrays: dict[str, Matrix] = {"header": json_array(header)}
    for half, (table, labels) in enumerate(zip(data.tables, data.labels, strict=True)):
        arrays[f"X{half}"] = table.values
        arrays[f"Y{half}"] = labels.present
        if labels.unknown is not None:
            arrays[f"unknown{half}"] = labels.unknown
        for name, cells in table.by_row.items():
            arrays[f"{name}{half}"] = json_array(cells.tolist()) if name in _TEXT_BY_ROW else cells
    with write_atomically(path) as stream:
        write_npz(stream, arrays)


def _load_parsed(name: str, path: Path) -> Dataset:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    fields = {key: header[key] for key in _PLAIN_FIELDS}
    for key in _NOTE_FIELDS:
        fields[key] = tuple(Note.from_json(stored) for stored in header[key])

    schema, label_names = Schema.from_json(header["schema"]), tuple(header["label_names"])
    tables, labels = [], []
    for half in range(header["n_halves"]):
        tables.append(_stored_table(arrays, schema, half))
        has_unknown = f"unknown{half}_shape" in arrays
        unknown = _stored_matrix(arrays, f"unknown{half}") if has_unknown else None
        labels.append(Labels(_stored_matrix(arrays, f"Y{half}"), unknown, label_names))
    return Dataset(name=name, tables=tuple(tables), labels=tuple(labels), **fields)


def _stored_table(arrays: dict[str, Array], schema: Schema, half: int) -> FeatureTable:
    by_row = {name: arrays.get(f"{name}{half}") for name in _NUMBERS_BY_ROW}
    for name in _TEXT_BY_ROW:
        if f"{name}{half}" in arrays:
            by_row[name] = np.array(json.loads(arrays[f"{name}{half}"].tobytes()), dtype=object)
    return FeatureTable(schema, _stored_matrix(arrays, f"X{half}"), **by_row)


def _stored_matrix(arrays: dict[str, Array], name: str) -> Matrix:
    if name in arrays:
        return arrays[name]
    data, indices, indptr, shape = (arrays[f"{name}_{part}"] for part in CSR_PARTS)
    return sparse.csr_matrix((data, indices, indptr), tuple(shape))


def stored_features() -> dict[str, Path]:
    """Return the file of each set of image features, by a name such as `corel5k:dinov2-small`."""
    paths = sorted((data_folder() / ".features").glob("*/*.npz"))
    return {f"{path.parent.name}:{path.stem}": path for path in paths}


def features_path(name: str) -> Path:
    """Return the file in which the image features of this name are stored."""
    if not re.fullmatch(f"{_NAME_PART}:{_NAME_PART}", name):
        raise InputError(
            f"'{name}' cannot name the result. Give --name DATASET:FEATURES, each of letters, "
            "digits, dots, dashes and underscores."
        )
    dataset, _, features = name.partition(":")
    return data_folder() / ".features" / dataset / f"{features}.npz"


def save_features(
    path: Path, halves: Sequence[tuple[Array, Array]], label_names: Sequence[str], origin: object
) -> None:
    """Write each half's X and Y as a plain .npz dataset. `origin` says how X was made."""
    arrays = {
        "format_version": np.array(FORMAT_VERSION),
        "origin": np.array(json.dumps(origin)),
        "label_names": np.array(label_names),
    }
    for half, (X, Y) in zip(("train", "test"), halves, strict=False):
        arrays[f"X_{half}"], arrays[f"Y_{half}"] = X, Y
    with write_atomically(path) as stream:
        write_npz(stream, arrays)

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

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import (
    expand_home,
    file_sha256,
    json_sha256,
    source_sha256,
    write_atomically,
)
from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.data.dataset import Dataset
from mlbench.data.files.npz import write_npz
from mlbench.data.files.sources import Source
from mlbench.data.files.trees import flatten_tree, json_array, rebuild_tree
from mlbench.data.hierarchy import Hierarchy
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
_TEXT_BY_ROW = {"texts", "ids"}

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
    # The names are many, and as JSON of their own they are no work for the tree.
    texts, hierarchy = data.labels[0].texts, data.labels[0].hierarchy
    names = {"schema": data.schema.to_json(), "labels": data.label_names, "label_texts": texts}
    tree: dict[str, Any] = {"names": json_array(names), "tables": [], "labels": []}
    tree["parents"] = None if hierarchy is None else hierarchy.parents
    for key in _PLAIN_FIELDS:
        tree[key] = getattr(data, key)
    # Without their sentences, which name options in the words of whoever loads the copy.
    for key in _NOTE_FIELDS:
        tree[key] = [note.to_json() for note in getattr(data, key)]

    for table, labels in zip(data.tables, data.labels, strict=True):
        arrays = {"values": table.values, **table.by_row}
        for key in _TEXT_BY_ROW & arrays.keys():
            arrays[key] = json_array(arrays[key].tolist())
        tree["tables"].append(arrays)
        tree["labels"].append([labels.present, labels.unknown])
    with write_atomically(path) as stream:
        write_npz(stream, flatten_tree(tree))


def _load_parsed(name: str, path: Path) -> Dataset:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        tree = rebuild_tree(Source.of_file(path), dict(archive))
    names = json.loads(tree["names"].tobytes())
    schema, label_names = Schema.from_json(names["schema"]), tuple(names["labels"])
    fields = {key: tree[key] for key in _PLAIN_FIELDS}
    for key in _NOTE_FIELDS:
        fields[key] = tuple(map(Note.from_json, tree[key]))

    tables = []
    for arrays in tree["tables"]:
        for key in _TEXT_BY_ROW & arrays.keys():
            arrays[key] = np.array(json.loads(arrays[key].tobytes()), dtype=object)
        tables.append(FeatureTable(schema, **arrays))
    texts = tuple(names["label_texts"])
    hierarchy = None if tree["parents"] is None else Hierarchy(tree["parents"])
    labels = [
        Labels(present, unknown, label_names, texts, hierarchy)
        for present, unknown in tree["labels"]
    ]
    return Dataset(name=name, tables=tuple(tables), labels=tuple(labels), **fields)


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

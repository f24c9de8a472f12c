"""The data folder, and the parsed copies of datasets kept in it."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.files.npz import CSR_PARTS, write_npz
from mlbench._utils.files.trees import json_array
from mlbench._utils.files.writing import expand_home, file_sha256, source_sha256, write_atomically
from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench._utils.wording import dialect
from mlbench.data.dataset import Dataset, changed
from mlbench.data.labels import Labels
from mlbench.data.schema import FeatureTable, Schema

# Taken now, so that an upgrade during a long run cannot file an old copy under the new code.
_CODE_HASH = source_sha256("data", "_utils")
_WRITTEN = ("texts", "ids")
_SENTENCES = ("notes", "safeguards", "objections")


def data_folder() -> Path:
    """Return the folder of downloads and parsed copies: $MLBENCH_DATA, or the user's cache."""
    chosen = os.environ.get("MLBENCH_DATA")
    return expand_home(chosen) if chosen else user_cache_path("mlbench", appauthor=False)


def read_cached(
    name: str, files: Sequence[Path], options: Any, read: Callable[[], Dataset]
) -> Dataset:
    """Call `read`, unless the same code has already read the same files with the same options."""
    for file in files:
        require_within(str(file), "its size", file.stat().st_size, MAX_ARCHIVE_BYTES)
    contents = [(file.name, file_sha256(file)) for file in files]
    key = hashlib.sha256(json.dumps([contents, options, _CODE_HASH]).encode()).hexdigest()
    # Notes can name options, so a copy that has any serves only callers of the same kind.
    plain, with_notes = (
        data_folder() / ".parsed" / f"{key}{end}.npz" for end in ("", f".{dialect()}")
    )
    # The copy only saves time, so neither a damaged one nor a read-only folder is an error.
    for path in (plain, with_notes):
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
            return _load(name, path)
    data = changed(read(), name=name)
    with suppress(OSError):
        _save(data, with_notes if data.notes or data.objections else plain)
    return data


def _save(data: Dataset, path: Path) -> None:
    header = [data.schema.to_json(), len(data.tables), data.label_names, data.scale]
    header.append({name: getattr(data, name) for name in _SENTENCES})
    header.append(data.published)
    arrays: dict[str, Any] = {"header": json_array(header)}
    for half, (table, Y) in enumerate(zip(data.tables, data.labels, strict=True)):
        arrays |= {f"X{half}": table.values, f"Y{half}": Y.present}
        arrays |= {f"unknown{half}": Y.unknown} if Y.n_unknown else {}
        for name, cells in table.by_row.items():
            arrays[f"{name}{half}"] = json_array(cells.tolist()) if name in _WRITTEN else cells
    with write_atomically(path) as stream:
        write_npz(stream, arrays)


def _load(name: str, path: Path) -> Dataset:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        arrays = dict(archive)
    columns, halves, label_names, scale, sentences, published = json.loads(
        arrays["header"].tobytes()
    )
    schema = Schema.from_json(columns)
    labels = []
    for half in range(halves):
        unknown = _matrix(arrays, f"unknown{half}") if f"unknown{half}_shape" in arrays else None
        labels.append(Labels(_matrix(arrays, f"Y{half}"), unknown, tuple(label_names)))
    return Dataset(
        tables=tuple(_table(schema, arrays, half) for half in range(halves)),
        labels=tuple(labels),
        name=name,
        scale=scale,
        published=published,
        notes=tuple(sentences["notes"]),
        safeguards=tuple(sentences["safeguards"]),
        objections=tuple(sentences["objections"]),
    )


def _table(schema: Schema, arrays: dict[str, Array], half: int) -> FeatureTable:
    by_row = {name: arrays.get(f"{name}{half}") for name in ("groups", "times")}
    for name in _WRITTEN:
        if (cells := arrays.get(f"{name}{half}")) is not None:
            by_row[name] = np.array(json.loads(cells.tobytes()), dtype=object)
    return FeatureTable(schema, _matrix(arrays, f"X{half}"), **by_row)


def _matrix(arrays: dict[str, Array], name: str) -> Matrix:
    if name in arrays:
        return arrays[name]
    *stored, shape = (arrays[f"{name}_{part}"] for part in CSR_PARTS)
    return sparse.csr_matrix(tuple(stored), tuple(shape))

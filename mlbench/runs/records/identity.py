"""What identifies a run: all that determines its result, its software and its test rows."""

import hashlib
import json
import platform
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version
from itertools import pairwise

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.files.writing import json_sha256, source_sha256
from mlbench._utils.version import __version__
from mlbench.data.dataset import Dataset
from mlbench.data.schema import FeatureTable
from mlbench.methods.spec import MethodSpec
from mlbench.preprocessing import scaling
from mlbench.preprocessing.steps import BY_TYPE
from mlbench.training import protocol
from mlbench.training.options import ProtocolOptions

LIBRARIES = ("numpy", "scipy", "scikit-learn")
# Taken now, so that it describes the code that is loaded, even if the files change later.
_SOURCE_HASH = source_sha256(
    "_utils/arrays", "solvers", "estimator", "methods", "metrics", "preprocessing", "training"
)

# 2⁶⁴ divided by the golden ratio. Baselines store these hashes, so it must never change.
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def run_id(
    data_key: str, method: MethodSpec, options: ProtocolOptions, fold: int | None, folds: int | None
) -> str:
    """Hash the data, the method, the options, the split, the revisions and the libraries.

    mlbench's own source is left out, so that an edit which moves no score keeps finished runs.
    So are options at their defaults, so that a new option keeps them too.
    """
    libraries = [library_versions()[name] for name in LIBRARIES]
    return json_sha256(
        {
            "data": data_key,
            "method": method.specification,
            "options": [options.protocol, options.seed, options.overrides()],
            "split": [fold, folds],
            **({} if options.top_k is None else {"top k": options.top_k}),
            "revisions": revisions(method) | scaling_revisions(),
            "own code": method.code_hashes(),
            "libraries": [*libraries, *map(installed_version, method.libraries())],
        }
    )


def revisions(method: MethodSpec) -> dict[str, int]:
    """Return the protocol's revision, and that of each built-in method that a run would use."""
    return {"protocol": protocol.REVISION, **method.revisions()}


def scaling_revisions(scale: str = BY_TYPE) -> dict[str, int]:
    """Return the further revision that a run depends on, once it has chosen this scaling."""
    return {"scaling": scaling.REVISION} if scale == BY_TYPE else {}


def our_code_hash() -> str:
    """Hash mlbench's numerical source with its libraries' versions, for a record's provenance."""
    return json_sha256([_SOURCE_HASH, *(library_versions()[name] for name in LIBRARIES)])


installed_version = cache(version)


def versions_for(method: MethodSpec) -> dict[str, str]:
    """Return the versions of all that a run of this method uses."""
    return library_versions() | {name: installed_version(name) for name in method.libraries()}


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {
        "mlbench": __version__,
        "python": platform.python_version(),
        **libraries,
        "blas": _blas(),
    }


def _blas() -> str:
    """Name the BLAS and its kernel for this processor, on which a fit's last digits depend."""
    names = []
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            names.append(f"{pool['internal_api']} {pool.get('architecture') or ''}".strip())
    return min(names, default="unknown")


def hash_labels(*blocks: Matrix) -> str:
    """Hash the rows of these matrices. The labels' order, and unused labels, do not enter it."""
    labels = sparse.vstack([sparse.csr_matrix(block) for block in blocks]).tocsc()
    rows = labels.indices.astype("<i8")
    spans = pairwise(np.unique(labels.indptr).tolist())  # of the labels that some row has
    digests = sorted(hashlib.sha256(rows[start:end].tobytes()).digest() for start, end in spans)
    return hashlib.sha256(b"".join([str(labels.shape[0]).encode(), *digests])).hexdigest()


def hash_test_labels(data: Dataset, folds: int | None) -> str:
    """Under cross-validation every row counts, so that neither the seed nor the fold matters."""
    halves = [labels.present for labels in data.labels]
    return hash_labels(*(halves if folds else halves[-1:]))


def hash_test_rows(data: Dataset) -> str:
    """Hash a fixed test set's features and labels, so that the training rows have no say in it.

    The training rows can add labels and sparse columns. So each cell enters by its column's name
    and its value, and zeros stay out. A category enters by its column's name alone, because a value
    that the training rows lack is read as no value. The order of rows and columns does not matter,
    except that rows of nothing but categories need their order to tell them apart.
    """
    table = data.tables[-1]
    sums = _sums_of_features(table)
    labels = data.labels[-1]
    sums += _sums_of_labels(labels.present, "label", data.label_names)
    if labels.unknown is not None:
        sums += _sums_of_labels(labels.unknown, "unknown", data.label_names)
    if table.schema.texts or len(table.schema.categories) < len(table.schema.names):
        sums = np.sort(sums)
    return hashlib.sha256(sums.astype("<u8").tobytes()).hexdigest()


def _sums_of_labels(marks: Matrix, kind: str, names: Sequence[str]) -> Array:
    """Hash each row's marked labels to 64 bits. Of many labels, few are marked in any row."""
    marked = np.unique(marks.indices)
    return _row_sums(marks[:, marked], _codes(kind, (names[label] for label in marked.tolist())))


def _sums_of_features(table: FeatureTable) -> Array:
    """Hash each row's features to 64 bits."""
    schema, columns = table.schema, sparse.csc_matrix(table.values, dtype=float)
    numeric = [column for column in range(len(schema.names)) if column not in schema.categories]
    numeric_names = [schema.names[column] for column in numeric]
    category_names = [schema.names[column] for column in schema.categories]

    sums = _row_sums(columns[:, numeric], _codes("number", numeric_names))
    sums += _codes("category", category_names).sum()
    if table.texts is not None:
        for name, texts in zip(schema.texts, table.texts.T, strict=True):
            sums += _codes(f"text {name}", texts)
    return sums


def _codes(kind: str, names: Iterable[str]) -> Array:
    """Hash each name to 64 bits."""
    spelt = (json.dumps([kind, name]).encode() for name in names)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in spelt), "<u8")


def _row_sums(matrix: Matrix, column_codes: Array) -> Array:
    """Hash each cell that is not zero with its column, and add up each row's hashes modulo 2⁶⁴."""
    cells = sparse.coo_matrix(matrix, dtype=float, copy=True)
    cells.eliminate_zeros()
    bits = np.where(np.isnan(cells.data), np.inf, cells.data).view(np.uint64)
    hashes = bits ^ column_codes[cells.col]
    # Without mixing the bits, values could change places within a row and keep its sum.
    for _ in range(3):
        hashes = (hashes ^ (hashes >> np.uint64(32))) * _ODD_MULTIPLIER
    sums = np.zeros(cells.shape[0], np.uint64)
    np.add.at(sums, cells.row, hashes)
    return sums

"""Turning an estimator's parameters and state into trees of plain values, and back.

A tree holds dictionaries with text keys, lists, JSON scalars, NumPy arrays and CSR matrices. Any
other value becomes a dictionary whose "type" says what it was.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.errors import InputError
from mlbench.estimator.base import MultiLabelClassifier

_SPARSE_CLASSES = {
    name: getattr(sparse, name)
    for layout in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
    for name in (f"{layout}_matrix", f"{layout}_array")
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "scalar": lambda array: array[0],
    "float": float,
    "texts": lambda texts: np.array(texts, dtype=object),
    "tuple": tuple,
    "dict": dict,
    **_SPARSE_CLASSES,
}


def encode(value: Any, place: str, export: Callable[[MultiLabelClassifier], Any]) -> Any:
    """Turn a value into a tree. `place` names it in a message, and `export` encodes estimators."""
    # Types are matched exactly, since a subclass would not come back as itself.
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return {"type": "scalar", "value": np.array([value])}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, bool | int | float | str | None) or type(value) is sparse.csr_matrix:
        return value
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if type(value) is np.ndarray and all(isinstance(item, str) for item in value.flat):
        return {"type": "texts", "value": value.tolist()}
    if type(value) in _SPARSE_CLASSES.values():
        return {"type": type(value).__name__, "value": sparse.csr_matrix(value)}
    if type(value) is list:
        return [encode(item, place, export) for item in value]
    if type(value) is tuple:
        return {"type": "tuple", "value": encode(list(value), place, export)}
    if type(value) is dict:
        # Its keys need not be text, so it is held as pairs.
        pairs = [[key, item] for key, item in value.items()]
        return {"type": "dict", "value": encode(pairs, place, export)}
    if isinstance(value, MultiLabelClassifier):
        return {"type": "estimator", "value": export(value)}
    raise InputError(
        f"{place} cannot be saved without pickle, since it holds a {type(value).__name__}. Keep "
        "only numbers, text, arrays, sparse matrices, subclasses of mlbench.MultiLabelClassifier, "
        "and lists, tuples and dictionaries of them."
    )


def decode(node: Any, restore: Callable[[Any], MultiLabelClassifier]) -> Any:
    """Turn a tree back into its value. `restore` decodes estimators."""
    if isinstance(node, list):
        return [decode(item, restore) for item in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "estimator":
        return restore(node["value"])
    return _DECODERS[node["type"]](decode(node["value"], restore))


def is_savable(value: Any) -> bool:
    """Tell whether a value can be encoded, with the parameters of any estimators in it."""

    def export(estimator: MultiLabelClassifier) -> Any:
        return encode(estimator.get_params(deep=False), "", export)

    try:
        encode(value, "", export)
    except InputError:
        return False
    return True

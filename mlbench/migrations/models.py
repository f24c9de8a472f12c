"""Upgrading the model files that earlier releases stored.

A model is a tree of plain values and arrays, which `training/model.py` describes. An estimator in
it is encoded as `estimator/state.py` describes.
"""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

Tree = dict[str, Any]

# Format version 1 stored each attribute without its underscores. These had a leading one.
_PRIVATE_IN_VERSION_1 = ("rows", "labels", "weights", "intercepts", "coupling")
# The last = of a name, unless it belongs to a value such as <=30.
_LAST_EQUALS = re.compile(r"(.*[^<>!=])=(.*)", re.DOTALL)


def upgrade_model(tree: Tree) -> Tree:
    """Return a model's tree as today's mlbench stores it."""
    # Release 0.1.0 stored no calibration and no runs, and 0.2.0 no hashes of its training rows.
    return {"calibration": None, "runs": [], "learnt_rows": None} | tree


def tree_of_version_1(matrices: dict[str, Any]) -> Tree:
    """Arrange a file of format version 1, which has flat arrays and no schema, as a tree."""
    header = json.loads(matrices["header"].tobytes())
    feature_names = [str(name) for name in header["feature_names"]]
    label_names = header["label_names"]
    columns = _columns_of_features(feature_names)
    estimator = _estimator(
        header["estimator"],
        header["parameters"],
        _with_prefix("model.", matrices),
        (len(feature_names), len(label_names)),
    )
    return {
        "provenance": {key: header[key] for key in ("run", "dataset", "method", "versions")},
        "columns": columns,
        "label_names": label_names,
        "preprocessing": _steps(columns, len(feature_names), header["scaling"], matrices),
        "estimator": estimator,
        "rule": header["rule"],
        "threshold": header["threshold"],
    }


def _with_prefix(prefix: str, matrices: dict[str, Any]) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): matrix
        for name, matrix in matrices.items()
        if name.startswith(prefix)
    }


def _estimator(
    kind: str, parameters: dict[str, Any], matrices: dict[str, Any], shape: tuple[int, int]
) -> Tree:
    """Describe a built-in method that was fitted to so many features and labels."""
    n_features, n_labels = shape
    state: dict[str, Any] = {
        "n_features_in_": n_features,
        "n_labels_": n_labels,
        "classes_": np.arange(max(n_labels, 2)),
    }
    if kind == "random-forest":
        state["trees"] = {"type": "dict", "value": [list(pair) for pair in matrices.items()]}
    else:
        for name, matrix in matrices.items():
            if "." not in name:  # the others are a member's
                state[f"_{name}" if name in _PRIVATE_IN_VERSION_1 else f"{name}_"] = matrix
    if kind == "ml-knn":  # its labels were floats, and now count neighbours as integers
        state["_labels"] = state["_labels"].astype(np.int32)
    if kind == "max-margin":
        for member in ("regressor", "classifier"):
            weights = {name: matrices[f"{member}.{name}"] for name in ("coef", "intercept")}
            linear = _estimator("ml-fro", {}, weights, shape)
            state[f"{member}_"] = {"type": "estimator", "value": linear}
    return {"kind": kind, "parameters": parameters, "state": state}


def _columns_of_features(features: Sequence[str]) -> Tree:
    """Take each run of names such as `colour=blue`, `colour=red` for one categorical column.

    A numeric column with = in its name is still found, as a category that is already encoded.
    """
    names: list[str] = []
    categories: dict[str, list[str]] = {}
    previous_category = None
    for column, value in _columns_and_values(features):
        if value is None:
            names.append(column)
            previous_category = None
            continue
        if column != previous_category:
            names.append(column)
            previous_category = column
        categories.setdefault(str(len(names) - 1), []).append(value)
    return {"names": names, "categories": categories}


def _columns_and_values(features: Sequence[str]) -> list[tuple[str, str | None]]:
    """Split each feature's name into its column's and its value's, which is None for a number."""
    known = set(features)

    def at_first_equals(feature: str) -> tuple[str, str | None]:
        column, equals, value = feature.partition("=")
        return (column, value) if equals and column not in known else (feature, None)

    pairs: list[tuple[str, str | None]] = []
    for _, group in groupby(features, lambda feature: at_first_equals(feature)[0]):
        run = list(group)
        matches = [_LAST_EQUALS.fullmatch(feature) for feature in run]
        at_last_equals = [(match[1], match[2]) for match in matches if match and "=" in match[1]]
        # If every name has a further =, the first is more likely the column's own than a value's.
        if len(at_last_equals) == len(run) > 1:
            pairs += at_last_equals
        else:
            pairs += map(at_first_equals, run)
    return pairs


def _steps(
    columns: Tree, n_features: int, scaling: dict[str, bool], matrices: dict[str, Any]
) -> list[Tree]:
    """Describe the preprocessing steps that stand for version 1's one fixed scaling."""
    steps = []

    def add(name: str, parameters: dict[str, Any], **state: Any) -> None:
        steps.append({"name": name, "parameters": parameters, "state": state})

    if columns["categories"]:
        n_categories = np.zeros(len(columns["names"]), int)
        for position, values in columns["categories"].items():
            n_categories[int(position)] = len(values)
        add("categories", {"n_categories": n_categories}, n_features_in_=len(n_categories))
    add("imputation", {"dense": scaling["dense"]}, means_=matrices["scaling.means"])
    if scaling["columns"]:
        centres = matrices.get("scaling.centres")
        add("columns", {}, centres_=centres, deviations_=matrices["scaling.deviations"])
    if scaling["rows"]:
        add("rows", {}, n_features_in_=n_features)
    return steps

"""Upgrading the model files that earlier releases stored.

A model is a tree of plain values and arrays, which `training/model.py` describes. An estimator in
it is encoded as `estimator/state.py` describes.
"""

import json
import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from scipy import sparse

Tree = dict[str, Any]

# Format version 1 stored each attribute without its underscores. These had a leading one.
_PRIVATE_IN_VERSION_1 = ("rows", "labels", "weights", "intercepts", "coupling")
# A label tree stores its nodes' weights in blocks of so many siblings.
_SIBLINGS = 32
# The last = of a name, unless it belongs to a value such as <=30.
_LAST_EQUALS = re.compile(r"(.*[^<>!=])=(.*)", re.DOTALL)


def upgrade_model(tree: Tree) -> Tree:
    """Return a model's tree as today's mlbench stores it."""
    _upgrade_label_trees(tree["estimator"])
    # Release 0.1.0 stored no calibration and no runs, and 0.2.0 no hashes of its training rows.
    tree = {"calibration": None, "runs": [], "learnt_rows": None} | tree
    # Up to version 2, labels had neither texts nor parents, every score was kept, and no mistake.
    return {"label_texts": [], "parents": None, "top_k": None, "mistakes": None} | tree


def _upgrade_label_trees(node: Any) -> None:
    """Rearrange the state of each label tree of release 0.2.0, wherever it is a member."""
    if not isinstance(node, dict | list):
        return
    if isinstance(node, dict) and node.keys() >= {"paths_", "coef_", "intercept_", "n_labels_"}:
        paths, coef, intercept = node.pop("paths_"), node.pop("coef_"), node.pop("intercept_")
        node["_trees"] = [_label_tree(of_tree, coef, intercept) for of_tree in paths]
    for value in node.values() if isinstance(node, dict) else node:
        _upgrade_label_trees(value)


def _label_tree(paths: sparse.csr_matrix, coef: np.ndarray, intercept: np.ndarray) -> Tree:
    """Describe one tree as `solvers/label_tree/tree.py` does.

    `paths` (labels × nodes) marks the nodes on each label's path, and a parent came before its
    children. The root had no model and no number, and is −1 here.
    """
    children: dict[int, set[int]] = {}
    label_of_leaf = {}
    for label, path in enumerate(paths.tolil().rows):
        for parent, child in pairwise([-1, *path]):
            children.setdefault(parent, set()).add(child)
        label_of_leaf[path[-1]] = label

    nodes, blocks = [-1], []
    for parent in nodes:  # it grows, level after level
        siblings = sorted(children.get(parent, ()))
        nodes += siblings
        for first in range(0, len(siblings), _SIBLINGS):
            weights = coef[siblings[first : first + _SIBLINGS]].T
            padded = np.pad(weights, [(0, 0), (0, _SIBLINGS - weights.shape[1])])
            blocks.append(sparse.csr_matrix(padded.reshape(1, -1)))
    arrays = {
        "n_children": np.array([len(children.get(node, ())) for node in nodes]),
        "labels": np.array([label_of_leaf.get(node, -1) for node in nodes]),
        "intercepts": np.r_[0.0, intercept[nodes[1:]]],
        "weights": sparse.vstack(blocks, "csr"),
    }
    return {"type": "dict", "value": [list(pair) for pair in arrays.items()]}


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

"""Reading model files of format version 1, which have flat arrays and no schema."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from mlbench._utils.files.npz import take_csr
from mlbench._utils.files.sources import Source
from mlbench.data.schema import Schema
from mlbench.methods.persistence import export_estimator, restore_version_1

# The last = of a name, unless it belongs to a value such as <=30.
_LAST_MARK = re.compile(r"(.*[^<>!=])=(.*)", re.DOTALL)


def migrate(source: Source, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the tree that a file of the current version would hold for the same model."""
    for name in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        arrays[name] = take_csr(source, name, arrays)
    header = json.loads(arrays["header"].tobytes())
    features, labels = list(map(str, header["feature_names"])), header["label_names"]
    schema = schema_of_names(features)
    state = {
        name.removeprefix("model."): values
        for name, values in arrays.items()
        if name.startswith("model.")
    }
    estimator = restore_version_1(
        header["estimator"], header["parameters"], state, len(features), len(labels)
    )
    return {
        "provenance": {key: header[key] for key in ("run", "dataset", "method", "versions")},
        "columns": schema.to_json(),
        "label_names": labels,
        "preprocessing": _steps(schema, header["scaling"], arrays),
        "estimator": export_estimator(estimator),
        "rule": header["rule"],
        "threshold": header["threshold"],
    }


def schema_of_names(features: Sequence[str]) -> Schema:
    """Take each run of names such as `colour=blue`, `colour=red` for one categorical column.

    A numeric column with = in its name is still found, as a category that is already encoded.
    """
    known = set(features)

    def split(feature: str) -> tuple[str, str | None]:
        column, mark, value = feature.partition("=")
        return (column, value) if mark and column not in known else (feature, None)

    pairs: list[tuple[str, str | None]] = []
    for _, group in groupby(features, lambda feature: split(feature)[0]):
        run = list(group)
        # If every name has a further =, the first is more likely the column's own than a value's.
        further = [(found[1], found[2]) for found in map(_LAST_MARK.fullmatch, run) if found]
        is_in_column = len(further) == len(run) > 1 and all("=" in name for name, _ in further)
        pairs += further if is_in_column else map(split, run)

    names: list[str] = []
    categories: dict[int, tuple[str, ...]] = {}
    for (column, is_numeric), entries in groupby(pairs, lambda pair: (pair[0], pair[1] is None)):
        values = tuple(value or "" for _, value in entries)
        if not is_numeric:
            categories[len(names)] = values
        names += [column] * len(values) if is_numeric else [column]
    return Schema(tuple(names), categories)


def _steps(
    schema: Schema, scaling: dict[str, bool], arrays: dict[str, Any]
) -> list[dict[str, Any]]:
    steps: list[tuple[str, dict[str, Any], dict[str, Any]]] = []
    if schema.categories:
        width = {"n_features_in_": len(schema.names)}
        steps.append(("categories", {"n_categories": schema.n_categories}, width))
    steps.append(("imputation", {"dense": scaling["dense"]}, {"means_": arrays["scaling.means"]}))
    if scaling["columns"]:
        centres, deviations = arrays.get("scaling.centres"), arrays["scaling.deviations"]
        steps.append(("columns", {}, {"centres_": centres, "deviations_": deviations}))
    if scaling["rows"]:
        steps.append(("rows", {}, {"n_features_in_": len(schema.feature_names)}))
    return [dict(zip(("name", "parameters", "state"), step, strict=True)) for step in steps]

"""LightGBM's trees for one target of 0 and 1, kept as a `Forest` that scores without LightGBM."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlbench._utils import deadline
from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.openmp import openmp_remedy
from mlbench.solvers.trees.forest import Forest, places_in_trees

BINS = 63
# A tree helps only if it lowers the held-out rows' loss by this share.
_LEAST_GAIN = 1e-4
# One thread and a fixed layout make a fit repeat exactly. Callers spread whole fits over threads.
_FIXED = {
    "objective": "binary",
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "use_missing": False,
    "feature_pre_filter": False,
    "max_bin": BINS,
    "verbosity": -1,
}


def load_lightgbm() -> Any:
    """Import LightGBM, or raise InputError if the system lacks a library that it needs."""
    try:
        import lightgbm
    except OSError as error:
        cause = str(error).partition("\n")[0]  # macOS goes on to list every folder that it tried
        raise InputError(f"LightGBM cannot be loaded ({cause}). {openmp_remedy()}") from None
    return lightgbm


def binned(X: Matrix, like: Any = None) -> Any:
    """Bin features (n × d) once for any number of targets, by the bins of `like` if it is given."""
    # A rare feature gets few bins, since every split takes time for each bin.
    params = like.get_params() if like else _FIXED | {"min_data_in_bin": X.shape[0] // BINS or 1}
    targets = np.zeros(X.shape[0])
    data = load_lightgbm().Dataset(X.astype(np.float32), targets, reference=like, params=params)
    return data.construct()


def boost(data: Any, y: Array, params: dict[str, Any], rounds: int) -> Any:
    """Lower the logistic loss of y (n) on binned rows by so many trees, and return the booster."""
    booster = _start(data, y, params)
    for _ in range(rounds):
        deadline.check()
        booster.update()
    return booster


def boost_until_worse(
    data: Any,
    y: Array,
    held_out: Any,
    y_held_out: Array,
    params: dict[str, Any],
    rounds: int,
    patience: int,
) -> tuple[Any, int]:
    """Do as `boost` does until `patience` trees in a row do not lower the held-out rows' loss.

    Returns the booster, and the number of its trees at which that loss was least.
    """
    booster = _start(data, y, params)
    booster.add_valid(held_out.set_label(y_held_out), "held out")

    def next_loss() -> float:
        booster.update()
        return booster.eval_valid()[0][2]

    return booster, best_round(next_loss, rounds, patience)


def best_round(next_loss: Callable[[], float], rounds: int, patience: int) -> int:
    """Run rounds until `patience` in a row do not lower the loss, and return the best's number."""
    least_loss, best_count = np.inf, 1
    for count in range(1, rounds + 1):
        deadline.check()
        loss = next_loss()
        if loss < least_loss * (1 - _LEAST_GAIN):
            least_loss, best_count = loss, count
        if count - best_count >= patience:
            break
    return best_count


def _start(data: Any, y: Array, params: dict[str, Any]) -> Any:
    return load_lightgbm().Booster(params | _FIXED, data.set_label(y))


def as_forest(booster: Any, rounds: int, column: int, n_columns: int) -> Forest:
    """Copy a booster's first trees, so that their sum is one of the forest's `n_columns`."""
    # In LightGBM's text, a tree is lines of name=values.
    text = booster.model_to_string(rounds).partition("end of trees")[0]
    trees = []
    for tree in text.split("\nTree=")[1:]:
        trees.append(dict(line.partition("=")[::2] for line in tree.splitlines()))

    def read(field: str, kind: type) -> Array:
        return np.array(" ".join(tree[field] for tree in trees).split(), kind)

    # Each tree's splits come first, and then its leaves.
    n_splits = read("num_leaves", int) - 1
    n_nodes = 2 * n_splits + 1
    is_split = places_in_trees(n_nodes) < np.repeat(n_splits, n_nodes)
    total = len(is_split)

    # LightGBM numbers leaf j as −1 − j.
    numbered = np.c_[read("left_child", int), read("right_child", int)]
    first_leaf = np.repeat(n_splits, n_splits)[:, None]
    children = np.full((total, 2), -1, np.int32)
    children[is_split] = np.where(numbered < 0, first_leaf - 1 - numbered, numbered)
    features = np.zeros(total, np.int32)
    features[is_split] = read("split_feature", int)
    thresholds = np.zeros(total)
    thresholds[is_split] = read("threshold", float)

    splits = children, features, thresholds
    return Forest.of_one_column(splits, read("leaf_value", float), n_nodes, column, n_columns)

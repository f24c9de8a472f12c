"""A tree of dictionaries, lists, JSON scalars, arrays and sparse matrices, as an .npz's arrays.

The member `header` is the tree as JSON, with null in each matrix's place. `places` lists the keys
that lead to each of those places, and the matrices are the members `0`, `1` and so on.
"""

import json
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.limits import MAX_ROWS
from mlbench.data.files.npz import take_csr
from mlbench.data.files.sources import Source

# A model's matrix may be wider than any dataset: a label tree has 32 columns for each feature.
_LONGEST_SIDE = 32 * MAX_ROWS


def flatten_tree(tree: dict[str, Any]) -> dict[str, Matrix]:
    """Return the members that `write_npz` is to write."""
    matrices: list[Matrix] = []
    places: list[list[str | int]] = []

    def without_matrices(node: Any, place: list[str | int]) -> Any:
        if isinstance(node, dict):
            return {key: without_matrices(child, [*place, key]) for key, child in node.items()}
        if isinstance(node, list | tuple):
            if set(map(type, node)) <= {str, int, float}:  # at once, as for a million labels
                return node
            return [without_matrices(child, [*place, index]) for index, child in enumerate(node)]
        if isinstance(node, np.ndarray) or sparse.issparse(node):
            matrices.append(node)
            places.append(place)
            return None
        return node.item() if isinstance(node, np.generic) else node

    header = without_matrices(tree, [])
    members = {str(number): matrix for number, matrix in enumerate(matrices)}
    return {"header": json_array(header), "places": json_array(places), **members}


def rebuild_tree(source: Source, arrays: dict[str, Array]) -> dict[str, Any]:
    """Rebuild a tree from the members that `read_arrays` gave, and use them up.

    Members that make no tree raise LookupError, TypeError or ValueError.
    """
    tree = json.loads(arrays["header"].tobytes())
    for number, (*above, last) in enumerate(json.loads(arrays["places"].tobytes())):
        parent = tree
        for key in above:
            parent = parent[key]
        if str(number) in arrays:
            # A view of the file's bytes cannot be written to, which some libraries need.
            parent[last] = np.require(arrays.pop(str(number)), requirements="W")
        else:
            parent[last] = take_csr(source, str(number), arrays, None, _LONGEST_SIDE)
    return dict(tree)


def json_array(value: Any) -> Array:
    """Return a value's JSON as an array of bytes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)

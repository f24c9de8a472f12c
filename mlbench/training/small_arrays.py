"""Storing a model's large arrays in fewer bytes, and getting exactly the same values back.

Doubles that single precision can hold are stored in it. An array that is mostly zero is stored as
its other values, with a bit for each entry. The member `shrunk` of the file has the shape, type and
order of each array that is stored in either way.
"""

import json
import math
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.memory import require_room
from mlbench.data.files.npz import CSR_PARTS
from mlbench.data.files.trees import json_array

# An array of fewer values is never worth rounding or shrinking.
LARGE = 2**14


def is_large(array: Array) -> bool:
    """Tell whether this is an array of floats that may be worth shrinking."""
    return array.dtype.kind == "f" and array.size >= LARGE


def as_arrays(members: Mapping[str, Matrix]) -> dict[str, Array]:
    """Take each CSR matrix apart, as `write_npz` would."""
    arrays: dict[str, Array] = {}
    for name, member in members.items():
        if sparse.issparse(member):
            matrix = sparse.csr_matrix(member)
            arrays |= {f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in CSR_PARTS}
        else:
            arrays[name] = np.asarray(member)
    return arrays


def order_of(array: Array) -> str:
    """Name the order in which an array lies in memory, on which the speed of scoring depends."""
    return "F" if np.isfortran(array) else "C"


def shrink_values(values: Array) -> tuple[Array, Array | None]:
    """Return what to store of a vector and, if its zeros are left out, the bits of the others."""
    is_nonzero = None
    if 2 * np.count_nonzero(values) < len(values):
        marks = values != 0
        values, is_nonzero = values[marks], np.packbits(marks)
    if values.dtype == np.float64:
        with np.errstate(over="ignore"):
            singles = values.astype(np.float32)
        if ((singles == values) | np.isnan(values)).all():
            values = singles
    return values, is_nonzero


def shrink(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the members to store for these arrays."""
    stored, layouts = dict(arrays), {}
    for name, array in arrays.items():
        if not is_large(array):
            continue
        order = order_of(array)
        values, is_nonzero = shrink_values(array.ravel(order))  # type: ignore[arg-type]
        if values.nbytes == array.nbytes:
            continue
        stored[name] = values
        if is_nonzero is not None:
            stored[f"{name}_nonzero"] = is_nonzero
        layouts[name] = {"shape": array.shape, "bytes": array.itemsize, "order": order}
    if layouts:
        stored["shrunk"] = json_array(layouts)
    return stored


def expand(stored: dict[str, Array]) -> None:
    """Undo `shrink`, in place. Damage raises LookupError, TypeError or ValueError."""
    layouts = json.loads(stored.pop("shrunk").tobytes()) if "shrunk" in stored else {}
    for name, layout in layouts.items():
        values, dtype = stored[name], np.dtype(f"f{int(layout['bytes'])}")
        bits = stored.pop(f"{name}_nonzero", None)
        size = math.prod(layout["shape"])
        if bits is None:
            whole = values.astype(dtype)
        elif len(bits) == (size + 7) // 8:
            require_room("Reading the model's weights", size * (dtype.itemsize + 1))
            whole = np.zeros(size, dtype)
            whole[np.unpackbits(bits, count=size).view(bool)] = values
        else:
            raise ValueError("an array does not match its shape")
        stored[name] = whole.reshape(layout["shape"], order=layout["order"])

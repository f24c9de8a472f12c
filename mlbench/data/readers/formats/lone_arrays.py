"""The one matrix of a file that holds only features, labels or scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.data.files.npz import read_arrays, take_csr
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.named_arrays import is_named


def array_in_npz(source: Source, array_names: Sequence[str]) -> Matrix:
    """Return the one matrix of an .npz file, or the one that has one of these names."""
    arrays = read_arrays(source)
    if {"format", "indptr"} <= arrays.keys():
        return _saved_by_scipy(source, arrays)
    if {"format", "shape", "data"} <= arrays.keys():
        raise InputError(f"{source}: its sparse matrix is not CSR or CSC. Save matrix.tocsr().")
    for name in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        if is_named(name, array_names):
            arrays[name] = take_csr(source, name, arrays)
    if "format_version" in arrays and array_names[0] in arrays:  # a run's own predictions
        return arrays[array_names[0]]
    return named_array(source, arrays, array_names)


def named_array(source: Source, arrays: Mapping[str, Matrix], array_names: Sequence[str]) -> Matrix:
    """Return the only one of a file's arrays, or the only one that has one of these names."""
    candidates = [name for name in arrays if is_named(name, array_names)] or list(arrays)
    if len(candidates) != 1:
        raise InputError(
            f"{source}: it has {', '.join(arrays) or 'no arrays'}. Keep one, or name it "
            f"{array_names[0]}."
        )
    return arrays[candidates[0]]


def _saved_by_scipy(source: Source, arrays: dict[str, Array]) -> Matrix:
    """Rebuild what `scipy.sparse.save_npz` wrote. CSC is read as the CSR of the transpose."""
    is_csc = b"csc" in arrays["format"].tobytes().replace(b"\0", b"")
    parts = {f"matrix_{name}": values for name, values in arrays.items()}
    if is_csc and "shape" in arrays:
        parts["matrix_shape"] = np.flip(arrays["shape"])
    matrix = take_csr(source, "matrix", parts)
    return matrix.T if is_csc else matrix

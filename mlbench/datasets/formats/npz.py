"""NumPy's .npz archives, read without pickle."""

import io
import math
from collections.abc import Callable, Mapping
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.datasets.formats.named_arrays import is_wanted, role_of
from mlbench.errors import InputError, require_readable
from mlbench.io.archives import is_zip, walk
from mlbench.io.limits import MAX_ROWS, require_within
from mlbench.io.sources import Source

# Of the files that `mlbench features` stores. A user's own needs none.
FORMAT_VERSION = 1
# A CSR matrix X is stored as X_data, X_indices, X_indptr and X_shape.
CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_npz(source: Source) -> dict[str, Matrix]:
    """Return the variables by name, with None for those that are not wanted."""
    arrays: dict[str, Any] = {}
    for member in walk(source):
        name = member.name.removesuffix(".npy")
        stem, _, part = name.rpartition("_")
        wanted = (
            is_wanted(name) or name == "format_version" or (part in CSR_PARTS and role_of(stem))
        )
        arrays[name] = read_array(source, name, member.read()) if wanted else None
    version = arrays.get("format_version")
    if version is not None and version.dtype.kind == "i":
        require_readable(source.label, int(version.max(initial=0)), FORMAT_VERSION)
    for name in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        if role_of(name):
            arrays[name] = take_csr(source, name, arrays)
    return arrays


def read_arrays(source: Source, wanted: Callable[[str], bool] = bool) -> dict[str, Array]:
    """Read the wanted arrays of any .npz file, as they are stored."""
    if not is_zip(source):
        raise InputError(f"{source}: it is not an .npz file, or it is damaged. Save it again.")
    members = ((member.name.removesuffix(".npy"), member) for member in walk(source))
    arrays = {name: read_array(source, name, each.read()) for name, each in members if wanted(name)}
    return {name: values for name, values in arrays.items() if values is not None}


def write_npz(stream: IO[bytes], matrices: Mapping[str, Matrix], compressed: bool = False) -> None:
    arrays: dict[str, Any] = {}
    for name, matrix in matrices.items():
        if sparse.issparse(matrix):
            stored = sparse.csr_matrix(matrix)
            arrays |= {f"{name}_{part}": getattr(stored, part) for part in CSR_PARTS}
        else:
            arrays[name] = matrix
    # Not np.savez, whose own arguments a variable's name can collide with.
    with ZipFile(
        stream, "w", ZIP_DEFLATED if compressed else ZIP_STORED, compresslevel=1
    ) as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(values), allow_pickle=False)


def read_array(source: Source, name: str, content: bytes) -> Array | None:
    """The bytes are viewed in place, so that a false header can claim no memory."""
    stream = io.BytesIO(content)
    try:
        first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        if dtype.hasobject:
            if role_of(name):
                raise InputError(
                    f"{source}: {name} holds Python objects, which are never unpickled. Save a "
                    f"dense array, or a CSR matrix as {name}_data, {name}_indices, {name}_indptr "
                    f"and {name}_shape."
                )
            return None
        values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if by_column else "C")
    except InputError:
        raise
    except (ValueError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise InputError(f"{source}: {name} is damaged ({error}). Save it again.") from None


def take_csr(source: Source, name: str, arrays: dict[str, Any]) -> Matrix:
    """Remove a CSR matrix's four parts from the arrays, and join them."""
    data, indices, indptr, shape = (arrays.pop(f"{name}_{part}", None) for part in CSR_PARTS)
    try:
        require_within(source.label, f"the size of {name}", int(max(shape)), MAX_ROWS)
        matrix = sparse.csr_matrix((data.astype(float), indices, indptr), tuple(shape), copy=True)
        matrix.check_format()
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{source}: {name}_data, {name}_indices, {name}_indptr and {name}_shape do not make a "
            "CSR matrix. Save all four from matrix.tocsr()."
        ) from None
    return matrix

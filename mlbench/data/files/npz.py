"""NumPy's .npz archives, read and written without pickle."""

import io
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_ROWS, require_within
from mlbench._utils.memory import require_room
from mlbench.data.files.archives import Member, is_zip, walk
from mlbench.data.files.sources import Source, explaining_damage

# A CSR matrix X is stored as X_data, X_indices, X_indptr and X_shape.
CSR_PARTS = ("data", "indices", "indptr", "shape")


def is_npy(source: Source) -> bool:
    """Return whether the source is a single array."""
    return source.head.startswith(npy.MAGIC_PREFIX)


def is_intact_npz(path: Path) -> bool:
    """Return whether the file is an archive of arrays, all of which match their checksums."""
    try:
        with explaining_damage(str(path)), ZipFile(path) as archive:
            names = archive.namelist()
            holds_arrays = bool(names) and all(name.endswith(".npy") for name in names)
            return holds_arrays and archive.testzip() is None
    except (InputError, OSError):
        return False


def read_arrays(source: Source, wanted: Callable[[str], bool] = bool) -> dict[str, Array]:
    """Read the wanted arrays of any .npz file as they are stored, but none of Python objects."""
    if not is_zip(source):
        raise InputError(f"{source}: it is not an .npz file, or it is damaged. Save it again.")
    arrays = {}
    for member in walk(source):
        name = member.name.removesuffix(".npy")
        values = read_member(source, name, member) if wanted(name) else None
        if values is not None:
            arrays[name] = values
    return arrays


def write_npz(stream: IO[bytes], matrices: Mapping[str, Matrix], compressed: bool = False) -> None:
    """Write arrays by name, and each sparse matrix as its four CSR parts."""
    arrays: dict[str, Any] = {}
    for name, matrix in matrices.items():
        if sparse.issparse(matrix):
            stored = sparse.csr_matrix(matrix)
            arrays |= {f"{name}_{part}": getattr(stored, part) for part in CSR_PARTS}
        else:
            arrays[name] = matrix
    # Not np.savez, whose own arguments a variable's name can collide with.
    compression = ZIP_DEFLATED if compressed else ZIP_STORED
    with ZipFile(stream, "w", compression, compresslevel=1) as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(values), allow_pickle=False)


def read_member(source: Source, name: str, member: Member) -> Array | None:
    """Unpack an array if it fits twice over, for a matrix of zeros packs a thousandfold."""
    require_room(f"{source}: reading {name}", 2 * member.size)
    return read_array(source, name, member.read())


def read_array(source: Source, name: str, content: bytes) -> Array | None:
    """Read an .npy file's content, or return None if it holds Python objects.

    The bytes are viewed in place, so that a false header can claim no memory.
    """
    stream = io.BytesIO(content)
    try:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        if dtype.hasobject:
            return None
        values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if by_column else "C")
    except (ValueError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise InputError(f"{source}: {name} is damaged ({error}). Save it again.") from None


def take_csr(
    source: Source, name: str, arrays: dict[str, Any], dtype: Any = float, longest: int = MAX_ROWS
) -> Matrix:
    """Remove a CSR matrix's four parts from the arrays, and join them.

    A `dtype` of None keeps the stored one. Neither side may be longer than `longest`.
    """
    data, indices, indptr, shape = (arrays.pop(f"{name}_{part}", None) for part in CSR_PARTS)
    try:
        require_within(source.label, f"the size of {name}", int(max(shape)), longest)
        data = data.astype(dtype or data.dtype)
        matrix = sparse.csr_matrix((data, indices, indptr), tuple(shape), copy=True)
        matrix.check_format()
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"{source}: {name}_data, {name}_indices, {name}_indptr and {name}_shape do not make a "
            "CSR matrix. Save all four from matrix.tocsr()."
        ) from None
    return matrix

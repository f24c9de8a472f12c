"""MATLAB's .mat files, from version 4 to 7.3.

The libraries that parse them can crash on a damaged file, so a process of its own turns the file
into an .npz. Run as a program, this module is that process.
"""

import io
import math
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_DENSE_VALUES, MAX_ROWS, require_within
from mlbench._utils.memory import USERS_LIMIT, limited_to, require_room
from mlbench.data.files.npz import write_npz
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.named_arrays import is_wanted, read_npz

# The child's exit status when what it wrote is a message for the user.
_REFUSED = 3
# It stands for a variable that is not wanted, or is no matrix, so that its name is still listed.
_UNUSABLE = np.zeros(0)


def read_matlab(source: Source, also: Sequence[str] = ()) -> dict[str, Matrix]:
    """Return the variables by name, as `read_npz` does."""
    content = source.read()
    # The child must find this very package, and no module of the user's folder.
    program = (
        f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import convert; "
        f"convert({USERS_LIMIT.get()}, {list(also)!r})"
    )
    package_folder = Path(__file__).parents[4]
    command = [sys.executable, "-P", "-c", program, str(package_folder)]
    damaged = InputError(f"{source}: it is damaged or cut short. Save it again from MATLAB.")
    # A damaged file can also send a parser into a loop. No sound one is read as slowly as this.
    seconds = 30 + len(content) / 1e5
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise damaged from None
    if child.returncode == _REFUSED:
        raise InputError(f"{source}: {child.stdout.decode()}")
    if child.returncode:
        raise damaged
    return read_npz(Source.of_bytes(source.label, source.name, child.stdout), also)


def convert(memory_limit: int | None, also: Sequence[str]) -> None:
    """Read a .mat file from standard input, and write an .npz to standard output."""
    converted = io.BytesIO()
    try:
        content = sys.stdin.buffer.read()
        # Not by the version in the header, since the first such files say 7.0.
        read = _read_hdf5 if content[512:520] == b"\x89HDF\r\n\x1a\n" else _read_classic
        with limited_to(memory_limit):
            write_npz(converted, read(io.BytesIO(content), also))
    except InputError as error:
        _refuse(str(error))
    except (ImportError, MemoryError) as error:
        _refuse(f"reading it failed ({error!r}). Check the installation and the free memory.")
    sys.stdout.buffer.write(converted.getbuffer())


def _refuse(message: str) -> NoReturn:
    sys.stdout.buffer.write(message.encode())
    sys.exit(_REFUSED)


def _require_size(name: str, shape: tuple[int, ...], is_sparse: bool) -> None:
    require_within(name, "its longest side", max(shape, default=0), MAX_ROWS)
    if not is_sparse:
        require_within(name, "the number of values", math.prod(shape), MAX_DENSE_VALUES)


def _require_room(name: str, size: int) -> None:
    require_room(f"reading {name}", 3 * size)  # the matrix, its .npz, and the parent's copy


def _checked(matrix: Matrix) -> Matrix:
    """Let only numbers and text through, and fail on a sparse matrix with false indices."""
    if sparse.issparse(matrix):
        matrix = matrix.tocsc()
        matrix.check_format()
    return _UNUSABLE if matrix.dtype.kind not in "biufU" else matrix


def _read_classic(stream: io.BytesIO, also: Sequence[str]) -> dict[str, Matrix]:
    """Read a file of version 4 to 7."""
    from scipy.io import loadmat, whosmat

    variables, wanted = {}, []
    for name, shape, kind in whosmat(stream):
        variables[name] = _UNUSABLE
        if is_wanted(name, also):
            wanted.append(name)
            # A sparse matrix of booleans is listed as logical too.
            _require_size(name, shape, is_sparse=kind in ("sparse", "logical"))
            if kind in np.sctypeDict:
                _require_room(name, math.prod(shape) * np.dtype(kind).itemsize)
    loaded = loadmat(stream, variable_names=wanted)
    return variables | {name: _checked(_texts(loaded[name])) for name in wanted}


def _texts(value: Any) -> Any:
    """Turn a cell array of names into an array of text."""
    if value.dtype == object and all(cell.dtype.kind == "U" for cell in value.flat):
        return np.array(["".join(cell) for cell in value.flat])
    return value


def _read_hdf5(stream: io.BytesIO, also: Sequence[str]) -> dict[str, Matrix]:
    """Read a file of version 7.3."""
    import h5py

    variables = {}
    with h5py.File(stream, "r") as file:
        for name in file:
            # Another kind of link can lead to another file, and MATLAB's own groups start with #.
            if name.startswith("#") or not isinstance(file.get(name, getlink=True), h5py.HardLink):
                continue
            if not is_wanted(name, also):
                variables[name] = _UNUSABLE
            elif isinstance(file[name], h5py.Dataset):
                variables[name] = _hdf5_dense(name, file[name])
            else:
                variables[name] = _hdf5_sparse(name, file[name])
    return variables


def _hdf5_dense(name: str, node: Any) -> Matrix:
    if node.attrs.get("MATLAB_class") == b"char":
        return _UNUSABLE
    return _checked(_hdf5_values(name, node).T)  # HDF5 keeps rows together, and MATLAB columns


def _hdf5_sparse(name: str, group: Any) -> Matrix:
    if "MATLAB_sparse" not in group.attrs:
        return _UNUSABLE
    # The parts of a CSC matrix. One of nothing but zeros lacks the first two.
    data, rows, column_ends = (
        _hdf5_values(name, group[part]) if part in group else np.zeros(0)
        for part in ("data", "ir", "jc")
    )
    shape = int(group.attrs["MATLAB_sparse"]), len(column_ends) - 1
    _require_size(name, shape, is_sparse=True)
    return _checked(sparse.csc_matrix((data, rows.astype(int), column_ends.astype(int)), shape))


def _hdf5_values(name: str, node: Any) -> Any:
    if node.external or node.is_virtual:
        raise InputError(f"{name} is stored in another file. Save it in this one.")
    if node.ndim > 1:
        _require_size(name, node.shape, is_sparse=False)
    require_within(name, "the number of values", node.size, MAX_DENSE_VALUES)
    _require_room(name, node.nbytes)
    return node[()]

"""MATLAB's .mat files, from version 4 to 7.3.

The libraries that parse them can crash on a damaged file, so a process of its own turns the file
into an .npz. Run as a program, this module is that process.
"""

import io
import math
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.npz import write_npz
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_DENSE_VALUES, MAX_ROWS, require_within
from mlbench._utils.memory import USERS_LIMIT, limited_to, require_room
from mlbench.data.readers.formats.named_arrays import is_wanted
from mlbench.data.readers.formats.npz import read_npz

_REFUSED = 3
_UNUSABLE = np.zeros(0)


def read_matlab(source: Source) -> dict[str, Matrix]:
    """Return the variables by name, as `read_npz` does."""
    content = source.read()
    # The child must find this very package, and no module of the user's folder.
    start = f"import sys; sys.path.insert(0, sys.argv[1]); import {__name__} as m"
    start += f"; m.convert({USERS_LIMIT.get()})"
    command = [sys.executable, "-P", "-c", start, str(Path(__file__).parents[4])]
    cause = "it is damaged or cut short. Save it again from MATLAB."
    try:
        done = subprocess.run(
            command, input=content, capture_output=True, timeout=30 + len(content) / 1e5
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{source}: {cause}") from None
    last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if last.startswith(("ImportError", "ModuleNotFoundError", "MemoryError")):
        cause = f"reading it failed ({last}). Check the installation and the free memory."
    if done.returncode:
        raise InputError(
            f"{source}: {done.stdout.decode() if done.returncode == _REFUSED else cause}"
        )
    return read_npz(Source.of_bytes(source.label, source.name, done.stdout))


def convert(memory_limit: int | None) -> None:
    """Read a .mat file from standard input, and write an .npz to standard output."""
    content = sys.stdin.buffer.read()
    # Not by the version in the header, since the first such files say 7.0.
    read = _read_hdf5 if content[512:520] == b"\x89HDF\r\n\x1a\n" else _read_classic
    try:
        with limited_to(memory_limit):
            arrays = read(io.BytesIO(content))
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(_REFUSED)
    converted = io.BytesIO()
    write_npz(converted, arrays)
    sys.stdout.buffer.write(converted.getbuffer())


def _require_size(name: str, shape: tuple[int, ...], is_sparse: bool) -> None:
    require_within(name, "its longest side", max(shape, default=0), MAX_ROWS)
    if not is_sparse:
        require_within(name, "the number of values", math.prod(shape), MAX_DENSE_VALUES)


def _require_room(name: str, size: int) -> None:
    require_room(f"reading {name}", 3 * size)  # the matrix, its .npz, and the parent's copy


def _checked(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        matrix = matrix.tocsc()
        matrix.check_format()
    return _UNUSABLE if matrix.dtype.kind not in "biufU" else matrix


def _read_classic(stream: io.BytesIO) -> dict[str, Matrix]:
    from scipy.io import loadmat, whosmat

    listed = whosmat(stream)
    wanted = [name for name, _, _ in listed if is_wanted(name)]
    for name, shape, kind in listed:
        if name in wanted:
            _require_size(name, shape, kind in ("sparse", "logical"))
            if kind in np.sctypeDict:
                _require_room(name, math.prod(shape) * np.dtype(kind).itemsize)
    loaded = loadmat(stream, variable_names=wanted)
    return {
        name: _checked(_texts(loaded[name])) if name in wanted else _UNUSABLE
        for name, _, _ in listed
    }


def _texts(value: Any) -> Any:
    """Turn a cell array of names into an array of text."""
    if value.dtype == object and all(each.dtype.kind == "U" for each in value.flat):
        return np.array(["".join(each) for each in value.flat])
    return value


def _read_hdf5(stream: io.BytesIO) -> dict[str, Matrix]:
    import h5py

    def values(name: str, node: Any) -> Any:
        if node.external or node.is_virtual:
            raise InputError(f"{name} is stored in another file. Save it in this one.")
        _require_size(name, node.shape[::-1] if node.ndim > 1 else (), False)
        require_within(name, "the number of values", node.size, MAX_DENSE_VALUES)
        _require_room(name, node.nbytes)
        return node[()]

    def read(name: str, node: Any) -> Matrix:
        if isinstance(node, h5py.Dataset):
            # HDF5 keeps rows together, and MATLAB columns.
            is_text = node.attrs.get("MATLAB_class") == b"char"
            return _UNUSABLE if is_text else _checked(values(name, node).T)
        if "MATLAB_sparse" not in node.attrs:
            return _UNUSABLE
        data, rows, ends = (
            values(name, node[part]) if part in node else np.zeros(0)
            for part in ("data", "ir", "jc")
        )
        shape = int(node.attrs["MATLAB_sparse"]), len(ends) - 1
        _require_size(name, shape, True)
        return _checked(sparse.csc_matrix((data, rows.astype(int), ends.astype(int)), shape))

    with h5py.File(stream, "r") as file:
        own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        return {
            name: read(name, file[name]) if is_wanted(name) else _UNUSABLE
            for name in own
            if not name.startswith("#")
        }

"""The variables of a dataset that is stored as an .npz file."""

from typing import Any

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.files.archives import walk
from mlbench._utils.files.npz import CSR_PARTS, read_member, take_csr
from mlbench._utils.files.sources import Source
from mlbench.data.readers.formats.named_arrays import is_wanted, role_of

# Of the files that `mlbench features` stores. A user's own needs none.
FORMAT_VERSION = 1


def read_npz(source: Source) -> dict[str, Matrix]:
    """Return the variables by name, with None for those that are not wanted."""
    arrays: dict[str, Any] = {}
    for member in walk(source):
        name = member.name.removesuffix(".npy")
        stem, _, part = name.rpartition("_")
        wanted = (
            is_wanted(name) or name == "format_version" or (part in CSR_PARTS and role_of(stem))
        )
        arrays[name] = read_member(source, name, member) if wanted else None
        if arrays[name] is None and role_of(name):
            raise InputError(
                f"{source}: {name} holds Python objects, which are never unpickled. Save a dense "
                f"array, or a CSR matrix as {name}_data, {name}_indices, {name}_indptr and "
                f"{name}_shape."
            )
    version = arrays.get("format_version")
    if version is not None and version.dtype.kind == "i":
        require_readable(source.label, int(version.max(initial=0)), FORMAT_VERSION)
    for name in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        if role_of(name):
            arrays[name] = take_csr(source, name, arrays)
    return arrays

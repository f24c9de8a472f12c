"""A model's file: a tree of plain values and arrays, as JSON and arrays in a zip."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.files import kinds
from mlbench._utils.files.writing import expand_home, write_file
from mlbench._utils.wording import dialect, option
from mlbench.data.files.npz import read_arrays, take_csr, write_npz
from mlbench.data.files.sources import Source
from mlbench.data.files.trees import flatten_tree, rebuild_tree
from mlbench.migrations.models import Tree, tree_of_version_1, upgrade_model
from mlbench.training.small_arrays import as_arrays, expand, shrink

FORMAT_VERSION = 3
Part = TypeVar("Part")


def model_path(record_file: Path) -> Path:
    """Return the path of the model that goes with a run's record."""
    return record_file.with_suffix(".model")


def find_model(path: object) -> Source:
    """Find a .model file by its path, that of the record beside it, or that of its folder."""
    file = _checked_path(path)
    if file.suffix == ".json":
        file = model_path(file)
    if file.is_dir():
        models = sorted(file.rglob("*.model"))
        if len(models) != 1:
            raise InputError(f"{file}: it holds {len(models)} models. Name one .model file.")
        file = models[0]
    if not file.is_file():
        raise InputError(f"{file}: there is no such model. {_how_to_make_one()}")
    return Source.of_file(file)


def read_tree(source: Source) -> Tree:
    """Read a model's file of any version so far, and return its tree in today's form."""
    arrays, version = _read_arrays(source)
    with as_damage(source):
        if version == 1:
            return upgrade_model(tree_of_version_1(_with_sparse_matrices(source, arrays)))
        expand(arrays)
        return upgrade_model(rebuild_tree(source, arrays))


def stored_list(path: Path, key: str) -> list[Any]:
    """Return a model file's `runs` or `label_names`, and read nothing of the model itself."""
    return read_part(path, key, list) or []


def read_part(path: Path, key: str, convert: Callable[[Any], Part]) -> Part | None:
    """Convert a part of a model's file that has no arrays, if it is there, and read no array."""
    source = Source.of_file(path)
    arrays, _ = _read_arrays(source, lambda name: name in ("format_version", "header"))
    with as_damage(source):
        stored = json.loads(arrays["header"].tobytes()).get(key)
        return None if stored is None else convert(stored)


def pack_tree(tree: Tree) -> bytes:
    """Return the content of a model's file."""
    stream = io.BytesIO()
    members = shrink(as_arrays(flatten_tree(tree)))
    write_npz(stream, {"format_version": FORMAT_VERSION, **members}, compressed=True)
    return stream.getvalue()


def write_tree(path: object, tree: Tree) -> None:
    """Write a model's file, in place of any model that is there."""
    file = _checked_path(path)
    if file.suffix == ".json":
        raise InputError(f"{file}: .json is for a run's record. End the name in .model.")
    try:
        write_file(file, pack_tree(tree), kinds.MODEL)
    except OSError as error:
        raise InputError(
            f"{file}: cannot write it ({error.strerror}). Choose another path."
        ) from None


def _read_arrays(
    source: Source, is_wanted: Callable[[str], bool] = lambda name: True
) -> tuple[dict[str, Array], int]:
    """Return a model file's wanted arrays, and its version, unless that is a later one."""
    with as_damage(source):
        arrays = read_arrays(source, is_wanted)
        version = int(arrays["format_version"])
    require_readable(source.label, version, FORMAT_VERSION)
    return arrays, version


def _with_sparse_matrices(source: Source, arrays: dict[str, Array]) -> dict[str, Any]:
    """Put each sparse matrix together from the arrays that hold it."""
    matrices: dict[str, Any] = dict(arrays)
    for name in arrays:
        if name.endswith("_indptr"):
            stem = name.removesuffix("_indptr")
            matrices[stem] = take_csr(source, stem, matrices)
    return matrices


def _checked_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InputError(f'A model\'s path is some text, such as "tagger.model", and not {path!r}.')
    return expand_home(os.fspath(path))


def _how_to_make_one() -> str:
    command = "mlbench.train" if dialect() == "python" else "`mlbench train`"
    return f"{command} makes one, as does a run with {option('save-models', True)}."


@contextmanager
def as_damage(source: Source, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Give one message for whatever a file's content makes go wrong within the block.

    An error of the type `unless` keeps its own message.
    """
    try:
        yield
    except unless as error:
        raise InputError(f"{source}: {error}") from None
    except (OSError, MemoryError):
        raise
    except Exception as error:  # wrong values can fail in any way, in any library
        raise InputError(
            f"{source}: it is not a model, or it is damaged. {_how_to_make_one()}"
        ) from error

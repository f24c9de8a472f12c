"""The datasets that have names: those of our `datasets.yaml`, and those of the user's."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from mlbench.datasets.builtin import BUILTIN
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.registry_file import read_registry_file
from mlbench.errors import InputError, unknown_name
from mlbench.io.files import expand_home


@dataclass(frozen=True)
class RemoteFile:
    """A file with no `sha256` is verified by its content, and its hash is then recorded."""

    name: str
    url: str
    sha256: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class CatalogueEntry:
    """A dataset to download, with `files` by role; or one at a local `path` and `test`.

    The roles are labels, train and test, or archive alone for a LEAR dataset. Datasets of one
    `family` have the same examples, so a comparison ranks only one of them.
    """

    name: str
    suite: str | None
    domain: str | None
    citation: str | None
    shape: dict[str, int]
    files: dict[str, RemoteFile]
    reading: Reading = field(default_factory=Reading)
    images: RemoteFile | None = None
    path: Path | None = None
    test: Path | None = None
    family: str | None = None
    reader: str | None = None


@dataclass(frozen=True)
class _Registry:
    entries: dict[str, CatalogueEntry]
    suites: dict[str, list[str]]


def registry() -> dict[str, CatalogueEntry]:
    """Return the entry of each named dataset, ours and the user's."""
    return _current().entries


def suites() -> dict[str, list[str]]:
    """Return the names of each suite's datasets."""
    members = {"builtin": list(BUILTIN)}
    for entry in registry().values():
        if entry.suite:
            members.setdefault(entry.suite, []).append(entry.name)
    return members | _current().suites


def _current() -> _Registry:
    """Add the user's file to ours: $MLBENCH_DATASETS, or else datasets.yaml in this folder."""
    chosen = os.environ.get("MLBENCH_DATASETS")
    path = expand_home(chosen or "datasets.yaml")
    if not path.is_file():
        if chosen:
            raise InputError(f"MLBENCH_DATASETS names {path}, but there is no such file.")
        return _ours()
    content = path.read_bytes()
    # In a checkout, the current folder's file is ours.
    return _ours() if content == _our_content() else _with_users(path.absolute(), content)


@cache
def _our_content() -> bytes:
    # A wheel carries the file beside this module; a checkout has it at the top.
    path = Path(__file__).with_name("datasets.yaml")
    return (path if path.exists() else Path(__file__).parents[2] / path.name).read_bytes()


@cache
def _ours() -> _Registry:
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    listed = yaml.load(_our_content(), loader)
    entries = {name: _entry(name, each, Path()) for name, each in listed["datasets"].items()}
    return _Registry(entries, listed["suites"])


@cache
def _with_users(path: Path, _content: bytes) -> _Registry:
    listed, ours = read_registry_file(path), _ours()
    entries = {name: _entry(name, each, path.parent) for name, each in listed["datasets"].items()}
    our_suites = {"builtin", *ours.suites, *(each.suite for each in ours.entries.values())}
    names = [*ours.entries, *BUILTIN]
    own_suites = {*listed["suites"], *(each.suite for each in entries.values() if each.suite)}
    taken = {*names, *our_suites}
    if clashes := (taken & {*entries, *own_suites}) | (own_suites & entries.keys()):
        raise InputError(f"{path}: the name '{min(map(str, clashes))}' is taken. Choose another.")
    for suite, members in listed["suites"].items():
        for member in members:
            if ":" not in member and member not in (*names, *entries):
                cause = unknown_name("dataset", member, [*entries, *names])
                raise InputError(f"{path}, suite {suite}: {cause}")
    return _Registry(ours.entries | entries, ours.suites | listed["suites"])


def _entry(name: str, listed: dict[str, Any], folder: Path) -> CatalogueEntry:
    return CatalogueEntry(
        name=name,
        suite=listed.get("suite"),
        domain=listed.get("domain"),
        family=listed.get("family"),
        reader=listed.get("reader"),
        citation=listed.get("citation"),
        shape=listed.get("shape", {}),
        files={
            role: RemoteFile(url=f"{listed['url'].rstrip('/')}/{file['name']}", **file)
            for role, file in listed.get("files", {}).items()
        },
        reading=Reading.among(listed),
        images=RemoteFile(**listed["images"]) if "images" in listed else None,
        path=folder / expand_home(listed["path"]) if "path" in listed else None,
        test=folder / expand_home(listed["test"]) if "test" in listed else None,
    )

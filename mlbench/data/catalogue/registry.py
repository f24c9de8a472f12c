"""The datasets that have names: those of our `datasets.yaml`, and those of the user's."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue.registry_file import read_registry_file
from mlbench.data.readers.options import Reading


@dataclass(frozen=True)
class RemoteFile:
    """A file with no `sha256` is verified by its content, and its hash is then recorded.

    If its `url` fails, its `other_urls` are tried in turn.
    """

    name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    other_urls: tuple[str, ...] = ()


@dataclass(frozen=True)
class CatalogueEntry:
    """A dataset to download, with `files` by role; or one at a local `path` and `test`.

    The roles are labels, train and test, or archive alone for a LEAR dataset, or those that its
    own `reader` knows. Datasets of one `family` have the same examples, so a comparison ranks only
    one of them. `reduced` says how it differs from a larger dataset that has the same name in
    papers. With `hold_out`, the test rows are a third that mlbench sets aside.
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
    terms: str | None = None
    note: str | None = None
    reduced: str | None = None
    hold_out: bool = False

    def caveats(self) -> list[str]:
        """Say why scores on it do not compare with those that papers give under its name."""
        found = [f"This is a reduced version. {self.reduced}"] if self.reduced else []
        if self.hold_out:
            found.append(
                "It comes with no split. Its test rows are a fixed, stratified third that mlbench "
                "chose."
            )
        return found


@dataclass(frozen=True)
class _Registry:
    """A user's folder cannot hide the `firm` names: our reserved ones, and the user's own."""

    entries: dict[str, CatalogueEntry]
    suites: dict[str, list[str]]
    firm: set[str]


def registry() -> dict[str, CatalogueEntry]:
    """Return the entry of each named dataset, ours and the user's."""
    return _current().entries


def has_published_split(name: str) -> bool:
    """Return whether this is a dataset of our own catalogue, with the split that it came with."""
    entry = registry().get(name)
    return entry is not None and entry is _ours().entries.get(name) and not entry.hold_out


def suites() -> dict[str, list[str]]:
    """Return the names of each suite's datasets."""
    return _current().suites


def gives_way(name: str) -> bool:
    """Return whether this is a name of ours that the user may also have given to something."""
    known = _current()
    return (name in known.entries or name in known.suites) and name not in known.firm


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
    return (path if path.exists() else Path(__file__).parents[3] / path.name).read_bytes()


@cache
def _ours() -> _Registry:
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    listed = yaml.load(_our_content(), loader)
    entries = {name: _entry(name, each, Path()) for name, each in listed["datasets"].items()}
    # LEAR's archives are huge, and have no known checksums.
    full = sorted(name for name, entry in entries.items() if "archive" not in entry.files)
    members = {"builtin": list(BUILTIN), **_suites_of(entries), **listed["suites"], "full": full}
    reserved = ["builtin", *listed["reserved"]]
    return _Registry(entries, members, {n for suite in reserved for n in (suite, *members[suite])})


@cache
def _with_users(path: Path, _content: bytes) -> _Registry:
    listed, ours = read_registry_file(path), _ours()
    entries = {name: _entry(name, each, path.parent) for name, each in listed["datasets"].items()}
    own_suites = _suites_of(entries) | listed["suites"]
    own = {*entries, *own_suites}
    if clashes := (ours.firm & own) | (own_suites.keys() & entries.keys()):
        raise InputError(f"{path}: the name '{min(map(str, clashes))}' is taken. Choose another.")
    entries = {name: entry for name, entry in ours.entries.items() if name not in own} | entries
    for suite, members in listed["suites"].items():
        for member in members:
            if ":" not in member and member not in entries and member not in BUILTIN:
                cause = unknown_name("dataset", member, [*entries, *BUILTIN])
                raise InputError(f"{path}, suite {suite}: {cause}")
    # A suite of ours must not take in the user's dataset in place of the one that it hides.
    left = {
        suite: [name for name in members if name not in own]
        for suite, members in ours.suites.items()
        if suite not in own
    }
    kept = {suite: members for suite, members in left.items() if members}
    return _Registry(entries, kept | own_suites, ours.firm | own)


def _suites_of(entries: dict[str, CatalogueEntry]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for entry in entries.values():
        if entry.suite:
            members.setdefault(entry.suite, []).append(entry.name)
    return members


def _entry(name: str, listed: dict[str, Any], folder: Path) -> CatalogueEntry:
    described = ("suite", "domain", "family", "citation", "terms", "note", "reduced", "reader")
    texts: dict[str, Any] = {key: listed.get(key) for key in described}
    return CatalogueEntry(
        name=name,
        **texts,
        shape=listed.get("shape", {}),
        hold_out=listed.get("hold_out", False),
        files={role: _file(listed["url"], each) for role, each in listed.get("files", {}).items()},
        reading=Reading.among(listed),
        images=RemoteFile(**listed["images"]) if "images" in listed else None,
        path=folder / expand_home(listed["path"]) if "path" in listed else None,
        test=folder / expand_home(listed["test"]) if "test" in listed else None,
    )


def _file(folders: str | list[str], listed: dict[str, Any]) -> RemoteFile:
    first, *others = (
        f"{folder.rstrip('/')}/{quote(listed['name'])}" for folder in _as_list(folders)
    )
    name, sha256, size = listed["name"], listed.get("sha256"), listed.get("size")
    return RemoteFile(name, first, sha256, size, (*others, *_as_list(listed.get("also", []))))


def _as_list(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts

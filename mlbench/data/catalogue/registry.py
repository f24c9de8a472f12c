"""The datasets and suites that have names, and the `datasets.yaml` files that list them.

There are two such files: mlbench's own, and any of the user's.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote

import yaml
from pydantic import AfterValidator, BeforeValidator, model_validator

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import (
    FilePath,
    Location,
    Many,
    Mistake,
    OptionsModel,
    Some,
    Switch,
    Text,
    WholeNumber,
    matching,
)
from mlbench._utils.yaml_file import YamlFile
from mlbench.data.builtin import BUILTIN
from mlbench.data.readers.options import Reading
from mlbench.notes.data import reduced_version, third_held_out
from mlbench.notes.note import Note

# Version 2 only added keys, so a file of version 1 is read as it is.
FORMAT_VERSION = 2
# `full` leaves these out. LEAR's archives are huge and have no known checksums, and the other
# datasets need methods and metrics of their own.
_SUITES_APART = ("lear", "extreme", "hierarchical")
# It also leaves out these, which came later, so that a comparison on `full` keeps its datasets.
_ADDED_AFTER_FULL = ("caves", "hoc", "nlupp-banking", "valueeval23", "xed-en")


@dataclass(frozen=True)
class RemoteFile:
    """A file to download. If its `url` fails, its `other_urls` are tried in turn.

    A file with no `sha256` is verified by its content, and its hash is then recorded. Two versions
    of xz may pack one table differently, so a table that mlbench makes has an `unpacked_sha256`.
    """

    name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    other_urls: tuple[str, ...] = ()
    unpacked_sha256: str | None = None


@dataclass(frozen=True)
class CatalogueEntry:
    """A dataset that has a name: either `files` to download, or a local `path` and any `test`.

    Parameters
    ----------
    files : dict of str to RemoteFile
        By role: labels, train and test; or archive alone, for a LEAR dataset; or the roles that its
        own `reader` knows.
    images : RemoteFile, default=None
        The archive of a LEAR dataset's photographs.
    made_from : RemoteFile, default=None
        The archive of which the `files` are made, where only a mirror has them ready.
    shape : dict of str to int
        Its train and test rows, features and labels, which are listed until it is fetched.
    family : str, default=None
        Datasets of one family have the same examples, so a comparison ranks only one of them.
    reader : str, default=None
        The name of its reader among `CORPUS_READERS`, if it has a format of its own.
    reduced : str, default=None
        How it differs from a larger dataset that has the same name in papers.
    hold_out : bool, default=False
        Whether its test rows are a third that mlbench sets aside.
    """

    name: str
    files: dict[str, RemoteFile] = field(default_factory=dict)
    images: RemoteFile | None = None
    made_from: RemoteFile | None = None
    path: Path | None = None
    test: Path | None = None
    reading: Reading = field(default_factory=Reading)
    shape: dict[str, int] = field(default_factory=dict)
    suite: str | None = None
    family: str | None = None
    domain: str | None = None
    citation: str | None = None
    terms: str | None = None
    note: str | None = None
    reader: str | None = None
    reduced: str | None = None
    hold_out: bool = False

    @property
    def is_lear(self) -> bool:
        return "archive" in self.files

    def caveats(self) -> list[Note]:
        """Say why scores on it do not compare with those that papers give under its name."""
        notes = [reduced_version(self.reduced)] if self.reduced else []
        if self.hold_out:
            notes.append(third_held_out())
        return notes


def _refuse_address(path: Any) -> Any:
    if isinstance(path, str) and "://" in path:  # It is not shown, since it may hold a password.
        raise InputError("an address is no path. Give it as url, with files.")
    return path


def _split_at_commas(members: Any) -> Any:
    return [name.strip() for name in members.split(",")] if isinstance(members, str) else members


# Names become folders and files in the data folder, so none may hold a slash or start with a dot.
_Name = Annotated[
    str, matching(r"\w[\w.-]{0,99}", "a name of letters, digits, dots, dashes and underscores")
]
_Sha256 = Annotated[
    str, matching("[0-9a-fA-F]{64}", "64 hexadecimal digits"), AfterValidator(str.lower)
]
_LocalPath = Annotated[FilePath, BeforeValidator(_refuse_address)]
_Members = Annotated[Many[Text], BeforeValidator(_split_at_commas)]


class _ListedFile(OptionsModel):
    """A file in the dataset's `url` folders. `also` has the full addresses of other copies."""

    name: _Name
    size: WholeNumber | None
    sha256: _Sha256 | None
    also: Some[Text] = ()

    def in_folders(self, folders: tuple[str, ...]) -> RemoteFile:
        first, *others = (f"{folder.rstrip('/')}/{quote(self.name)}" for folder in folders)
        return RemoteFile(self.name, first, self.sha256, self.size, (*others, *self.also))


class _ListedFiles(OptionsModel):
    train: _ListedFile
    test: _ListedFile | None = None
    labels: _ListedFile | None = None


class _Shape(OptionsModel):
    train: WholeNumber | None = None
    test: WholeNumber | None = None
    features: WholeNumber | None = None
    labels: WholeNumber | None = None


class _ListedDataset(Reading):
    """A dataset's keys: the options of reading, and these."""

    path: _LocalPath | None = None
    test: _LocalPath | None = None
    url: Some[Text] = ()
    files: _ListedFiles | None = None
    shape: _Shape = _Shape.model_construct()
    suite: _Name | None = None
    family: _Name | None = None
    domain: Text | None = None
    citation: Text | None = None
    terms: Text | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def _require_one_place(self) -> Self:
        places = self.model_fields_set & {"path", "test", "url", "files"}
        if places not in ({"path"}, {"path", "test"}, {"url", "files"}):
            raise InputError("give either path, with any test, or both url and files.")
        return self

    def entry(self, name: str) -> CatalogueEntry:
        # Every other key is a field of the entry too, and passes as it is.
        converted = {*Reading.model_fields, "url", "files", "shape"}
        plain = {key: value for key, value in self if key not in converted}
        listed_files = dict(self.files or {})
        return CatalogueEntry(
            name=name,
            files={role: file.in_folders(self.url) for role, file in listed_files.items() if file},
            reading=self.changed(),
            shape=self.shape.model_dump(exclude_none=True),
            **plain,
        )


class CatalogueFile(OptionsModel):
    """A user's `datasets.yaml`."""

    format_version: WholeNumber = FORMAT_VERSION
    datasets: Mapping[_Name, _ListedDataset] = {}
    suites: Mapping[_Name, _Members] = {}

    def entries(self) -> dict[str, CatalogueEntry]:
        return {name: dataset.entry(name) for name, dataset in self.datasets.items()}

    def suite_locations(self) -> dict[str, Location]:
        """Say where the file names each suite."""
        locations: dict[str, Location] = {}
        for name, dataset in self.datasets.items():
            if dataset.suite:
                locations.setdefault(dataset.suite, ("datasets", name, "suite"))
        return locations | {suite: ("suites", suite) for suite in self.suites}

    def all_suites(self) -> dict[str, list[str]]:
        """Return the suites that datasets join by their `suite` key, and then the listed ones."""
        joined: dict[str, list[str]] = {}
        for name, dataset in self.datasets.items():
            if dataset.suite:
                joined.setdefault(dataset.suite, []).append(name)
        return joined | {suite: list(members) for suite, members in self.suites.items()}


class _OurFile(_ListedFile):
    """LEAR's archives have no known size or checksum, nor have the tables that mlbench makes."""

    size: WholeNumber | None = None
    sha256: _Sha256 | None = None
    unpacked_sha256: _Sha256 | None = None

    def in_folders(self, folders: tuple[str, ...]) -> RemoteFile:
        return replace(super().in_folders(folders), unpacked_sha256=self.unpacked_sha256)


class _OurDataset(_ListedDataset):
    """A dataset of our own catalogue, with the keys that only it may use."""

    files: dict[str, _OurFile]  # type: ignore[assignment]
    images: RemoteFile | None = None
    made_from: RemoteFile | None = None
    reader: Text | None = None
    reduced: Text | None = None
    hold_out: Switch = False


class OurCatalogueFile(CatalogueFile):
    """mlbench's own `datasets.yaml`."""

    datasets: Mapping[_Name, _OurDataset]


@dataclass(frozen=True)
class _Registry:
    """`clashes` says why a name cannot be used: it, or a member of its suite, has two meanings."""

    entries: dict[str, CatalogueEntry]
    suites: dict[str, list[str]]
    clashes: dict[str, str] = field(default_factory=dict)


def registry() -> dict[str, CatalogueEntry]:
    """Return the entry of each named dataset, ours and the user's."""
    return _current().entries


def suites() -> dict[str, list[str]]:
    """Return the names of each suite's datasets."""
    return _current().suites


def is_our_name(name: str) -> bool:
    """Return whether mlbench itself gives this name to a dataset or a suite."""
    return name in BUILTIN or name in _ours().entries or name in _ours().suites


def refuse_clash_in_catalogue(name: str) -> None:
    """Refuse a name that both the user's file and ours give, or a suite of theirs that has one."""
    if name in _current().clashes:
        raise InputError(_current().clashes[name])


def has_published_split(name: str) -> bool:
    """Return whether this is a dataset of our own catalogue, with the split that it came with."""
    entry = _ours().entries.get(name)
    return entry is not None and not entry.hold_out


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
    # Every command reads this long file, so it takes the quick loader, which keeps no lines.
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    listed = OurCatalogueFile.model_validate(yaml.load(_our_content(), loader))
    entries = listed.entries()
    full = sorted(
        name
        for name, entry in entries.items()
        if entry.suite not in _SUITES_APART and name not in _ADDED_AFTER_FULL
    )
    return _Registry(entries, {"builtin": list(BUILTIN), **listed.all_suites(), "full": full})


@cache
def _with_users(path: Path, _content: bytes) -> _Registry:
    """Read the user's file. Its content is only the cache's key, so that an edit is seen."""
    file = YamlFile(path, FORMAT_VERSION)
    listed = file.read(CatalogueFile)
    locations: dict[str, Location] = {name: ("datasets", name) for name in listed.datasets}
    mistakes = _unknown_members(listed)
    for suite, location in listed.suite_locations().items():
        if suite in listed.datasets:
            cause = f"the name '{suite}' is taken. Choose another."
            mistakes.append(Mistake(location, cause, is_in_key=True))
        locations[suite] = location
    if mistakes:
        raise file.error(mistakes)

    # Any release may add a name that the user has already. Their other names must still work.
    clashes = {}
    for name in filter(is_our_name, locations):
        clashes[name] = (
            f"{file.place(locations[name], is_in_key=True)}: '{name}' is one of mlbench's names "
            "too. Rename yours."
        )
    own_suites = listed.all_suites()
    for suite, members in own_suites.items():
        for member in members:
            if member in clashes:
                clashes.setdefault(suite, clashes[member])

    entries = {name: entry for name, entry in listed.entries().items() if not is_our_name(name)}
    suites = {name: members for name, members in own_suites.items() if not is_our_name(name)}
    return _Registry(_ours().entries | entries, _ours().suites | suites, clashes)


def _unknown_members(listed: CatalogueFile) -> list[Mistake]:
    known = [*_ours().entries, *listed.datasets, *BUILTIN]
    mistakes = []
    for suite, members in listed.suites.items():
        for index, member in enumerate(members):
            # A name with a colon has descriptors or image features, which may be made later.
            if ":" not in member and member not in known:
                cause = str(unknown_name("dataset", member, known, 10))
                mistakes.append(Mistake(("suites", suite, index), cause))
    return mistakes

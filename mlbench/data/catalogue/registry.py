"""The datasets and suites that have names: those of our `datasets.yaml`, and of the user's."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import Location, Mistake
from mlbench._utils.yaml_file import YamlFile
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue.entries import (
    FORMAT_VERSION,
    CatalogueEntry,
    CatalogueFile,
    OurCatalogueFile,
)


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
    # LEAR's archives are huge, and have no known checksums.
    full = sorted(name for name, entry in entries.items() if not entry.is_lear)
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

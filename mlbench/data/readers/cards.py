"""What Hugging Face's descriptions of a dataset declare: its splits' files, and its classes' names.

A description is the YAML at the top of README.md, a dataset_info(s).json, or the same JSON within
an Arrow or Parquet file. Whatever has another shape declares nothing, as most READMEs do not.
"""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few
from mlbench.data.files.shards import ClassNames
from mlbench.data.files.sources import Source

DESCRIPTIONS = ("README.md", "dataset_infos.json", "dataset_info.json")
# As far as from data/en/train/0000.parquet to its README.
_MOST_FOLDERS_UP = 4
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)


@dataclass(frozen=True)
class Card:
    """The names of each split's files, if they are declared, and the names of the classes."""

    splits: Mapping[str, list[str]] = field(default_factory=dict)
    class_names: ClassNames = field(default_factory=dict)


def read_card(where: str, sources: Mapping[str, Source], root: str) -> Card:
    """Read the descriptions in the folder `root`, and refuse several configurations."""
    header = _header(sources, root)
    configurations = _configurations(header, sources, root)
    if len(configurations) > 1:
        raise InputError(
            f"{where}: it has {len(configurations)} configurations "
            f"({first_few(list(configurations))}). Give the folder or the file of one, or keep "
            "only its files."
        )
    chosen, splits = next(iter(configurations.items()), (None, {}))
    return Card(splits, _described_classes(header, sources, root, chosen))


def class_names_around(file: Path) -> ClassNames:
    """Return the names that are declared for a file by the dataset in whose folder it lies.

    The user may have given just that file, or a subfolder such as `data`.
    """
    file = file.parent.resolve() / file.name  # A downloaded file may itself be a link.
    for folder in file.parents[:_MOST_FOLDERS_UP]:
        # Descriptions that were not asked for must not stop the reading.
        with suppress(InputError, OSError):
            present = [name for name in DESCRIPTIONS if (folder / name).is_file()]
            sources = {name: Source.of_file(folder / name) for name in present}
            header, name = _header(sources, ""), file.relative_to(folder).as_posix()
            chosen = next(iter(_configurations(header, [name], "")), None)
            is_in_usual_place = "configs" not in header and posixpath.dirname(name) in ("", "data")
            if chosen is not None or is_in_usual_place:
                class_names = _described_classes(header, sources, "", chosen)
                if class_names:
                    return class_names
    return {}


def _header(sources: Mapping[str, Source], root: str) -> Mapping[str, Any]:
    readme = sources.get(root + "README.md")
    return front_matter(readme) if readme else {}


def _configurations(
    header: Mapping[str, Any], names: Collection[str], root: str
) -> dict[str, dict[str, list[str]]]:
    """Return the splits of each configuration that has any of these files."""
    configurations = {}
    for configuration in _as_list(header.get("configs")):
        splits = _split_files(configuration, names, root)
        if any(splits.values()):
            configurations[str(configuration.get("config_name", "default"))] = splits
    return configurations


def _described_classes(
    header: Mapping[str, Any], sources: Mapping[str, Source], root: str, chosen: str | None
) -> ClassNames:
    _, infos, info = (sources.get(root + name) for name in DESCRIPTIONS)
    described = _as_list(header.get("dataset_info"))
    if not described and infos:
        for name, entry in _mapping(_parsed(infos.read())).items():
            described.append({**_mapping(entry), "config_name": name})
    elif not described and info:
        described = [_parsed(info.read())]
    if len(described) > 1:
        described = [entry for entry in described if _mapping(entry).get("config_name") == chosen]
    return _class_names(described[0]) if described else {}


def front_matter(readme: Source) -> Mapping[str, Any]:
    """Return the YAML at the top of a README, with every value as text."""
    found = _FRONT_MATTER.match(readme.text())
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        return _mapping(yaml.load(found[1], loader)) if found else {}
    except (yaml.YAMLError, RecursionError):
        return {}


def embedded_class_names(metadata: Mapping[bytes, bytes] | None) -> ClassNames:
    """Return the names that the metadata of an Arrow or Parquet file declares."""
    described = _mapping(_parsed((metadata or {}).get(b"huggingface", b"{}")))
    return _class_names(described.get("info"))


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


# The splits


def _split_files(configuration: Any, names: Collection[str], root: str) -> dict[str, list[str]]:
    """Return the files that each split's patterns match. A bare pattern is of the training rows."""
    folder = posixpath.join(root, str(_mapping(configuration).get("data_dir", "")))
    splits: dict[str, list[str]] = {}
    for entry in _as_list(_mapping(configuration).get("data_files")):
        declared = _mapping(entry) or {"path": entry}
        files = splits.setdefault(str(declared.get("split", "train")), [])
        for pattern in _as_list(declared.get("path")):
            whole = posixpath.normpath(posixpath.join(folder, str(pattern)))
            files += [name for name in names if _matches(name, whole)]
    return splits


def _matches(name: str, pattern: str) -> bool:
    """Match a glob, in which only ** reaches into folders, and may stand for none."""
    if "**" in pattern:
        return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)


# The classes


def _class_names(info: Any) -> ClassNames:
    """Find the columns that are a `ClassLabel` or a list of them. A field is `record.field`."""
    features = _mapping(info).get("features")
    find = _classes_in_yaml if isinstance(features, list) else _classes_in_json
    class_names = {}
    for path, names in find(features, ()):
        if isinstance(names, dict):  # by their numbers
            names = [names.get(str(number)) for number in range(len(names))]
        if isinstance(names, list) and names and None not in names:
            class_names[".".join(path)] = list(map(str, names))
    return class_names


def _classes_in_json(feature: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each class's column and names. A list is a List, a LargeList, a Sequence or [...]."""
    match feature:
        case {"_type": "ClassLabel", "names": names}:
            yield path, names
        case {"_type": str(), "feature": inner} | [inner]:
            yield from _classes_in_json(inner, path)
        case dict():
            for key, inner in feature.items():
                yield from _classes_in_json(inner, (*path, key))


def _classes_in_yaml(feature: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Do the same where each column has a `name`, and a key such as `dtype` or `sequence`."""
    match feature:
        case {"class_label": {"names": names}}:
            yield path, names
        case {"name": str(name), **kind}:
            yield from _classes_in_yaml(kind, (*path, name))
        case dict() | list():
            for inner in feature.values() if isinstance(feature, dict) else feature:
                yield from _classes_in_yaml(inner, path)

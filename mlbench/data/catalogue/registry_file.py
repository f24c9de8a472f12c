"""The rules of a user's `datasets.yaml`."""

from pathlib import Path
from typing import Any

import yaml

from mlbench._utils.errors import InputError
from mlbench._utils.yaml_rules import (
    READING_RULES,
    mapping,
    matching,
    number,
    read_yaml,
    record,
    some,
    text,
    texts,
)

FORMAT_VERSION = 2


def read_registry_file(path: Path) -> dict[str, Any]:
    """Return its `datasets` and `suites`."""
    return {"datasets": {}, "suites": {}} | (read_yaml(path, _FILE, FORMAT_VERSION) or {})


def _members(node: yaml.Node) -> list[str]:
    found = texts(node)
    return [name.strip() for name in found.split(",")] if isinstance(found, str) else found


def _dataset(node: yaml.Node) -> dict[str, Any]:
    found = _DATASET(node)
    places = found.keys() & {"path", "test", "url", "files"}
    if places not in ({"path"}, {"path", "test"}, {"url", "files"}):
        raise InputError("give either path, with any test, or both url and files.")
    if any("://" in found.get(key, "") for key in ("path", "test")):
        raise InputError("an address is no path. Give it as url, with files.")
    return found


_name = matching(r"\w[\w.-]{0,99}", "a name of letters, digits, dots, dashes and underscores")
_REMOTE = record(
    {
        "name": _name,
        "size": number,
        "sha256": matching("[0-9a-fA-F]{64}", "64 hexadecimal digits", str.lower),
        "also": some(text),
    },
    needed=("name", "size", "sha256"),
)
_DATASET = record(
    {
        **dict.fromkeys(("path", "domain", "citation", "terms", "note"), text),
        "url": some(text),
        **READING_RULES,
        "suite": _name,
        "family": _name,
        "files": record(dict.fromkeys(("train", "test", "labels"), _REMOTE), needed=["train"]),
        "shape": record(dict.fromkeys(("train", "test", "features", "labels"), number)),
    }
)
_FILE = record(
    {
        "format_version": number,
        "datasets": mapping(_name, _dataset),
        "suites": mapping(_name, _members),
    }
)

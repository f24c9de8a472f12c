"""The rules of an experiment file. docs/experiments.md describes its keys."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import option, speaking
from mlbench._utils.yaml_rules import (
    READING_RULES,
    Rule,
    each,
    mapping,
    matching,
    number,
    pairs,
    read_yaml,
    record,
    scalar,
    some,
    text,
)
from mlbench.data.loading import expand_names, is_path, own_path_first
from mlbench.data.readers.options import Reading
from mlbench.methods.own.importing import look_in
from mlbench.methods.spec import MethodSpec, parse_methods, without_repeats
from mlbench.runs.options.experiment import SPLIT_KEYS, Comparing, Experiment
from mlbench.runs.options.schema import FIELDS, read_field

FORMAT_VERSION = 1
_MAX_SWEPT = 10_000
_NEEDED = ("datasets", "methods")
_PART_NAME = matching(r"\w[\w-]{0,59}", "a name of letters, digits and hyphens")


def read_parts(path: Path, needs_all_data: bool = True) -> list[Experiment]:
    """Read the file's parts, or else the whole. Paths and modules are looked for beside it.

    Without `needs_all_data`, the caller checks that the datasets which it uses exist.
    """
    if not path.is_file():
        raise InputError(
            f"{path}: there is no such experiment file. Or did you mean {option('method')} or "
            f"{option('dataset')}?"
        )
    folder = path.parent
    look_in(folder.resolve())
    expand = partial(_expanded, needs_all_data)
    rules: dict[str, Rule] = {
        "datasets": some(partial(_datasets, path, expand)),
        "methods": _all_methods,
        **{key: partial(_option, key) for key in FIELDS if key != "out"},
        "compare": some(partial(_comparing, path)),
    }
    at_top: dict[str, Rule] = rules | {"format_version": number, "out": partial(_option, "out")}
    at_top["parts"] = mapping(_PART_NAME, lambda node: node)

    def read(node: yaml.Node) -> list[Experiment]:
        has_parts = any(key.value == "parts" and value.value for key, value in pairs(node))
        shared = record(at_top, needed=() if has_parts else _NEEDED)(node)
        if not has_parts:
            return [_experiment(folder, shared, {}, "")]
        own = record(rules, needed=[key for key in _NEEDED if key not in shared])

        def part(name: str, node: yaml.Node) -> Experiment:
            if not node.value:  # it takes everything from the top
                node = yaml.MappingNode(node.tag, [], node.start_mark)
            return _experiment(folder, shared, own(node), name)

        return each((partial(part, name), node) for name, node in shared["parts"].items())

    with speaking("yaml"):
        parts = read_yaml(path, read, FORMAT_VERSION)
    if parts is None:
        raise InputError(f"{path}: it is empty. It needs datasets and methods.")
    return parts


def _experiment(folder: Path, shared: dict[str, Any], own: dict[str, Any], name: str) -> Experiment:
    """A part's own keys replace the shared ones, but those under `compare` join them."""
    found = shared | own
    options = {key: found[key] for key in FIELDS if key in found}
    if "out" in options:
        options["out"] = folder / options["out"]
    comparings = [
        replace(both[-1], keys={**both[0].keys, **both[-1].keys}, part=name)
        for both in product(*filter(None, (shared.get("compare"), own.get("compare"))))
        if both
    ]
    experiment = Experiment.of(_joined(found["datasets"]), found["methods"], options)
    return replace(experiment, comparings=comparings)


def _comparing(file: Path, node: yaml.Node) -> Comparing:
    """Only the command knows the keys, so it checks them."""

    def values(item: yaml.Node) -> list[str]:
        if isinstance(item, yaml.MappingNode):
            return [f"{key}={value}" for key, value in mapping(text, text)(item).items()]
        return some(scalar)(item)

    keys = mapping(text, values)(node)
    return Comparing(keys, f"{file}, line {node.start_mark.line + 1}", file.parent)


def _option(key: str, node: yaml.Node) -> Any:
    if FIELDS[key].repeats and isinstance(node, yaml.SequenceNode):
        # Each item is tried alone first, so that a mistake is placed on its own line.
        some(lambda item: FIELDS[key].rule(text(item)))(node)
        return read_field(key, list(map(text, node.value)))
    return read_field(key, text(node))


def _joined(lists: Sequence[Sequence[Any]]) -> list[Any]:
    return [item for part in lists for item in part]


def _expanded(must_exist: bool, name: str) -> list[str]:
    try:
        return expand_names([name])
    except InputError:
        if must_exist or not name:
            raise
        return [name]


def _names(folder: Path, expand: Callable[[str], list[str]], node: yaml.Node) -> list[str]:
    whole = text(node)
    items = (
        [whole]
        if "," not in whole or (folder / whole).exists()
        else map(str.strip, whole.split(","))
    )
    names = []
    for item in (own_path_first(item, folder) for item in items):
        beside = folder / expand_home(item)
        is_file = is_path(item) and (
            beside.exists() or beside.suffix or "/" in item or os.sep in item
        )
        # Spelt so, a file is not taken for the dataset of the same name.
        names += expand(str(beside.absolute()) if is_file else item)
    return names


def _datasets(
    file: Path, expand: Callable[[str], list[str]], node: yaml.Node
) -> list[dict[str, Any]]:
    """Return the arguments of a DatasetEntry for each dataset."""
    folder = file.parent
    placed = {"place": f"{file}, line {node.start_mark.line + 1}", "words": "yaml"}
    if not isinstance(node, yaml.MappingNode):
        return [{"source": name, **placed} for name in _names(folder, expand, node)]
    rules = {"dataset": some(partial(_names, folder, expand)), **READING_RULES}
    rules |= {key: partial(_option, key) for key in SPLIT_KEYS}
    rules["test"] = lambda node: expand(str((folder / expand_home(text(node))).absolute()))[0]
    found = record(rules, needed=["dataset"])(node)
    names = _joined(found.pop("dataset"))
    reading = Reading.of(**{key: found.pop(key, None) for key in vars(Reading())})
    for name in (name for name in names if not is_path(name)):
        if reading.given().keys() - {"independent"} or "test" in found:
            raise InputError(f"{name} is no file, so it takes only seeds, folds and independent.")
    return [{"source": name, "reading": reading, **placed, **found} for name in names]


_METHOD = record(
    {
        "method": text,
        "name": text,
        "settings": mapping(text, scalar),
        "grid": mapping(text, some(scalar)),
        "sweep": mapping(text, some(scalar)),
    },
    needed=["method"],
)


def _all_methods(node: yaml.Node) -> list[MethodSpec]:
    return without_repeats(_joined(some(_methods)(node)))


def _methods(node: yaml.Node) -> list[MethodSpec]:
    if not isinstance(node, yaml.MappingNode):
        return parse_methods([text(node)])
    found = _METHOD(node)
    parse_methods([found["method"]], alone=True)

    def check(key: str, item: yaml.Node) -> None:
        # A nested setting, such as base__C, exists only beside the one that names its estimator.
        parent, fixed = key.partition("__")[0], found.get("settings", {})
        beside = [f"{parent}={fixed[parent]}"] if parent != key and parent in fixed else []
        parse_methods([found["method"]], [*beside, f"{key}={scalar(item)}"], alone=True)

    groups = (value for key, value in pairs(node) if isinstance(value, yaml.MappingNode))
    each(
        (some(partial(check, key.value)), value) for group in groups for key, value in pairs(group)
    )
    settings = [f"{key}={value}" for key, value in found.get("settings", {}).items()]
    settings += [f"{key}={'|'.join(values)}" for key, values in found.get("grid", {}).items()]
    swept = [
        [f"{key}={value}" for value in values] for key, values in found.get("sweep", {}).items()
    ]
    if math.prod(map(len, swept)) > _MAX_SWEPT:
        raise InputError(f"this sweep has over {_MAX_SWEPT:,} settings. Split it up.")
    specs = []
    for point in product(*swept):
        for spec in parse_methods([found["method"]], [*settings, *point]):
            specs.append(
                replace(spec, name=" ".join([found["name"], *point])) if "name" in found else spec
            )
    return specs

"""Reading a method with its settings from text such as `lrml:theta=2,C=0.01`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.errors import InputError, unknown_name
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.own.method import OwnMethod
from mlbench.methods.registry import SUITES, Method, named_methods
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import check_settings
from mlbench.methods.space import Grid, listed
from mlbench.methods.trainer import Trainer

_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class MethodSpec:
    """A method, its name in results, and the settings that the user fixed or `opened` to tuning.

    `specification` says what was run, whatever it was named. `candidates` has the user's own grids.
    """

    name: str
    specification: str
    method: Method | OwnMethod = field(compare=False)
    fixed: dict[str, Any]
    opened: frozenset[str] = frozenset()
    candidates: dict[str, tuple[Any, ...]] = field(default_factory=dict)

    def revisions(self) -> dict[str, int]:
        """Return the revision of each built-in method that its numbers depend on, by name."""
        return self.method.revisions()

    def grids(self, protocol: str) -> dict[str, Grid]:
        model = self.method.build(self.fixed)
        usual = model._grids(protocol)
        extra = {
            name: grid
            for name, grid in model._optional_grids().items()
            if name in self.opened and name not in usual
        }
        own = {name: listed(*values, ordered=False) for name, values in self.candidates.items()}
        # The user's grid takes the place of the method's, or else goes first.
        ordered = (
            {name: grid for name, grid in own.items() if name not in usual} | extra | usual | own
        )
        return {name: grid for name, grid in ordered.items() if name not in self.fixed}

    def optional_grids(self) -> dict[str, Grid]:
        return self.method.build(self.fixed)._optional_grids()

    def trainer(self, X: Matrix, Y: Array, seed: int = 0) -> Trainer:
        """Every `random_state` that the user has not fixed takes the seed."""

        def build(settings: Mapping[str, Any]) -> MultiLabelClassifier:
            given = {**self.fixed, **settings}
            return self.method.build(given)._seeded(seed, given)

        return Trainer(build, self.grids, TrainingRows(X, np.asarray(Y, dtype=bool)))


def parse_methods(
    texts: Iterable[str], more: Sequence[str] = (), alone: bool = False
) -> list[MethodSpec]:
    """Read names, suites and comma lists of them. Each gets `more` settings, as key=value.

    With `alone`, each value is checked, but not whether it goes with the others.
    """
    named = named_methods()
    return without_repeats(
        _parse_one(method, [*settings, *more], named, alone)
        for text in texts
        for name, settings in _split(text)
        for method in SUITES.get(name, [name])
    )


def without_repeats(specs: Iterable[MethodSpec]) -> list[MethodSpec]:
    by_name: dict[str, MethodSpec] = {}
    for spec in specs:
        if by_name.setdefault(spec.name, spec) != spec:
            raise InputError(f"Two methods are named '{spec.name}'. Give each its own.")
    return list(by_name.values())


def _split(text: str) -> list[tuple[str, list[str]]]:
    """Split at commas; an item with `=` and no colon before it continues the method before."""
    methods: list[tuple[str, list[str]]] = []
    for item in filter(None, map(str.strip, text.split(","))):
        if "=" in item.partition(":")[0]:
            if not methods:
                raise InputError(f"'{item}' follows no method. Write, for example, lrml:{item}.")
            methods[-1][1].append(item)
        else:
            name, _, setting = item.partition(":")
            methods.append((name.strip(), [setting] if setting else []))
    if not methods:
        raise InputError("A method's name is empty. `mlbench methods` lists the names.")
    return methods


def _find(
    name: str, settings: list[str], named: Mapping[str, Method | OwnMethod]
) -> tuple[str, Method | OwnMethod, list[str]]:
    """Tell `method:key=value` from `module:Class` and `module:Class:key=value`."""
    if name in named:
        return name, named[name], settings
    attribute, _, setting = (settings[0] if settings else "").partition(":")
    if not attribute or "=" in attribute or ("-" in name and get_close_matches(name, named)):
        if name.partition(".")[2][-1:].isalpha() and not settings:
            raise InputError(f"A class is named with a colon: {':'.join(name.rsplit('.', 1))}.")
        raise unknown_name("method", name, [*named, *SUITES])
    reference = f"{name}:{attribute.strip()}"
    return reference, OwnMethod(reference), [*filter(None, [setting]), *settings[1:]]


def _parse_one(
    name: str, settings: list[str], named: Mapping[str, Method | OwnMethod], alone: bool
) -> MethodSpec:
    name, method, settings = _find(name, settings, named)
    known = [*method.build({}).get_params(), "name"]
    given: dict[str, str] = {}
    for setting in settings:
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in known:
            raise unknown_name(f"{name} setting", key, known)
        if not value or key in given:
            raise InputError(f"{name}: give '{key}' one value, as {key}=VALUE.")
        given[key] = value
    alias = given.pop("name", None)

    opened = frozenset(key for key, value in given.items() if value == "tune")
    values = {
        key: tuple(map(_parse_value, given[key].split("|")))
        for key in sorted(given.keys() - opened)
    }
    fixed = {key: each[0] for key, each in values.items() if len(each) == 1}
    candidates = {key: each for key, each in values.items() if len(each) > 1}
    spelt = {key: "|".join(map(str, each)) for key, each in values.items()}
    specification = _spell(name, spelt | dict.fromkeys(opened, "tune"))
    spec = MethodSpec(
        alias or _spell(name, given), specification, method, fixed, opened, candidates
    )
    try:
        for trial in [{key: value} for key, each in candidates.items() for value in each] or [{}]:
            if not alone:
                method.build(fixed | trial)._check_settings()
            elif isinstance(method, Method):
                check_settings(fixed | trial)
        for key in () if alone else sorted(opened - spec.grids("tuned").keys()):
            raise InputError(f"'{key}' has no search space. Give it a value.")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return spec


def _spell(method: str, settings: dict[str, Any]) -> str:
    joined = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{method}:{joined}" if joined else method


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)

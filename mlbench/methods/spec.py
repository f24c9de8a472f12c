"""Reading a method with its settings from text such as `lrml:theta=2,C=0.01`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError, unknown_name
from mlbench.estimator.base import MultiLabelClassifier, is_users_own
from mlbench.estimator.constraints import (
    Constraint,
    EstimatorConstraint,
    check_each_param,
    constraints_of,
)
from mlbench.estimator.params import set_seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, as_ranges
from mlbench.estimator.trainer import Trainer
from mlbench.methods.own.code import is_importable
from mlbench.methods.own.importing import look_in_current_folder
from mlbench.methods.own.loading import Reference
from mlbench.methods.own.method import OwnMethod
from mlbench.methods.registry import (
    METHODS,
    SHORT_NAMES,
    SUITES,
    Method,
    built_in_name,
    earlier_claim,
    named_methods,
    revisions_of,
)

_WORDS = {"true": True, "false": False, "none": None}


@runtime_checkable
class NamesMembers(Protocol):
    """An estimator whose members are given as `run` takes methods."""

    def named_members(self) -> "list[MethodSpec]":
        """Read those that are given as text, which imports any that are the user's."""


@dataclass(frozen=True)
class MethodSpec:
    """A method as the user asked for it.

    Attributes
    ----------
    name : str
        Its name in results.
    specification : str
        What was asked for, in one spelling, whatever it was named.
    method : Method or OwnMethod
        What makes its estimators.
    fixed : dict
        The settings that were given one value.
    opened : frozenset of str
        The settings that were given as `tune`.
    candidates : dict of tuple
        The settings that were given several values to choose among.
    """

    name: str
    specification: str
    method: Method | OwnMethod = field(compare=False)
    fixed: dict[str, Any]
    opened: frozenset[str] = frozenset()
    candidates: dict[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def built_in_name(self) -> str | None:
        """The name of its built-in method, or None if it is the user's own."""
        return built_in_name(self.method.estimator) if isinstance(self.method, Method) else None

    def revisions(self) -> dict[str, int]:
        """Return the revision of each built-in method that its numbers depend on, by name."""
        if not isinstance(self.method, Method):
            return self.method.revisions()
        revisions: dict[str, int] = {}
        for estimator in self.variants():
            revisions |= revisions_of(estimator)
        for part in self.parts:
            if isinstance(part, OwnMethod):
                revisions |= part.revisions()
        return revisions

    # Cached, so that a worker need not build the user's estimator before its run begins.
    @cached_property
    def parts(self) -> list[Method | OwnMethod]:
        """Its method, and all those that its settings name, as a base learner or a member."""
        values = [*self.fixed.values(), *chain.from_iterable(self.candidates.values())]
        named = [OwnMethod(str(each)) for each in values if isinstance(each, Reference)]
        ensembles = (each for each in self.variants() if isinstance(each, NamesMembers))
        members = [spec for each in ensembles for spec in each.named_members()]
        return [self.method, *named, *(part for spec in members for part in spec.parts)]

    @property
    def can_be_saved(self) -> bool:
        """Whether a model file can hold it, as far as is known before it is fitted."""
        return all(part.can_be_saved for part in self.parts)

    def code_hashes(self) -> dict[str, str]:
        """Hash whatever code it runs that is not mlbench's, by its module's name."""
        return {name: each for part in self.parts for name, each in part.code_hashes().items()}

    def own_files(self) -> dict[str, bytes]:
        """Return the files that it needs and that are not installed, by their relative paths."""
        return {path: each for part in self.parts for path, each in part.own_files().items()}

    def libraries(self) -> list[str]:
        """Name the libraries that its numbers depend on, beside those that every method uses."""
        ours = (part for part in self.parts if isinstance(part, Method))
        return sorted({name for part in ours for name in part.libraries})

    def variants(self) -> list[MultiLabelClassifier]:
        """Build an estimator for each of the user's candidates, or one if there are none."""
        trials = [{key: value} for key, values in self.candidates.items() for value in values]
        return [self.method.build(self.fixed | trial) for trial in trials or [{}]]

    def search_space(
        self, replacements: Mapping[str, SearchRange | None] | None = None
    ) -> dict[str, SearchRange]:
        """Return the ranges to search. A protocol may replace the method's, or drop one by None."""
        declared = self.declared_space(self.method.build(self.fixed))
        replaced = {**declared, **(replacements or {})}
        usual = {name: values for name, values in replaced.items() if values is not None}
        requested = {
            name: values
            for name, values in self.optional_search_space().items()
            if name in self.opened and name not in usual
        }
        own = {name: SearchRange.of(*each, ordered=False) for name, each in self.candidates.items()}
        # The user's candidates take the place of the method's range, or else go first.
        first = {name: values for name, values in own.items() if name not in usual}
        space = first | requested | usual | own
        return {name: values for name, values in space.items() if name not in self.fixed}

    def declared_space(self, estimator: MultiLabelClassifier) -> dict[str, SearchRange]:
        """Return an estimator's ranges. A built-in method adds none to the user's own estimator."""
        is_users = self.built_in_name is None and "search_space" in vars(estimator)
        if is_users and not is_users_own(estimator, "get_search_space"):
            return as_ranges(estimator.search_space)
        return as_ranges(estimator.get_search_space())

    def optional_search_space(self) -> dict[str, SearchRange]:
        """Return the ranges that are searched only on request."""
        model = self.method.build(self.fixed)
        ranges, params = as_ranges(model.optional_search_space), model.get_params()
        return {name: values for name, values in ranges.items() if name in params}

    def trainer(self, X: Matrix, Y: Array) -> Trainer:
        """Prepare to fit these features and labels, with the seed 0."""
        return self.trainer_on(TrainingRows(X, np.asarray(Y, dtype=bool)), seed=0)

    def trainer_on(self, rows: TrainingRows, seed: int) -> Trainer:
        """Prepare to fit these rows. Every `random_state` that is not fixed takes the seed."""

        def build(settings: Mapping[str, Any]) -> MultiLabelClassifier:
            given = {**self.fixed, **settings}
            estimator = self.method.build(given)
            set_seed(estimator, seed, given)
            return estimator

        return Trainer(build, rows)


def parse_methods(
    texts: Iterable[str], more: Sequence[str] = (), alone: bool = False, ours: bool = False
) -> list[MethodSpec]:
    """Read names, suites and comma lists of them. Each gets `more` settings, as key=value.

    With `alone`, each value is checked, but not whether it goes with the others. A name that a
    user's module or package had before it became ours stays theirs, unless `ours` is true.
    """
    named, specs = named_methods(), []
    for name, own in chain.from_iterable(map(_split, texts)):
        settings = [*own, *more]
        if _names_an_attribute(name, own):
            specs.append(_parse_one(name, settings, {}, alone))
        elif not ours and (claim := earlier_claim(name)):
            spec = _parse_one(name, settings, {name: OwnMethod(claim)}, alone)
            specification = claim + spec.specification.removeprefix(name)
            specs.append(replace(spec, specification=specification))
        else:
            specs += [_parse_one(each, settings, named, alone) for each in SUITES.get(name, [name])]
    return without_repeats(specs)


def _names_an_attribute(name: str, settings: Sequence[str]) -> bool:
    """Tell whether this is `module:Class`, for a module of the user's that has one of our names."""
    if name not in {*METHODS, *SUITES} or not settings or "=" in settings[0].partition(":")[0]:
        return False
    look_in_current_folder()
    return is_importable(name)


def without_repeats(specs: Iterable[MethodSpec]) -> list[MethodSpec]:
    """Keep one of each method, and refuse two different ones with the same name."""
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
    is_misspelt = "-" in name and get_close_matches(name, [*named, *SHORT_NAMES])
    if not attribute or "=" in attribute or is_misspelt:
        if name.partition(".")[2][-1:].isalpha() and not settings:
            raise InputError(f"A class is named with a colon: {':'.join(name.rsplit('.', 1))}.")
        raise unknown_name("method", name, [*named, *SHORT_NAMES, *SUITES])
    reference = f"{name}:{attribute.strip()}"
    return reference, OwnMethod(reference), [*filter(None, [setting]), *settings[1:]]


def _parse_one(
    name: str, settings: list[str], named: Mapping[str, Method | OwnMethod], alone: bool
) -> MethodSpec:
    short, (name, implied) = (
        name,
        (name, {}) if name in named else SHORT_NAMES.get(name, (name, {})),
    )
    name, method, settings = _find(name, settings, named)
    default = method.build({})
    constraints = constraints_of(default)
    pairs = [[part.strip() for part in setting.partition("=")[::2]] for setting in settings]
    # A setting that names an estimator brings that one's settings too, as in base__C.
    read = {key: _parse_value(text.split("|")[0], constraints.get(key)) for key, text in pairs}
    nested = {key: value for key, value in read.items() if isinstance(value, Reference)}
    known = [*(method.build(nested) if nested else default).get_params(), "name"]
    given: dict[str, str] = {}
    for key, value in pairs:
        if key not in known:
            raise unknown_name(f"{name} setting", key, known)
        if not value or key in given:
            raise InputError(f"{name}: give '{key}' one value, as {key}=VALUE.")
        given[key] = value
    alias = given.pop("name", None)
    if implied:
        if clash := given.keys() & implied.keys():
            raise InputError(f"{short} is {_spell(name, implied)}, so leave out '{min(clash)}'.")
        alias, given = alias or _spell(short, given), given | implied

    opened = frozenset(key for key, value in given.items() if value == "tune")

    def alternatives(text: str) -> list[str]:
        """After a member's own setting, a bar belongs to that setting."""
        return [text] if "=" in text and isinstance(default, NamesMembers) else text.split("|")

    values = {
        key: tuple(_parse_value(text, constraints.get(key)) for text in alternatives(given[key]))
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
        check_spec(spec, alone)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return spec


def check_spec(spec: MethodSpec, alone: bool = False) -> None:
    """Check the settings and the search space; with `alone`, only each value by itself."""
    for estimator in spec.variants():
        if alone:
            check_each_param(estimator)
            continue
        estimator.check_params()
        if isinstance(estimator, NamesMembers):
            estimator.named_members()
        known = estimator.get_params()
        for name in spec.declared_space(estimator):
            if name not in known:
                raise unknown_name("setting in search_space", name, known)
    if alone:
        return
    _require_one_space(spec)
    if lacking := sorted(spec.opened - spec.search_space().keys()):
        raise InputError(f"'{lacking[0]}' has no search space. Give it a value.")


def _require_one_space(spec: MethodSpec) -> None:
    """Refuse a choice among estimators that are tuned on different settings."""
    for key in spec.candidates:
        default = spec.method.build(spec.fixed)
        if isinstance(constraints_of(default).get(key), EstimatorConstraint) and any(
            spec.declared_space(each).keys() != spec.declared_space(default).keys()
            for each in spec.variants()
        ):
            raise InputError(
                f"each {key} is tuned on settings of its own, so give each as a separate method."
            )


def _spell(method: str, settings: dict[str, Any]) -> str:
    joined = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{method}:{joined}" if joined else method


def _parse_value(text: str, constraint: Constraint | None) -> Any:
    if isinstance(constraint, EstimatorConstraint) and ":" in text:
        return Reference(text)
    with suppress(ValueError):
        return int(text)
    try:
        number = float(text)
    except ValueError:
        return _WORDS.get(text.lower(), text)
    # 1e4 is a usual way to write a count. 1.0 is not converted, since it could mean a share.
    could_be_count = number.is_integer() and 1 < number < 1e15
    if could_be_count and constraint and not constraint.accepts(number):
        return int(number)
    return number

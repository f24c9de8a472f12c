"""Reading a method with its settings from text such as `lrml:theta=2,C=0.01`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, runtime_checkable

from mlbench._utils.errors import InputError, unknown_name
from mlbench.estimator.adapter import can_be_saved
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.constraints import (
    Constraint,
    EstimatorConstraint,
    check_each_param,
    constraints_of,
)
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.seeds import set_seed
from mlbench.estimator.space import SearchRange, as_ranges
from mlbench.estimator.trainer import Trainer
from mlbench.methods.inputs import INPUT_PREFIX, QUOTED, Inputs, input_keys
from mlbench.methods.own.code import is_importable
from mlbench.methods.own.importing import Reference, look_in_current_folder
from mlbench.methods.own.method import OwnMethod
from mlbench.methods.registry import (
    METHODS,
    SHORT_NAMES,
    SUITES,
    Method,
    built_in_name,
    is_built_in,
    named_methods,
    registered_methods,
    revisions_of,
    revisions_within_reach,
)
from mlbench.solvers.pretrained import encoder

_WORDS = {"true": True, "false": False, "none": None}
# All up to the next comma that is not within quotes.
_ITEM = re.compile(rf"(?:(?<=[=+])\s*{QUOTED}|[^,])+")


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
    inputs : Inputs
        The columns that it sees, and any encoder.
    """

    name: str
    specification: str
    method: Method | OwnMethod = field(compare=False)
    fixed: dict[str, Any]
    opened: frozenset[str] = frozenset()
    candidates: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)

    @property
    def built_in_name(self) -> str | None:
        """The name of its built-in method, or None if it is the user's own."""
        return built_in_name(self.method.estimator) if isinstance(self.method, Method) else None

    def revisions(self) -> dict[str, int]:
        """Return the revision of each built-in method that its numbers depend on, by name."""
        revisions = {"encoder": encoder.REVISION} if self.inputs.encoder else {}
        if isinstance(self.method, OwnMethod):
            return revisions | revisions_within_reach(self.method)
        for estimator in self.variants():
            revisions |= revisions_of(estimator)
        for part in self.own_parts:
            revisions |= revisions_within_reach(part)
        return revisions

    # Cached, so that a worker need not build the user's estimator before its run begins.
    @cached_property
    def parts(self) -> list[Method | OwnMethod]:
        """Its method, and all those that its settings name, as a base learner or a member."""
        parts = [self.method]
        for value in chain(self.fixed.values(), *self.candidates.values()):
            if isinstance(value, Reference):
                parts.append(OwnMethod(str(value)))
        for estimator in self.variants():
            if isinstance(estimator, NamesMembers):
                for member in estimator.named_members():
                    parts += member.parts
        return parts

    @property
    def own_parts(self) -> list[OwnMethod]:
        """Those of its parts that are the user's own."""
        return [part for part in self.parts if isinstance(part, OwnMethod)]

    @property
    def can_be_saved(self) -> bool:
        """Whether a model file can hold it, as far as is known before it is fitted."""
        return all(can_be_saved(part.build({})) for part in self.own_parts)

    def code_hashes(self) -> dict[str, str]:
        """Hash any encoder, and whatever code it runs that is not mlbench's, by module."""
        return self.inputs.hashes() | self.own_code_hashes()

    def own_code_hashes(self) -> dict[str, str]:
        """Hash whatever code it runs that is not mlbench's, by module."""
        hashes: dict[str, str] = {}
        for part in self.own_parts:
            hashes |= part.code_hashes()
        return hashes

    def own_files(self) -> dict[str, bytes]:
        """Return the files that it needs and that are not installed, by their relative paths."""
        files: dict[str, bytes] = {}
        for part in self.own_parts:
            files |= part.own_files()
        return files

    def libraries(self) -> list[str]:
        """Name the libraries that its numbers depend on, beside those that every method uses."""
        libraries = set(encoder.LIBRARIES if self.inputs.encoder else ())
        for part in self.parts:
            if isinstance(part, Method):
                libraries.update(part.libraries)
        return sorted(libraries)

    def needs_lightgbm(self) -> bool:
        """Tell whether it, or any estimator that it is made of, trains with LightGBM."""
        return any(getattr(estimator, "_needs_lightgbm", False) for estimator in self._estimators())

    def may_fine_tune(self) -> bool:
        """Tell whether it, or any estimator that it is made of, may train its encoder."""
        fine_tunes = (getattr(estimator, "_fine_tunes", False) for estimator in self._estimators())
        return self.inputs.encoder is not None and any(fine_tunes)

    def _estimators(self) -> Iterator[MultiLabelClassifier]:
        estimators = self.variants()
        while estimators:
            estimator = estimators.pop()
            yield estimator
            estimators += estimator.get_members()

    def variants(self) -> list[MultiLabelClassifier]:
        """Build an estimator for each of the user's candidates, or one if there are none."""
        estimators = []
        for key, values in self.candidates.items():
            estimators += [self.method.build(self.fixed | {key: value}) for value in values]
        return estimators or [self.method.build(dict(self.fixed))]

    def search_space(
        self, replacements: Mapping[str, SearchRange | None] | None = None
    ) -> dict[str, SearchRange]:
        """Return the ranges to search. A protocol may replace the method's, or drop one by None.

        The last varies fastest, so the method's usual ranges come last, and keep their order.
        """
        declared = self.declared_space(self.method.build(self.fixed))
        replaced = {**declared, **(replacements or {})}
        usual = {name: values for name, values in replaced.items() if values is not None}
        requested = {
            name: values
            for name, values in self.optional_search_space().items()
            if name in self.opened and name not in usual
        }
        listed = {
            name: SearchRange.of(*values, ordered=False) for name, values in self.candidates.items()
        }
        # The user's candidates take the place of the method's range, or else go first.
        first = {name: values for name, values in listed.items() if name not in usual}
        space = first | requested | usual | listed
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

    def trainer(self, rows: TrainingRows, seed: int = 0) -> Trainer:
        """Prepare to fit these rows. Every `random_state` that is not fixed takes the seed."""

        def build(settings: Mapping[str, Any]) -> MultiLabelClassifier:
            given = {**self.fixed, **settings}
            estimator = self.method.build(given)
            set_seed(estimator, seed, given)
            return estimator

        return Trainer(build, rows)


def parse_methods(
    texts: Iterable[str], more: Sequence[str] = (), alone: bool = False
) -> list[MethodSpec]:
    """Read names, suites and comma lists of them. Each gets `more` settings, as key=value.

    With `alone`, each value is checked, but not whether it goes with the others.
    """
    registered = registered_methods()
    named = named_methods(registered)
    specs = []
    for name, own_settings in chain.from_iterable(map(_split, texts)):
        settings = [*own_settings, *more]
        if _is_users_module(name, own_settings):
            specs.append(_parse_one(name, settings, {}, alone))
            continue
        if name in registered and is_built_in(name):
            raise InputError(
                f"'{name}' is a name of mlbench's, and an installed package registers it too. For "
                f"the package's method, write {registered[name].reference}. For mlbench's, have "
                "the package register another name."
            )
        for member in SUITES.get(name, [name]):
            specs.append(_parse_one(member, settings, named, alone))
    return without_repeats(specs)


def parse_built_in(text: str, more: Sequence[str] = ()) -> MethodSpec:
    """Read one method that is known to be ours, whatever modules and packages the user has."""
    ((name, settings),) = _split(text)
    return _parse_one(name, [*settings, *more], METHODS, alone=False)


def _is_users_module(name: str, settings: Sequence[str]) -> bool:
    """Tell whether this is `module:Class`, for a module of the user's that has one of our names."""
    if not is_built_in(name) or not settings or _is_setting(settings[0]):
        return False
    look_in_current_folder()
    return is_importable(name)


def _is_setting(text: str) -> bool:
    """Tell `key=value` and `key=module:Class` from `name` and `name:key=value`."""
    return "=" in text.partition(":")[0]


def without_repeats(specs: Iterable[MethodSpec]) -> list[MethodSpec]:
    """Keep one of each method, and refuse two different ones with the same name."""
    by_name: dict[str, MethodSpec] = {}
    for spec in specs:
        if by_name.setdefault(spec.name, spec) != spec:
            raise InputError(f"Two methods are named '{spec.name}'. Give each its own.")
    return list(by_name.values())


def _split(text: str) -> list[tuple[str, list[str]]]:
    """Split a text at its commas into methods, each with the settings that follow it."""
    methods: list[tuple[str, list[str]]] = []
    for item in filter(None, map(str.strip, _ITEM.findall(text))):
        if _is_setting(item):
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
    attribute, _, first_setting = (settings[0] if settings else "").partition(":")
    is_misspelt = "-" in name and get_close_matches(name, [*named, *SHORT_NAMES])
    if attribute and "=" not in attribute and not is_misspelt:
        reference = f"{name}:{attribute.strip()}"
        others = [first_setting, *settings[1:]] if first_setting else settings[1:]
        return reference, OwnMethod(reference), others

    is_dotted_path = "." in name and name[-1].isalpha()
    if is_dotted_path and not settings:
        raise InputError(f"A class is named with a colon: {':'.join(name.rsplit('.', 1))}.")
    raise unknown_name("method", name, [*named, *SHORT_NAMES, *SUITES])


def _parse_one(
    written_name: str, settings: list[str], named: Mapping[str, Method | OwnMethod], alone: bool
) -> MethodSpec:
    name, implied = SHORT_NAMES.get(written_name, (written_name, {}))
    name, method, settings = _find(name, settings, named)
    default = method.build({})
    given = _texts_by_key(name, method, default, settings)
    alias = given.pop("name", None)
    clashes = given.keys() & implied.keys()
    if clashes:
        raise InputError(
            f"{written_name} is {spell_method(name, implied)}, so leave out '{min(clashes)}'."
        )

    keys = input_keys(default)
    try:
        inputs = Inputs.parse(
            {setting: given[key] for setting, key in keys.items() if key in given}
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    spelt_inputs = {keys[setting]: text for setting, text in inputs.spelt().items()}
    if inputs.encoder:  # as it was typed, its path could name its owner
        given[keys["encoder"]] = spelt_inputs[keys["encoder"]]
    shown_name = alias or spell_method(written_name if implied else name, given)
    own = {key: text for key, text in (given | implied).items() if key not in keys.values()}

    fixed, candidates, spelt = {}, {}, own | spelt_inputs
    opened = frozenset(key for key, text in own.items() if text == "tune")
    for key in sorted(own.keys() - opened):
        values = _parse_values(default, key, own[key])
        spelt[key] = "|".join(map(spell_value, values))
        if len(values) == 1:
            fixed[key] = values[0]
        else:
            candidates[key] = values

    specification = spell_method(name, spelt)
    spec = MethodSpec(shown_name, specification, method, fixed, opened, candidates, inputs)
    try:
        check_spec(spec, alone)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return spec


def _texts_by_key(
    name: str, method: Method | OwnMethod, default: MultiLabelClassifier, settings: Sequence[str]
) -> dict[str, str]:
    """Split settings into keys and values. Each key must be the method's, and be given once."""
    inputs = input_keys(default)
    usual_keys = {INPUT_PREFIX + setting: key for setting, key in inputs.items()}
    pairs = []
    for setting in settings:
        key, _, text = map(str.strip, setting.partition("="))
        pairs.append((usual_keys.get(key, key), text))

    # A setting that names an estimator brings that one's settings too, as in base__C.
    estimators = {}
    for key, text in pairs:
        first_value = _parse_values(default, key, text)[0]
        if isinstance(first_value, Reference):
            estimators[key] = first_value
    known = [*(method.build(estimators) if estimators else default).get_params(), "name"]
    known += inputs.values()

    texts: dict[str, str] = {}
    for key, text in pairs:
        if key not in known:
            raise unknown_name(f"{name} setting", key, known)
        if not text or key in texts:
            raise InputError(f"{name}: give '{key}' one value, as {key}=VALUE.")
        texts[key] = text
    return texts


def _parse_values(estimator: MultiLabelClassifier, key: str, text: str) -> tuple[Any, ...]:
    """Read a setting's value, or its candidates, which bars separate."""
    # After a member's own setting, a bar belongs to that setting.
    is_of_members = "=" in text and isinstance(estimator, NamesMembers)
    alternatives = [text] if is_of_members else text.split("|")
    constraint = constraints_of(estimator).get(key)
    return tuple(_parse_value(alternative, constraint) for alternative in alternatives)


def check_spec(spec: MethodSpec, alone: bool = False) -> None:
    """Check the settings and the search space; with `alone`, only each value by itself."""
    if alone:
        for estimator in spec.variants():
            check_each_param(estimator)
        return

    for estimator in spec.variants():
        estimator.check_params()
        if isinstance(estimator, NamesMembers):
            estimator.named_members()  # reading them checks them
        known = estimator.get_params()
        for name in spec.declared_space(estimator):
            if name not in known:
                raise unknown_name("setting in search_space", name, known)
    _require_one_space(spec)
    without_space = spec.opened - spec.search_space().keys()
    if without_space:
        raise InputError(f"'{min(without_space)}' has no search space. Give it a value.")


def _require_one_space(spec: MethodSpec) -> None:
    """Refuse a choice among estimators that are tuned on different settings."""
    for key in spec.candidates:
        default = spec.method.build(spec.fixed)
        if not isinstance(constraints_of(default).get(key), EstimatorConstraint):
            continue
        tuned = spec.declared_space(default).keys()
        if any(spec.declared_space(variant).keys() != tuned for variant in spec.variants()):
            raise InputError(
                f"each {key} is tuned on settings of its own, so give each as a separate method."
            )


def spell_method(method: str, settings: Mapping[str, Any]) -> str:
    """Write a method with its settings, in the order of their keys."""
    joined = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{method}:{joined}" if joined else method


def spell_value(value: Any) -> str:
    """Write a setting's value, with quotes around text that would be read as something else."""
    is_ambiguous = isinstance(value, str) and _parse_value(value, None) != value
    return f"'{value}'" if is_ambiguous else str(value)


def _parse_value(text: str, constraint: Constraint | None) -> Any:
    # Some libraries take the text 'none' or 'true', and None means their default.
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1]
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

"""A whole experiment, whether flags, a file or Python describe it, and reading one from a file.

docs/experiments.md describes the file's keys.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import (
    FilePath,
    Location,
    Mistake,
    Mistakes,
    OptionsModel,
    Some,
    Text,
    WholeNumber,
    folder_of,
    matching,
    read_text,
)
from mlbench._utils.wording import dialect, option, speaking
from mlbench._utils.yaml_file import Excerpt, YamlFile, YamlWord
from mlbench.data.names import expand_names, is_path, unambiguous
from mlbench.data.readers.options import Reading
from mlbench.methods.own.importing import look_in
from mlbench.methods.spec import MethodSpec, parse_methods, without_repeats
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.options.models import ExperimentOptions, Folds, RunOptions, Seeds
from mlbench.training.options import ProtocolOptions
from mlbench.training.thresholds import needs_out_of_fold

MAX_RUNS = 1_000_000

FORMAT_VERSION = 1
_MAX_SWEPT = 10_000


@dataclass(frozen=True)
class ComparisonInFile:
    """One comparison of an experiment file: its keys at the top, and then those of its `part`.

    They are still unchecked, since the options of a comparison belong to a higher layer.
    """

    mappings: Sequence[Excerpt]
    part: str


@dataclass(frozen=True)
class Experiment:
    """Every method on every dataset, under every protocol, condition and seed."""

    entries: Sequence[DatasetEntry]
    methods: Sequence[MethodSpec]
    options: RunOptions
    comparisons: Sequence[ComparisonInFile] = ()

    def __post_init__(self) -> None:
        options = self.options
        splits = sum(len(self.seeds(entry)) * (self.folds(entry) or 1) for entry in self.entries)
        runs = splits * len(self.methods) * len(options.protocol) * len(options.conditions)
        if runs > MAX_RUNS:
            raise InputError(f"That is {runs:,} runs, past the limit of {MAX_RUNS:,}. Split it up.")
        for protocol in options.protocol:
            _require_one_purpose(ProtocolOptions(protocol=protocol, **options.choices))

    def seeds(self, entry: DatasetEntry) -> Sequence[int]:
        return entry.seeds or self.options.seeds

    def folds(self, entry: DatasetEntry) -> int | None:
        return entry.folds or self.options.folds


def _require_one_purpose(options: ProtocolOptions) -> None:
    """A model has one decision rule, so only one option may choose it."""
    given = options.overrides()
    rivals = [name for name in ("rule_for", "threshold") if name in given]
    if "min_precision" in given and rivals:
        raise InputError(
            f"{option('min-precision')} and {option(rivals[0].replace('_', '-'))} would both "
            "choose the model's rule. Give one of them."
        )
    if "rule_for" in given and not needs_out_of_fold(options.rule_choice):
        fixed_by = option("threshold") if "threshold" in given else "the protocol paper"
        raise InputError(
            f"{option('rule-for')} tunes the model's rule, which {fixed_by} fixes. Give "
            f"{option('threshold', 'per-label')} or {option('threshold', 'global')} with it."
        )


def read_parts(path: Path, needs_all_data: bool = True) -> list[Experiment]:
    """Read the file's parts, or else the whole. Paths and modules are looked for beside it.

    Without `needs_all_data`, the caller checks that the datasets which it uses exist.
    """
    if not path.is_file():
        hint = " Or did you mean --method or --dataset?" if dialect() == "flags" else ""
        raise InputError(f"{path}: there is no such experiment file.{hint}")
    look_in(path.parent.resolve())
    file = YamlFile(path, FORMAT_VERSION)
    if file.content is None:
        raise InputError(f"{path}: it is empty. It needs datasets and methods.")
    top = file.read(_Top, needs_all_data=needs_all_data)

    # A file without parts is its own one part, which has no name and adds nothing.
    parts = top.parts or {"": None}
    experiments, mistakes = [], []
    for name, part in parts.items():
        try:
            with speaking("yaml"):
                experiments.append(_experiment(file, top, name, part or _Part()))
        except InputError as error:
            mistakes.append(Mistake(("parts", name), str(error), is_in_key=True))
    if mistakes:
        raise file.error(mistakes)
    return experiments


def _experiment(file: YamlFile, top: "_Top", name: str, part: "_Part") -> Experiment:
    """A part's own keys replace those at the top, but those under `compare` join them."""
    keys = top.model_copy(update=part.explicit())
    for needed in ("datasets", "methods"):
        if not getattr(keys, needed):
            raise InputError(f"'{needed}' is missing.")
    inside: Location = ("parts", name)

    entries = []
    for index, item in enumerate(keys.datasets):
        location = (*inside, "datasets", index) if part.datasets else ("datasets", index)
        entries += item.entries(file.place(location))

    levels = [list(_mappings(file, (), top)), list(_mappings(file, inside, part))]
    combinations = product(*filter(None, levels)) if any(levels) else ()
    comparisons = [ComparisonInFile(mappings, name) for mappings in combinations]

    options = RunOptions().model_copy(update=keys.explicit(RunOptions))
    folder = file.path.parent
    specs = [
        replace(spec, inputs=spec.inputs.looking_in(folder)) for spec in _specs_of(keys.methods)
    ]
    return Experiment(entries, specs, options, comparisons)


def _mappings(file: YamlFile, location: Location, part: "_Part") -> Iterator[Excerpt]:
    for index, content in enumerate(part.compare):
        yield Excerpt(file, (*location, "compare", index), content)


def _expand(name: str, info: ValidationInfo) -> list[str]:
    """List a suite's datasets, or check that a name or path exists if all of them must."""
    try:
        # A clash with a path of the user's was looked for beside the file.
        return expand_names([name], folder=None)
    except InputError:
        if not name or (info.context or {}).get("needs_all_data"):
            raise
        return [name]


def _find_datasets(texts: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    """Turn names, suites, paths and comma lists of them into names and absolute paths."""
    folder = folder_of(info)
    names, mistakes = [], []
    for index, text in enumerate(texts):
        is_one = "," not in text or (folder / text).exists()
        for item in [text] if is_one else map(str.strip, text.split(",")):
            try:
                names += _expand(_name_or_path(item, folder), info)
            except InputError as error:
                mistakes.append(Mistake((index,), str(error)))
    if mistakes:
        raise Mistakes(mistakes)
    return tuple(names)


def _name_or_path(text: str, folder: Path) -> str:
    """Make a file's path absolute. A misspelt name stays a name, so that it gets a suggestion."""
    text = unambiguous(text, folder)
    path = folder / expand_home(text)
    looks_like_a_file = path.exists() or path.suffix or "/" in text or os.sep in text
    return str(path.absolute()) if text and is_path(text) and looks_like_a_file else text


def _find_test_file(path: Path, info: ValidationInfo) -> Path:
    return Path(_expand(str(path.absolute()), info)[0])


class _DatasetItem(Reading):
    """An item of `datasets`: a name or path, or a mapping that also says how to read and run it."""

    dataset: Annotated[Some[Text], AfterValidator(_find_datasets)]
    test: Annotated[FilePath, AfterValidator(_find_test_file)] | None = None
    seeds: Seeds = ()
    folds: Folds | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, item: Any) -> Any:
        return item if isinstance(item, Mapping) else {"dataset": item}

    @model_validator(mode="after")
    def _require_files_to_read(self) -> Self:
        if self.test or self.given() != self.for_named_dataset().given():
            for name in self.dataset:
                if not is_path(name):
                    raise InputError(
                        f"{name} is no file, so it takes only seeds, folds, independent and "
                        "vocabulary."
                    )
        return self

    def entries(self, place: str) -> list[DatasetEntry]:
        reading = self.changed()  # without this class's own keys
        test = None if self.test is None else str(self.test)
        return [
            DatasetEntry(name, reading, test, self.seeds, self.folds, place, words="yaml")
            for name in self.dataset
        ]


def _read_setting(value: object) -> str:
    """Return a setting's value as the command line spells it."""
    if isinstance(value, list | dict):
        raise InputError("expected one value here; a list goes under grid or sweep.")
    if isinstance(value, YamlWord):
        return value.meaning
    return "none" if value is None else str(value)


_Setting = Annotated[str, PlainValidator(_read_setting)]


class _MethodItem(OptionsModel):
    """An item of `methods`: what `--method` takes, or a mapping that gives its settings too."""

    method: Text
    name: Text | None = None
    settings: dict[Text, _Setting] = Field(default_factory=dict)
    grid: dict[Text, Some[_Setting]] = Field(default_factory=dict)
    sweep: dict[Text, Some[_Setting]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, item: Any) -> Any:
        return item if isinstance(item, Mapping) else {"method": read_text(item)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.settings or self.grid or self.sweep:
            self._check_each_value()
        _ = self.specs
        return self

    @cached_property
    def specs(self) -> list[MethodSpec]:
        """A method for each combination of the swept values."""
        shared = [f"{key}={value}" for key, value in self.settings.items()]
        shared += [f"{key}={'|'.join(values)}" for key, values in self.grid.items()]
        axes = []
        for key, values in self.sweep.items():
            axes.append([f"{key}={value}" for value in values])
        if math.prod(map(len, axes)) > _MAX_SWEPT:
            raise InputError(f"this sweep has over {_MAX_SWEPT:,} settings. Split it up.")

        specs = []
        for point in product(*axes):
            for spec in parse_methods([self.method], [*shared, *point]):
                name = " ".join([self.name, *point]) if self.name else spec.name
                specs.append(replace(spec, name=name))
        return specs

    def _check_each_value(self) -> None:
        """Try each value alone, so that a mistake is placed on its own line."""
        parse_methods([self.method], alone=True)
        mistakes = []
        for location, key, value in self._values():
            settings = [f"{key}={value}"]
            # A nested setting, such as base__C, needs the one that names its estimator.
            parent = key.partition("__")[0]
            if parent != key and parent in self.settings:
                settings.insert(0, f"{parent}={self.settings[parent]}")
            try:
                parse_methods([self.method], settings, alone=True)
            except InputError as error:
                mistakes.append(Mistake(location, str(error)))
        if mistakes:
            raise Mistakes(mistakes)

    def _values(self) -> Iterator[tuple[Location, str, str]]:
        """Yield the location, the setting's name and the value, for every value that is given."""
        for key, value in self.settings.items():
            yield ("settings", key), key, value
        for group, lists in (("grid", self.grid), ("sweep", self.sweep)):
            for key, values in lists.items():
                for index, value in enumerate(values):
                    yield (group, key, index), key, value


def _specs_of(items: tuple[_MethodItem, ...]) -> list[MethodSpec]:
    return without_repeats(spec for item in items for spec in item.specs)


def _require_distinct_names(items: tuple[_MethodItem, ...]) -> tuple[_MethodItem, ...]:
    _specs_of(items)
    return items


class _Part(ExperimentOptions):
    """The keys of a part. It takes any that it lacks from the top of the file."""

    datasets: Some[_DatasetItem] = ()
    methods: Annotated[Some[_MethodItem], AfterValidator(_require_distinct_names)] = ()
    compare: Some[dict[str, Any]] = ()


_PartName = Annotated[str, matching(r"\w[\w-]{0,59}", "a name of letters, digits and hyphens")]


class _Top(_Part, RunOptions):
    """The keys at the top of the file."""

    format_version: WholeNumber = FORMAT_VERSION
    parts: dict[_PartName, _Part | None] = Field(default_factory=dict)

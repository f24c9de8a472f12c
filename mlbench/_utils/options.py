"""The base of every model of options, and the types that their fields share.

One model checks its options whoever gives them. Flags and YAML give text, so each type takes a
Python value or its text. A validator reports a mistake by raising InputError.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import dialect

_MOST_MISTAKES_SHOWN = 20
_TRUE_WORDS = ("true", "yes", "on")
_FALSE_WORDS = ("false", "no", "off")

Item = TypeVar("Item")
# The keys and list indexes that lead to a value, as in pydantic's `loc`.
Location = tuple[str | int, ...]


class Mistake(NamedTuple):
    """What is wrong, and where. `is_in_key` says that the key is at fault, and not its value."""

    location: Location
    cause: str
    is_in_key: bool = False

    def inside(self, outer: Location) -> "Mistake":
        """Return the same mistake, as seen from further out."""
        return self._replace(location=(*outer, *self.location))


class Mistakes(InputError):
    """Lets a validator report mistakes that lie deeper than the value that it was given."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(mistakes)
        super().__init__("\n".join(mistake.cause for mistake in self.mistakes))


class OptionsModel(BaseModel):
    """Some options, checked and frozen. Make one from a user's values by `of` or `from_flags`."""

    # `defer_build` keeps importing quick: a model's validator is built when it is first used.
    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )

    # The flags that are not simply their field's name with hyphens.
    FLAGS: ClassVar[Mapping[str, str]] = {
        "seeds": "seed",
        "metrics": "metric",
        "methods": "method",
        "datasets": "dataset",
    }

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Check the options, or raise one InputError. None stands for one that is not given."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise one_error(map(cls._describe, mistakes_in(error))) from None

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """Check this model's share of a command's flags. One that repeats is empty if not given."""
        own = {name: flags[name] for name in cls.model_fields if flags.get(name, ()) != ()}
        return cls.of(**own)

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Check this model's share of some values, such as a function's `locals()`."""
        return cls.of(**{name: values[name] for name in cls.model_fields if name in values})

    def explicit(self, model: type["OptionsModel"] | None = None) -> dict[str, Any]:
        """Return the options that the user gave, by name; with a `model`, only that one's."""
        names = (model or type(self)).model_fields
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}

    @classmethod
    def spelling(cls, name: str) -> str:
        """Name an option as the caller does: by its flag, or else by its keyword."""
        if dialect() == "flags":
            return "--" + cls.FLAGS.get(name, name.replace("_", "-"))
        return name

    @classmethod
    def _describe(cls, mistake: Mistake) -> str:
        if not mistake.location or mistake.is_in_key:
            return mistake.cause
        return f"{cls.spelling(str(mistake.location[0]))}: {mistake.cause}"

    @model_validator(mode="before")
    @classmethod
    def _sort_out_keys(cls, given: Any) -> Any:
        """Drop the options that are None, and prepare the message for any unknown key."""
        if not isinstance(given, Mapping):
            return given
        known: list[Any] = []
        for name, field in cls.model_fields.items():
            aliases = field.validation_alias
            known += aliases.choices if isinstance(aliases, AliasChoices) else [name]
        options = {}
        for key, value in given.items():
            if key not in known:
                # pydantic refuses the key, and hands this back as its input. Only here is it
                # known which keys the user could have meant.
                options[key] = unknown_name("key", str(key), known)
            elif value is not None:
                options[key] = value
        return options


def mistakes_in(error: ValidationError) -> list[Mistake]:
    """Put pydantic's errors in our own words."""
    details = error.errors()
    with_unknown_keys = {item["loc"][:-1] for item in details if item["type"] == "extra_forbidden"}
    mistakes = []
    for item in details:
        location, kind = item["loc"], item["type"]
        raised = item.get("ctx", {}).get("error")
        if isinstance(raised, Mistakes):
            mistakes += [mistake.inside(location) for mistake in raised.mistakes]
        elif raised is not None:
            mistakes.append(Mistake(location, str(raised), location[-1:] == ("[key]",)))
        elif kind == "extra_forbidden":
            is_unknown = isinstance(item["input"], InputError)  # or else it is a second spelling
            cause = item["input"] if is_unknown else f"'{location[-1]}' is given twice. Remove one."
            mistakes.append(Mistake(location, str(cause), is_in_key=True))
        elif kind == "missing":
            if location[:-1] not in with_unknown_keys:  # or else it may just be misspelt
                mistakes.append(Mistake(location, f"'{location[-1]}' is missing.", is_in_key=True))
        elif kind in ("model_type", "dict_type"):
            mistakes.append(Mistake(location, str(expected("pairs of KEY: VALUE", item["input"]))))
        else:
            mistakes.append(Mistake(location, f"{item['msg']}."))
    return mistakes


def one_error(messages: Iterable[str]) -> InputError:
    """Report several mistakes at once, a line each."""
    lines = list(dict.fromkeys(messages))
    if len(lines) > _MOST_MISTAKES_SHOWN:
        lines[_MOST_MISTAKES_SHOWN:] = [f"And {len(lines) - _MOST_MISTAKES_SHOWN} more."]
    return InputError("\n".join(lines))


def expected(wanted: str, value: object) -> InputError:
    """Describe a value that is not of the kind that its option takes."""
    shown = repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"
    if isinstance(value, str) and "://" in value:
        shown = "an address"  # it may hold a password
    return InputError(f"expected {wanted}, not {shown}.")


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or the like, or else the one value; for None, nothing."""
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping | BaseModel) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def _at_least_one(value: Any) -> list[Any]:
    items = as_list(value)
    if not items:
        raise InputError("the list is empty. Give at least one item, or leave it out.")
    return items


def _without_repeats(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def read_text(value: object) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise expected("some text", value)
    return str(value)


def read_name(value: object) -> str:
    """Return a name as text. A DataFrame's columns may be named by numbers."""
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise expected("a name", value)
    return str(value)


def read_switch(value: object) -> bool:
    if isinstance(value, str) and value.lower() in (*_TRUE_WORDS, *_FALSE_WORDS):
        return value.lower() in _TRUE_WORDS
    if isinstance(value, Iterable) or value not in (True, False):
        raise expected("true or false", value)
    return bool(value)


def read_number(value: object, wanted: str = "a number") -> float:
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise expected(wanted, value)
    try:
        return float(value)
    except (ValueError, OverflowError):
        raise expected(wanted, value) from None


def read_whole_number(value: Any, least: int = 0, most: int | None = None) -> int:
    is_digits = isinstance(value, str) and re.fullmatch("-?[0-9]{1,18}", value)
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    if (is_digits or is_whole) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    bounds = f", {least:,} or more" if most is None else f" from {least:,} to {most:,}"
    raise expected(f"a whole number{bounds}", value)


def folder_of(info: ValidationInfo) -> Path:
    """Return the folder that paths are relative to: the YAML file's, or else the current one."""
    return info.context["folder"] if info.context else Path()


def _read_path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "" or "\0" in str(value):
        raise expected("a path", value)
    return folder_of(info) / expand_home(os.fspath(value))


def whole_number(least: int = 0, most: int | None = None) -> PlainValidator:
    """Check a field, as in `Annotated[int, whole_number(2)]`."""
    return PlainValidator(lambda value: read_whole_number(value, least, most))


def number_between(least: float, most: float) -> PlainValidator:
    """Check a field for a number in a range, which includes its ends."""
    wanted = f"a number from {least} to {most}"

    def read(value: object) -> float:
        number = read_number(value, wanted)
        if not least <= number <= most:
            raise expected(wanted, value)
        return number

    return PlainValidator(read)


def one_of(kind: str, choices: Collection[str]) -> PlainValidator:
    """Check a field for one of some words. `kind` is what the message calls such a word."""

    def read(value: object) -> str:
        if not isinstance(value, str):
            raise expected(f"one of {', '.join(choices)}", value)
        if value not in choices:
            raise unknown_name(kind, value, choices)
        return str(value)

    return PlainValidator(read)


def matching(pattern: str, wanted: str) -> PlainValidator:
    """Check a field for text that matches a pattern, which `wanted` describes."""

    def read(value: object) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise expected(wanted, value)
        return str(value)

    return PlainValidator(read)


Text = Annotated[str, PlainValidator(read_text)]
Name = Annotated[str, PlainValidator(read_name)]
Switch = Annotated[bool, PlainValidator(read_switch)]
Number = Annotated[float, PlainValidator(lambda value: read_number(value))]
WholeNumber = Annotated[int, whole_number()]
Seed = Annotated[int, whole_number(0, 2**32 - 1)]
# `~` is expanded. In a YAML file, a path is relative to that file.
FilePath = Annotated[Path, PlainValidator(_read_path)]

# One item or a list, as a tuple. It may be empty.
Many = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
# The same, but an empty list is refused, since it could be taken for "all of them".
Some = Annotated[tuple[Item, ...], BeforeValidator(_at_least_one)]
# Add this to either, as in `Annotated[Some[Seed], WITHOUT_REPEATS]`.
WITHOUT_REPEATS = AfterValidator(_without_repeats)

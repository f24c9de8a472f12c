"""What a user can say about how a dataset is read, by flags, in YAML or from Python."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import Many, OptionsModel, Switch, as_list, expected, folder_of, one_of
from mlbench._utils.wording import option

DATE_ORDERS = ("day-first", "month-first")
LABEL_MEANINGS = ("yes", "no", "unknown")
# What the option `label_value` calls an empty cell.
BLANK = "blank"
# The option `labels` as a count of columns: the end that they are at, and their number.
LABEL_COUNT = re.compile(r"\s*(first:|last:|-)?\s*([0-9]{1,9})\s*", re.IGNORECASE)


class Scope(Enum):
    """Where an option has an effect. Anywhere else it is refused, so that none is ignored."""

    # A format lists these itself, if it follows them.
    SOME_FORMATS = "some formats"
    # Every table of named columns, in a file or a DataFrame.
    TABLES = "tables"
    # Every format, since the option only allows something or applies to any labels.
    FILES = "files"
    # Those, and the datasets that have names too.
    DATASETS = "datasets"


def _read_column(value: object) -> str:
    """Return a column's name as text. A DataFrame's columns may be named by numbers or dates."""
    if isinstance(value, Mapping | list):
        raise expected("the name of a column", value)
    return str(value)


def _read_labels(value: object) -> str | tuple[str, ...]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return _read_column(value)
    names = tuple(_read_column(name) for name in as_list(value))
    if not names:
        raise InputError("the list is empty. Name at least one label.")
    return names


def _read_separator(value: object) -> str:
    if not isinstance(value, str):
        raise expected("the text that parts the tags", value)
    if not value:
        raise InputError("it is empty. Give what parts the tags.")
    return str(value)


def label_key(cell: str) -> str:
    """Return one spelling for a label's value, so that 1, 1.0 and +1 are alike, as x and X are."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-").casefold()
    try:
        return f"{float(text) + 0.0:.15g}"  # -0 + 0 is 0
    except ValueError:
        return text or BLANK


def _read_label_values(given: object) -> tuple[str, ...]:
    """Return each meaning as VALUE=MEANING, as the flag has it. A mapping may stand for them."""
    if isinstance(given, Mapping):
        given = [_spelt_meaning(value, meaning) for value, meaning in given.items()]
    earlier: dict[str, str] = {}
    for item in as_list(given):
        if not isinstance(item, str) or "=" not in item:
            raise expected("a value and its meaning, such as blank=no or -1=unknown", item)
        value, _, meaning = item.rpartition("=")
        if meaning not in LABEL_MEANINGS:
            raise unknown_name("meaning", meaning, LABEL_MEANINGS)
        first = earlier.setdefault(label_key(value), item)
        if not first.endswith(f"={meaning}"):
            raise InputError(f"{first} and {item} give one value two meanings. Leave one out.")
    return tuple(as_list(given))


def _spelt_meaning(value: object, meaning: object) -> str:
    if isinstance(meaning, bool):  # as YAML reads a bare yes or no
        meaning = "yes" if meaning else "no"
    is_gap = value is None or (isinstance(value, float) and math.isnan(value))
    return f"{BLANK if is_gap else value}={meaning}"


@dataclass(frozen=True, eq=False)
class VocabularyFrame:
    """A vocabulary that is a DataFrame. Unlike the bare DataFrame, it can be compared."""

    frame: Any


def _read_vocabulary(value: object, info: ValidationInfo) -> str | VocabularyFrame:
    """Return a path that means the same from any folder, or else a DataFrame."""
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if text and "\0" not in text and "://" not in text:
            return str((folder_of(info) / expand_home(text)).absolute())
    else:
        import pandas as pd  # slow to import, and a path does not need it

        if isinstance(value, pd.DataFrame):
            return VocabularyFrame(value)
    raise expected("the path of a table, or a DataFrame", value)


def vocabulary_file(path: str) -> Path:
    """Return the file that the option `vocabulary` names, or refuse what is no file."""
    if not Path(path).is_file():
        cause = "this is no regular file" if Path(path).exists() else "there is no such file"
        raise InputError(f"{path}: {cause}. {option('vocabulary')} takes the path of one table.")
    return Path(path)


Column = Annotated[str, PlainValidator(_read_column)]
LabelColumns = Annotated[str | tuple[str, ...], PlainValidator(_read_labels)]
DecimalMark = Annotated[str, one_of("decimal mark", ("point", "comma"))]
DateOrder = Annotated[str, one_of("order of dates", DATE_ORDERS)]
Separator = Annotated[str, PlainValidator(_read_separator)]
LabelValues = Annotated[tuple[str, ...], PlainValidator(_read_label_values)]
Vocabulary = Annotated[str | VocabularyFrame, PlainValidator(_read_vocabulary)]


class Reading(OptionsModel):
    """The options of `load_dataset`, which describes them. Each has its type and its `Scope`."""

    # Records spell the flags in this order.
    labels: Annotated[LabelColumns | None, Scope.TABLES] = None
    decimal: Annotated[DecimalMark | None, Scope.TABLES] = None
    drop: Annotated[Many[Column], Scope.TABLES] = ()
    text: Annotated[Many[Column], Scope.TABLES] = ()
    group: Annotated[Column | None, Scope.TABLES] = None
    time: Annotated[Column | None, Scope.TABLES] = None
    dates: Annotated[DateOrder | None, Scope.TABLES] = None
    tag_separator: Annotated[Separator | None, Scope.TABLES] = None
    id: Annotated[Column | None, Scope.TABLES] = None
    sheet: Annotated[Many[Column], Scope.SOME_FORMATS] = ()
    label_value: Annotated[LabelValues, Scope.TABLES] = ()
    drop_label: Annotated[Many[Column], Scope.FILES] = ()
    vocabulary: Annotated[Vocabulary | None, Scope.DATASETS] = None
    keep: Annotated[Many[Column], Scope.FILES] = ()
    header: Annotated[Switch | None, Scope.SOME_FORMATS] = None
    keep_unknown: Annotated[Switch, Scope.FILES] = False
    independent: Annotated[Switch, Scope.DATASETS] = False

    @property
    def tag_column(self) -> str | None:
        """The name of the column of tags, if the labels are given as one."""
        if isinstance(self.labels, str) and self.labels.lower().startswith("tags:"):
            return self.labels[len("tags:") :]
        return None

    @property
    def label_prefix(self) -> str | None:
        """What the labels' columns start with, if they are given so."""
        if isinstance(self.labels, str) and self.labels.lower().startswith("prefix:"):
            return self.labels[len("prefix:") :]
        return None

    @property
    def label_columns(self) -> Sequence[str]:
        """The columns of the labels, or of the tags, if they are given by name."""
        if self.tag_column is not None:
            return [self.tag_column]
        if not isinstance(self.labels, str):
            return self.labels or ()
        if self.label_prefix is not None or LABEL_COUNT.fullmatch(self.labels):
            return ()
        return self.labels.split(",")

    @property
    def named_columns(self) -> list[str]:
        """The columns to which an option gives a use."""
        named = (*self.label_columns, *self.text, self.group, self.time, self.id)
        return [name for name in named if name]

    @property
    def label_meanings(self) -> dict[str, str]:
        """What `label_value` says that each value means, by its `label_key`."""
        pairs = (item.rpartition("=") for item in self.label_value)
        return {label_key(value): meaning for value, _, meaning in pairs}

    def given(self) -> dict[str, Any]:
        """Return the options of reading that are not at their defaults, by name."""
        given = {}
        for name, field in Reading.model_fields.items():
            if getattr(self, name) != field.default:
                given[name] = getattr(self, name)
        return given

    def changed(self, **options: Any) -> "Reading":
        """Return the options of reading with some replaced. The new values are not checked."""
        return Reading.model_construct(**(self.given() | options))

    def for_named_dataset(self) -> "Reading":
        """Keep only the options that also apply to a dataset which has a name."""
        names = options_for(Scope.DATASETS)
        return Reading.model_construct(**{name: getattr(self, name) for name in names})

    def as_flags(self) -> list[str]:
        """Spell the given options as a command line's arguments."""
        flags = []
        for name, value in self.given().items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                flags.append(f"--{flag}" if value else f"--no-{flag}")
            elif name == "vocabulary":  # without its folders, which could name its owner
                flags.append(f"--{flag}={Path(value).name}")
            elif name == "labels":  # the one flag that takes a list with commas
                flags.append(f"--{flag}={','.join(as_list(value))}")
            else:
                flags += [f"--{flag}={item}" for item in as_list(value)]
        return flags

    def refuse_all_but(self, where: object, kind: str, *allowed: str) -> None:
        """Refuse any other option that was given, unless it applies to every dataset."""
        for name in self.given():
            if name not in (*allowed, *options_for(Scope.DATASETS)):
                spelt = option(name.replace("_", "-"))
                raise InputError(f"{where}: {spelt} does not apply to {kind}. Leave it out.")


def options_for(scope: Scope) -> tuple[str, ...]:
    """Return the names of the options that have this scope."""
    return tuple(name for name, field in Reading.model_fields.items() if scope in field.metadata)


TABLE_OPTIONS = options_for(Scope.TABLES)
PERMISSIONS = options_for(Scope.FILES)

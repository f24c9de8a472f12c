"""An experiment's options and their rules, whether flags, a YAML file or Python give them.

Each rule takes a Python value or its text, and returns the value or raises InputError.
"""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import option
from mlbench.metrics.names import check_metric, parse_metrics
from mlbench.metrics.registry import MODEL, TRAIN_HAMMING_LOSS, TUNED_METRICS, rule_of
from mlbench.training.options import CONDITIONS, PROTOCOLS, SCALES, THRESHOLD_RULES
from mlbench.training.splits import SPLITTERS


@dataclass(frozen=True)
class Field:
    """`rule` reads one value. A field that `repeats` takes a list, and `flag` is its singular."""

    rule: Callable[[Any], Any]
    repeats: bool = False
    flag: str | None = None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"expected some text here, not {value!r}.")
    return value


def _whole_number(value: object) -> int:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value):
        return int(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise InputError(f"expected a whole number here, not {value!r}.")
    return int(value)


def _one_of(kind: str, choices: Collection[str]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise unknown_name(kind, str(value), choices)
        return value

    return read


def _switch(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise InputError(f"expected true or false here, not {value!r}.")
    return word in ("true", "yes", "on")


def _seed(value: object) -> int:
    if (seed := _whole_number(value)) >= 2**32:
        raise InputError("a seed must be below 2^32.")
    return seed


def _folds(value: object) -> int:
    if (folds := _whole_number(value)) < 2:
        raise InputError("there must be 2 folds or more. Leave it out to use the published split.")
    return folds


def _select(value: object) -> str:
    if check_metric(_text(value)) == TRAIN_HAMMING_LOSS:
        choice = option("select", "hamming-loss")
        raise InputError(f"Settings are chosen on held-out rows: use {choice}.")
    if rule_of(_text(value)) == MODEL:
        raise InputError(
            f"Settings cannot be chosen by {value}, which depends on the model's rule. Use "
            f"{option('select', 'micro-f1')}, and {option('rule-for')} or "
            f"{option('min-precision')} for that rule."
        )
    return _text(value)


def _rule_for(value: object) -> str:
    if re.fullmatch("((micro|macro|example)-)?(precision|recall)", str(value)):
        raise InputError(
            f"{value} counts only one kind of mistake. For the most recall at some precision, "
            f"give {option('min-precision', 0.9)}."
        )
    return _one_of("metric of label sets", TUNED_METRICS)(value)


def _min_precision(value: object) -> float:
    with suppress(ValueError):
        if 0 < (share := float(str(value))) < 1:
            return share
    raise InputError(f"expected a number above 0 and below 1, such as 0.9, not {value!r}.")


def _share(name: str) -> Callable[[object], float]:
    """Make the rule of a condition's level. One that would leave nothing to learn from is wrong."""
    ruinous = None if name == "flip_labels" else 1 - CONDITIONS[name]
    bounds = f"from {'above ' * (ruinous == 0)}0 to {'below ' * (ruinous == 1)}1"

    def read(value: object) -> float:
        with suppress(ArithmeticError):
            text = str(value).strip()
            share = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
            if 0 <= share <= 1 and share != ruinous:
                return abs(share)
        raise InputError(f"expected a share {bounds}, such as 0.2 or 20%, not {value!r}.")

    return read


def _threshold(value: Any) -> str | float:
    if isinstance(value, str) and value in THRESHOLD_RULES:
        return value
    try:
        number = float(str(value))
    except ValueError:
        raise unknown_name("threshold", str(value), [*THRESHOLD_RULES, "a number"]) from None
    if not math.isfinite(number):
        raise InputError(f"The threshold must be finite, but it is {value}.")
    return number


def _folder(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"expected a folder's path here, not {value!r}.")
    return expand_home(os.fspath(value))


FIELDS = {
    "protocol": Field(_one_of("protocol", PROTOCOLS), repeats=True),
    "seeds": Field(_seed, repeats=True, flag="seed"),
    "folds": Field(_folds),
    "metrics": Field(lambda value: parse_metrics([_text(value)]), repeats=True, flag="metric"),
    "stratify": Field(_one_of("way of splitting", SPLITTERS)),
    "scale": Field(_one_of("scale", SCALES)),
    "select": Field(_select),
    "threshold": Field(_threshold),
    "rule_for": Field(_rule_for),
    "min_precision": Field(_min_precision),
    **{name: Field(_share(name), repeats=True) for name in CONDITIONS},
    "save_predictions": Field(_switch),
    "save_models": Field(_switch),
    "out": Field(_folder),
}


def read_field(key: str, value: Any) -> Any:
    """Apply a field's rule. A field that repeats gives a list, without repeats."""
    field = FIELDS[key]
    if not field.repeats:
        return field.rule(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        values = list(map(field.rule, value))
        if not values and key != "metrics":
            raise InputError("the list is empty. Give at least one item.")
    else:
        values = [field.rule(value)]
        if key == "seeds" and values != [0]:
            raise InputError(
                f"'{value}' could be a seed or a count. List the seeds, as in [{value}] or "
                "[0, 1, 2]."
            )
    # One text can list several metrics.
    items = (item for each in values for item in (each if isinstance(each, list) else [each]))
    return list(dict.fromkeys(items))


def read_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check flags or keywords, by their keys in FIELDS. None stands for one that is not given."""
    options = {}
    for key, value in given.items():
        if key not in FIELDS:
            raise unknown_name("option", key, FIELDS)
        try:
            if value is not None:
                options[key] = read_field(key, value)
        except InputError as error:
            name = option(FIELDS[key].flag or key.replace("_", "-"), keyword=key)
            raise InputError(f"{name.removesuffix('=')}: {error}") from None
    return options

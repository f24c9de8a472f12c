"""The options of `run` and `train` that bear on their results, and how each is checked.

Flags, experiment files and Python all go through these models. The docstrings of `mlbench.run` and
`mlbench.train` describe the options.
"""

import math
import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.options import (
    WITHOUT_REPEATS,
    FilePath,
    Many,
    OptionsModel,
    Seed,
    Some,
    Switch,
    Text,
    number_between,
    one_of,
    read_text,
    read_whole_number,
    whole_number,
)
from mlbench._utils.wording import option
from mlbench.metrics.names import check_metric, parse_metrics
from mlbench.metrics.registry import MODEL, TRAIN_HAMMING_LOSS, TUNED_METRICS, rule_of
from mlbench.training.options import (
    CONDITIONS,
    DEFAULT_FOLDS,
    PROTOCOLS,
    SCALES,
    THRESHOLD_RULES,
    Condition,
    Options,
    condition_of,
    read_level,
)
from mlbench.training.splits import SPLITTERS


def _read_folds(value: object) -> int:
    if str(value) in ("0", "1"):
        raise InputError("there must be 2 folds or more. Leave it out to use the published split.")
    return read_whole_number(value, least=2)


def _require_list_of_seeds(value: object) -> object:
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    if not is_list and read_whole_number(value) != 0:
        raise InputError(
            f"'{value}' could be a seed or a count. List the seeds, as in [{value}] or [0, 1, 2]."
        )
    return value


def _read_select(value: object) -> str:
    metric = read_text(value)
    if check_metric(metric) == TRAIN_HAMMING_LOSS:
        choice = option("select", "hamming-loss")
        raise InputError(f"Settings are chosen on held-out rows: use {choice}.")
    if rule_of(metric) == MODEL:
        raise InputError(
            f"Settings cannot be chosen by {metric}, which depends on the model's rule. Use "
            f"{option('select', 'micro-f1')}, and {option('rule-for')} or "
            f"{option('min-precision')} for that rule."
        )
    return metric


def _read_threshold(value: object) -> str | float:
    if isinstance(value, str) and value in THRESHOLD_RULES:
        return str(value)
    try:
        number = float(str(value))
    except ValueError:
        raise unknown_name("threshold", str(value), [*THRESHOLD_RULES, "a number"]) from None
    if not math.isfinite(number):
        raise InputError(f"The threshold must be finite, but it is {value}.")
    return number


def _refuse_one_sided_metric(value: object) -> object:
    """A rule that serves precision alone would tag nothing, and one for recall, everything."""
    if re.fullmatch("((micro|macro|example)-)?(precision|recall)", str(value)):
        raise InputError(
            f"{value} counts only one kind of mistake. For the most recall at some precision, "
            f"give {option('min-precision', 0.9)}."
        )
    return value


def _check_metrics(text: str) -> str:
    parse_metrics([text])
    return text


def _level_of(condition: str) -> PlainValidator:
    return PlainValidator(partial(read_level, condition))


Folds = Annotated[int, PlainValidator(_read_folds)]
Seeds = Annotated[Some[Seed], BeforeValidator(_require_list_of_seeds), WITHOUT_REPEATS]
_RuleFor = Annotated[
    str, one_of("metric of label sets", TUNED_METRICS), BeforeValidator(_refuse_one_sided_metric)
]
# One text may list several metrics. Each text is first checked alone, to give a mistake its line.
_Metrics = Annotated[
    Many[Annotated[Text, AfterValidator(_check_metrics)]],
    AfterValidator(lambda texts: tuple(parse_metrics(texts))),
    WITHOUT_REPEATS,
]


class TrainingChoices(OptionsModel):
    """The ways in which a run can depart from its protocol. Each is a field of `Options` too."""

    stratify: Annotated[str, one_of("way of splitting", SPLITTERS)] = Options.stratify
    scale: Annotated[str, one_of("scale", SCALES)] = Options.scale
    select: Annotated[str, PlainValidator(_read_select)] = Options.select
    threshold: Annotated[str | float, PlainValidator(_read_threshold)] = Options.threshold
    rule_for: _RuleFor = Options.rule_for
    min_precision: Annotated[float, number_between(0, 1, ends=False)] | None = None

    @property
    def choices(self) -> dict[str, Any]:
        """These options alone, as keywords of `Options`."""
        return {name: getattr(self, name) for name in TrainingChoices.model_fields}


class GridOptions(TrainingChoices):
    """Which runs there are of each method on each dataset."""

    protocol: Annotated[Some[Annotated[str, one_of("protocol", PROTOCOLS)]], WITHOUT_REPEATS] = (
        Options.protocol,
    )
    seeds: Seeds = (Options.seed,)
    folds: Folds | None = None
    hide_labels: Some[Annotated[float, _level_of("hide_labels")]] = ()
    hide_positives: Some[Annotated[float, _level_of("hide_positives")]] = ()
    flip_labels: Some[Annotated[float, _level_of("flip_labels")]] = ()
    train_share: Some[Annotated[float, _level_of("train_share")]] = ()

    @property
    def conditions(self) -> list[Condition | None]:
        """Each level is a condition of its own. None stands for the rows as they are."""
        conditions = []
        for name in CONDITIONS:
            conditions += [condition_of(name, level) for level in getattr(self, name)]
        return list(dict.fromkeys(conditions)) or [None]


class PartOptions(GridOptions):
    """The runs, and what is kept of them: all that a part of an experiment file can choose."""

    metrics: _Metrics = ()
    save_predictions: Switch = False
    save_models: Switch = False


class RunOptions(PartOptions):
    """The same, with the folder of the records. Without one, nothing is stored."""

    out: FilePath | None = None


class TrainOptions(TrainingChoices):
    """How one model is trained and scored. `runs` is a folder for the records."""

    fit_test: Switch = False
    folds: Annotated[int, whole_number(2)] = DEFAULT_FOLDS
    seed: Seed = Options.seed
    runs: FilePath | None = None

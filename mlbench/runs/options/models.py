"""The options of `run` and `train`, and how each is checked.

Flags, experiment files and Python all go through these models. The docstrings of `mlbench.run` and
`mlbench.train` describe the options.
"""

import math
import re
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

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
    expected,
    one_of,
    read_number,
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
    ProtocolOptions,
    condition_of,
    read_level,
)
from mlbench.training.splits import SPLITTERS

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES_IN = {
    f"{letter}{suffix}": 1024**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}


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


def _read_precision(value: object) -> float:
    wanted = "a number above 0 and below 1, such as 0.9"
    precision = read_number(value, wanted)
    if not 0 < precision < 1:
        raise expected(wanted, value)
    return precision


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


def _read_amount(value: object, units: Mapping[str, int], examples: str, least: int) -> float:
    """Read a number above `least`, or text with one of the units."""
    if isinstance(value, Real) and value is not True and least < float(value) < math.inf:
        return float(value)
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in units or not 0 < float(found[1]) < math.inf:
        raise expected(f"an amount such as {examples}", value)
    return float(found[1]) * units[found[2]]


def _read_seconds(value: object) -> float:
    return _read_amount(value, _SECONDS_IN, "90, 10m or 2h", least=0)


def _read_budget(value: object) -> float:
    """Records show a budget, so five minutes are 300 and not 300.0."""
    seconds = round(_read_seconds(value), 6)
    return int(seconds) if seconds.is_integer() else seconds


def _read_bytes(value: object) -> int:
    # A bare 4 or 500 is meant as gigabytes or megabytes, and never as bytes.
    return math.ceil(_read_amount(value, _BYTES_IN, "500M or 4G", least=2**20))


def _read_jobs(value: object) -> int:
    if str(value) == "-1":
        return -1
    try:
        return read_whole_number(value, least=1)
    except InputError:
        raise expected("1 or more, or -1 for one a core", value) from None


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
    """The ways in which a run can depart from its protocol. `ProtocolOptions` has each too."""

    stratify: Annotated[str, one_of("way of splitting", SPLITTERS)] = ProtocolOptions.stratify
    scale: Annotated[str, one_of("scale", SCALES)] = ProtocolOptions.scale
    select: Annotated[str, PlainValidator(_read_select)] = ProtocolOptions.select
    threshold: Annotated[str | float, PlainValidator(_read_threshold)] = ProtocolOptions.threshold
    rule_for: _RuleFor = ProtocolOptions.rule_for
    min_precision: Annotated[float, PlainValidator(_read_precision)] | None = None
    budget: Annotated[float, PlainValidator(_read_budget)] | None = None

    @property
    def choices(self) -> dict[str, Any]:
        """These options alone, as keywords of `ProtocolOptions`."""
        return {name: getattr(self, name) for name in TrainingChoices.model_fields}


class GridOptions(TrainingChoices):
    """Which runs there are of each method on each dataset."""

    protocol: Annotated[Some[Annotated[str, one_of("protocol", PROTOCOLS)]], WITHOUT_REPEATS] = (
        ProtocolOptions.protocol,
    )
    seeds: Seeds = (ProtocolOptions.seed,)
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


class ExperimentOptions(GridOptions):
    """The runs, and what is kept of them: all that a part of an experiment file can choose."""

    metrics: _Metrics = ()
    save_predictions: Switch = False
    save_models: Switch = False


class RunOptions(ExperimentOptions):
    """The same, with the folder of the records. Without one, nothing is stored."""

    out: FilePath | None = None


class TrainOptions(TrainingChoices):
    """How one model is trained and scored. `runs` is a folder for the records."""

    fit_test: Switch = False
    folds: Annotated[int, whole_number(2)] = DEFAULT_FOLDS
    seed: Seed = ProtocolOptions.seed
    runs: FilePath | None = None


class Execution(OptionsModel):
    """How the runs are carried out. None of these options changes a score."""

    jobs: Annotated[int, PlainValidator(_read_jobs)] = 1
    # A script may pass a variable that is empty.
    scheduler: Annotated[Text | None, BeforeValidator(lambda address: address or None)] = None
    timeout: Annotated[float, PlainValidator(_read_seconds)] | None = None
    max_memory: Annotated[int, PlainValidator(_read_bytes)] | None = None
    force: Switch = False
    in_process: Switch = False
    progress: Switch = True

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        jobs, scheduler = option("jobs"), option("scheduler")
        if self.scheduler and self.jobs != 1:
            raise InputError(
                f"Give {jobs} or {scheduler}, not both: a cluster has its own workers."
            )
        needs_workers = self.jobs != 1 or self.scheduler or self.timeout or self.max_memory
        if self.in_process and needs_workers:
            raise InputError(
                f"{option('in-process', True)} rules out {jobs}, {scheduler}, {option('timeout')} "
                f"and {option('max-memory')}."
            )
        return self

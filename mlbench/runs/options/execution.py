"""How an experiment's runs are carried out. None of these options changes a score."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Self

from pydantic import BeforeValidator, PlainValidator, model_validator

from mlbench._utils.errors import InputError
from mlbench._utils.options import OptionsModel, Switch, Text, expected, read_whole_number
from mlbench._utils.wording import option

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES_IN = {
    f"{letter}{suffix}": 1024**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}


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


Seconds = Annotated[float, PlainValidator(_read_seconds)]
Bytes = Annotated[int, PlainValidator(_read_bytes)]


class Execution(OptionsModel):
    """The docstring of `mlbench.run` describes these."""

    jobs: Annotated[int, PlainValidator(_read_jobs)] = 1
    # A script may pass a variable that is empty.
    scheduler: Annotated[Text | None, BeforeValidator(lambda address: address or None)] = None
    timeout: Seconds | None = None
    max_memory: Bytes | None = None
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

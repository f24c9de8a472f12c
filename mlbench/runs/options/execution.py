"""How an experiment's runs are carried out. None of these options changes a score.

The command line imports this at start-up, so the backends are imported when they are needed.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option

if TYPE_CHECKING:
    from mlbench.runs.backends.local import Backend

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {
    f"{letter}{suffix}": 1024**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}


@dataclass(frozen=True)
class Execution:
    """`mlbench.run` describes these. `timeout` and `max_memory` are numbers, or text with units."""

    jobs: int = 1
    scheduler: str | None = None
    timeout: float | str | None = None
    max_memory: float | str | None = None
    force: bool = False
    in_process: bool = False

    def __post_init__(self) -> None:
        jobs, scheduler = option("jobs"), option("scheduler")
        if not isinstance(self.jobs, Integral) or (self.jobs < 1 and self.jobs != -1):
            raise InputError(f"{option('jobs', self.jobs)}: give 1 or more, or -1 for one a core.")
        if self.scheduler and self.jobs != 1:
            raise InputError(
                f"Give {jobs} or {scheduler}, not both: a cluster has its own workers."
            )
        limited = (self.seconds, self.memory) != (None, None)
        if self.in_process and (self.jobs != 1 or self.scheduler or limited):
            raise InputError(
                f"{option('in-process', True)} rules out {jobs}, {scheduler}, {option('timeout')} "
                f"and {option('max-memory')}."
            )

    @property
    def seconds(self) -> float | None:
        return _amount("timeout", self.timeout, _SECONDS, "90, 10m or 2h", least=0)

    @property
    def memory(self) -> int | None:
        # A bare 4 or 500 is meant as gigabytes or megabytes, and never as bytes.
        amount = _amount("max-memory", self.max_memory, _BYTES, "500M or 4G", least=2**20)
        return None if amount is None else math.ceil(amount)

    def open_backend(self, runs: int, tell: Callable[[str], None]) -> "Backend":
        from joblib import cpu_count

        from mlbench.runs.backends.cluster import Cluster
        from mlbench.runs.backends.local import InProcess, Processes
        from mlbench.runs.backends.sandbox import Limits

        limits = Limits(self.seconds, self.memory)
        if self.scheduler:
            return Cluster(self.scheduler, limits, tell)
        if self.in_process:
            return InProcess()
        return Processes(min(cpu_count() if self.jobs == -1 else self.jobs, runs), limits)


def _amount(
    flag: str, value: object, units: dict[str, int], example: str, least: int
) -> float | None:
    """Read a number above `least`, or text with one of the units."""
    if value is None:
        return None
    if isinstance(value, Real) and value is not True and least < float(value) < math.inf:
        return float(value)
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in units or not 0 < float(found[1]) < math.inf:
        raise InputError(f"{option(flag, value)}: that is not an amount such as {example}.")
    return float(found[1]) * units[found[2]]

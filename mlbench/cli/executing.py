"""The flags that say how a grid is executed, and its progress on the terminal."""

import math
import re
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench.cli.options import passed_as
from mlbench.errors import InputError, counted

if TYPE_CHECKING:
    from rich.progress import Progress

    from mlbench.runs.backends.local import Backend
    from mlbench.runs.record import Record
    from mlbench.runs.tasks import Task

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {
    f"{letter}{suffix}": 1024**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}


def _quantity(units: dict[str, int], example: str) -> Callable[..., float | None]:
    def read(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
        if text is None:
            return None
        found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", text.strip().lower())
        if not found or found[2] not in units or not 0 < float(found[1]) < math.inf:
            raise click.BadParameter(f"'{text}' is not an amount such as {example}.")
        return float(found[1]) * units[found[2]]

    return read


@dataclass(frozen=True)
class Execution:
    jobs: int = 1
    scheduler: str | None = None
    timeout: float | None = None
    max_memory: float | None = None
    force: bool = False
    in_process: bool = False

    def __post_init__(self) -> None:
        if self.scheduler and self.jobs != 1:
            raise InputError("Give --jobs or --scheduler, not both: a cluster has its own workers.")
        if self.in_process and (
            self.jobs != 1 or self.scheduler or self.timeout or self.max_memory
        ):
            raise InputError(
                "--in-process rules out --jobs, --scheduler, --timeout and --max-memory."
            )

    def complete(self, tasks: Sequence["Task"], out: Path) -> list["Record"]:
        """Return a record for each task, running those that have none in `out`."""
        from rich.progress import MofNCompleteColumn

        from mlbench.cli.output import progress_bar, tell
        from mlbench.io.files import require_writable
        from mlbench.runs.grid import complete
        from mlbench.runs.ledger import Ledger

        require_writable(out)
        ledger = Ledger(out, tasks, self.force)
        for problem in ledger.damaged:
            tell(f"Warning: damaged record {problem}")
        with _interrupted_by_sigterm(), progress_bar(MofNCompleteColumn()) as bar:
            return complete(tasks, ledger, self._backend, _Narrator(bar))

    def _backend(self, runs: int) -> "Backend":
        from joblib import cpu_count

        from mlbench.cli.output import tell
        from mlbench.runs.backends.cluster import Cluster
        from mlbench.runs.backends.local import InProcess, Processes
        from mlbench.runs.backends.sandbox import Limits

        limits = Limits(self.timeout, int(self.max_memory) if self.max_memory else None)
        if self.scheduler:
            return Cluster(self.scheduler, limits, tell)
        if self.in_process:
            return InProcess()
        return Processes(min(cpu_count() if self.jobs == -1 else self.jobs, runs), limits)


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """CI and Slurm cancel a job so, and its workers must stop as they do on Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _jobs(context: click.Context, option: click.Parameter, jobs: int) -> int:
    if jobs < 1 and jobs != -1:
        raise click.BadParameter("give 1 or more, or -1 for one job a core.")
    return jobs


execution_options = passed_as(
    "execution",
    Execution,
    [
        click.option(
            "--jobs",
            "-j",
            type=int,
            default=1,
            metavar="N",
            callback=_jobs,
            help="Do N runs at once; -1 is one a core.  [default: 1]",
        ),
        click.option(
            "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which you must trust."
        ),
        click.option(
            "--timeout",
            metavar="TIME",
            callback=_quantity(_SECONDS, "90, 10m or 2h"),
            help="Fail a run that takes longer, such as 90, 10m or 2h.",
        ),
        click.option(
            "--max-memory",
            metavar="SIZE",
            callback=_quantity(_BYTES, "500M or 4G"),
            help="Fail a run that takes more, such as 500M or 4G.",
        ),
        click.option("--force", is_flag=True, help="Repeat the runs that are finished."),
        click.option(
            "--in-process", is_flag=True, help="Start no worker, so that a debugger sees the run."
        ),
    ],
)


class _Narrator:
    """A bar for the grid and one for each search; in a log, a line for each run."""

    def __init__(self, bar: "Progress") -> None:
        from mlbench.cli.output import tell

        self._bar, self._tell, self._searches = bar, tell, dict[Any, Any]()
        self._overall, self._done, self._total = bar.add_task("runs"), 0, 0

    def planned(self, reused: int, pending: int) -> None:
        self._total = pending
        self._bar.update(self._overall, total=pending)
        if reused:
            self._tell(
                f"Skipping {counted(reused, 'finished run')} (--force repeats them); "
                f"{pending} to run."
            )

    def started(self, task: "Task") -> None:
        from mlbench.reports.table import printable

        if len(self._searches) < 8:
            description = printable(f"candidates for {task.method.name} on {task.data.name}")
            self._searches[task] = self._bar.add_task(description, total=None)

    def tried_candidate(self, task: "Task") -> None:
        if task in self._searches:
            self._bar.advance(self._searches[task])

    def ended(self, task: "Task", record: "Record", elsewhere: bool) -> None:
        self._done += 1
        self._bar.advance(self._overall)
        if task in self._searches:
            self._bar.remove_task(self._searches.pop(task))
        start = f"[{self._done}/{self._total}] {record.label}" + f", seed {record.seed}" * bool(
            record.seed
        )
        if record.status != "ok":
            self._tell(f"{start} {record.status}: {record.error}")
        elif elsewhere:
            self._tell(f"{start}: done by another process")
        elif self._bar.disable:
            self._tell(f"{start}: {record.seconds:.1f} s")
        for warning in record.warnings:
            self._tell(f"Warning: {record.label}: {warning}")


def fail_if_any_failed(records: Sequence["Record"]) -> None:
    if failures := sum(record.status == "failed" for record in records):
        raise click.ClickException(f"{failures} of {counted(len(records), 'run')} failed.")

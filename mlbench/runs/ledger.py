"""A folder of records, seen as the state of a grid: what is done, and who is doing the rest."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from zipfile import is_zipfile

from filelock import FileLock, Timeout

from mlbench.errors import InputError, NewerFormatError
from mlbench.grouping import group_by
from mlbench.io.files import write_file
from mlbench.metrics.names import ALL_METRICS, is_known
from mlbench.runs.predictions import predictions_path
from mlbench.runs.record import Record, timestamp
from mlbench.runs.runner import Performed
from mlbench.runs.store import read_records, record_path, save_record
from mlbench.runs.tasks import Keeping, Task
from mlbench.training.model_file import model_path

UNFINISHED = "It has not finished since its code, data or settings changed. Run it again."


class Ledger:
    """Reads the records of these tasks' datasets. `damaged` names the files that it could not."""

    def __init__(self, folder: Path, tasks: Sequence[Task], force: bool = False) -> None:
        self.folder, self._force = folder, force
        self._blanks = {task: task.record("failed", error=UNFINISHED) for task in tasks}
        self._paths = {task: record_path(folder, blank) for task, blank in self._blanks.items()}
        self.damaged: list[str] = []
        self._stored: dict[Path, Record] = {}
        for inner in sorted({path.parent for path in self._paths.values()}):
            for path in sorted(inner.glob("[!.]*.json")):
                if record := self._read(path, self.damaged):
                    self._stored[path] = record
        by_age = sorted(self._stored.values(), key=lambda record: record.created)
        self._latest = by_age[-1].created if by_age else ""
        self._newest = {record.slot: record for record in by_age}
        self._codes = {name: code for record in by_age for name, code in record.code.items()}
        self._contents = {record.dataset: record.dataset_hash for record in by_age}
        timed = group_by(
            (run for run in by_age if run.seconds), lambda run: (run.dataset, run.method)
        )
        self._seconds = {cell: runs[-1].seconds for cell, runs in timed.items()}

    def finished(self, task: Task) -> Record | None:
        """The task's record, unless the run failed or lacks something that is now asked for."""
        record = None if self._force else self._stored.get(self._paths[task])
        return (
            record
            if record and record.status != "failed" and self._suffices(task, record)
            else None
        )

    def finished_meanwhile(self, task: Task) -> Record | None:
        """What another process has made of the task since this one began."""
        record = self._read(self._paths[task], []) if self._paths[task].exists() else None
        if record is None or record.error == UNFINISHED or not self._suffices(task, record):
            return None
        known = self._stored.get(self._paths[task])
        return None if known and replace(known, created=record.created) == record else record

    def state(self, task: Task) -> str:
        stored = self._stored.get(self._paths[task])
        if self.finished(task):
            return "done"
        if self._force:
            return "to run"
        if stored is None and self._paths[task].exists():
            return "to run: its record is damaged"
        if stored and stored.error != UNFINISHED:
            return "to run: it failed" if stored.status == "failed" else "to run: more is asked for"
        return "to run: something changed" if self._blanks[task].slot in self._newest else "to run"

    def expected_seconds(self, task: Task) -> float:
        return self._seconds.get((task.data.name, task.method.name)) or task.rough_cost

    def reuse(self, record: Record) -> Record:
        """Make the record the newest again, if a change that has been undone superseded it."""
        is_newest = (
            self._newest[record.slot] is record and record.code.items() <= self._codes.items()
        )
        if is_newest and self._contents[record.dataset] == record.dataset_hash:
            return record
        renewed = replace(record, created=self._now())
        save_record(self.folder, renewed)
        return renewed

    def supersede(self, task: Task) -> None:
        """Mark an older run's scores as stale now, in case this process never gets to the task."""
        blank, path = self._blanks[task], self._paths[task]
        newest = self._newest.get(blank.slot)
        if newest is not None and newest.id != task.id and (claim := self.claim(task)):
            with claim:
                if not self.finished_meanwhile(task):
                    save_record(
                        self.folder, replace(self._stored.get(path, blank), created=self._now())
                    )

    def claim(self, task: Task) -> ExitStack | None:
        """Lock the task, unless another process has. A process that dies loses its locks."""
        path = self._paths[task].with_name(f".{self._paths[task].stem}.lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        claim = ExitStack()
        try:
            # Where the file system has no locks, two processes at worst do one run twice.
            with suppress(NotImplementedError):
                claim.enter_context(FileLock(path, timeout=0))
        except Timeout:
            return None
        claim.callback(_remove, path)
        return claim

    def enlarged(self, task: Task) -> Task:
        """Ask also for what an earlier run stored, so that none of it is lost or left stale."""
        path = self._paths[task]
        had = (
            name
            for name in (self._stored.get(path) or self._blanks[task]).metrics
            if is_known(name)
        )
        extra = dict.fromkeys(
            [*task.options.extra_metrics, *(n for n in had if n not in ALL_METRICS)]
        )
        keeping = Keeping(
            task.keeping.predictions or predictions_path(path).exists(),
            task.keeping.model or model_path(path).exists(),
        )
        return replace(
            task, keeping=keeping, options=replace(task.options, extra_metrics=tuple(extra))
        )

    def store(self, task: Task, performed: Performed) -> Record:
        """The record goes last, so that where there is one, its other files are whole."""
        path = self._paths[task]
        is_top_up = not self._force and path in self._stored and self._stored[path].status == "ok"
        if is_top_up and performed.record.status == "failed":
            return performed.record  # the finished run's scores still hold
        beside: dict[Callable[[Path], Path], bytes | None] = {
            predictions_path: performed.predictions,
            model_path: performed.model,
        }
        for path_of, content in beside.items():
            if content is not None:
                write_file(path_of(path), content)
        record = replace(performed.record, created=self._now(), path=path)
        save_record(self.folder, record)
        return record

    def _now(self) -> str:
        self._latest = timestamp(after=self._latest)
        return self._latest

    def _suffices(self, task: Task, record: Record) -> bool:
        path = self._paths[task]
        files = [predictions_path(path)] * task.keeping.predictions + [
            model_path(path)
        ] * task.keeps_model
        has_metrics = bool(record.metrics) and record.metrics.keys() >= set(
            task.options.extra_metrics
        )
        return record.id == task.id and (
            record.status != "ok" or (has_metrics and all(map(is_zipfile, files)))
        )

    @staticmethod
    def _read(path: Path, damaged: list[str]) -> Record | None:
        try:
            return next(iter(read_records(path)), None)
        except NewerFormatError:
            raise
        except InputError as error:
            damaged.append(str(error))
            return None


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps an open file
        path.unlink()

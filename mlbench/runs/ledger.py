"""The state of a grid of runs: what is done, and who is doing the rest."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mlbench._utils.errors import InputError, NewerFormatError
from mlbench._utils.files.locks import remove_lock_file, try_lock
from mlbench._utils.files.writing import require_writable, write_file
from mlbench.data.files.npz import is_intact_npz
from mlbench.metrics.names import is_known
from mlbench.metrics.registry import why_absent
from mlbench.runs.locations import remember_locations
from mlbench.runs.records import current
from mlbench.runs.records.files import FileChecker
from mlbench.runs.records.mistakes import load_mistakes, mistakes_path, pack_mistakes
from mlbench.runs.records.predictions import predictions_path
from mlbench.runs.records.record import Record, timestamp
from mlbench.runs.records.store import read_records, record_path, save_record
from mlbench.runs.runner import RunResult
from mlbench.runs.tasks import Outputs, Task
from mlbench.training.mistakes import Mistakes
from mlbench.training.model_format import model_path

UNFINISHED = "It has not finished since its code, data or settings changed. Run it again."


class Ledger:
    """The state of a grid that has no folder: nothing is finished, and nothing is stored.

    With `keeps_mistakes`, a run is finished only once its mistakes can be had too.
    """

    def __init__(self, keeps_mistakes: bool = False) -> None:
        self.damaged: list[str] = []
        self._keeps_mistakes = keeps_mistakes
        self._mistakes: dict[Task, Mistakes] = {}

    def finished(self, task: Task) -> Record | None:
        """Return the task's record, unless the run failed or lacks something that is asked for."""
        return None

    def finished_meanwhile(self, task: Task) -> Record | None:
        """Return what another process has made of the task since this one began."""
        return None

    def expected_seconds(self, task: Task) -> float:
        return task.rough_cost

    def reuse(self, record: Record) -> Record:
        """Make the record the newest again, if a change that has been undone superseded it."""
        return record

    def supersede(self, task: Task) -> None:
        """Mark an older run's scores as stale now, in case this process never gets to the task."""

    def claim(self, task: Task) -> ExitStack | None:
        """Lock the task, or return None if another process has."""
        return ExitStack()

    def with_stored_outputs(self, task: Task) -> Task:
        """Ask also for what an earlier run stored, so that none of it is lost or left stale."""
        return task

    def store(self, task: Task, result: RunResult) -> Record:
        if self._keeps_mistakes and result.mistakes is not None:
            self._mistakes[task] = result.mistakes
        return result.record

    def mistakes(self, task: Task) -> Mistakes:
        """Return those of a run that succeeded, if the ledger keeps them."""
        return self._mistakes[task]


class FolderLedger(Ledger):
    """The state that a folder of records holds. `damaged` names the files that cannot be read."""

    def __init__(
        self, folder: Path, tasks: Sequence[Task], force: bool = False, keeps_mistakes: bool = False
    ) -> None:
        super().__init__(keeps_mistakes)
        self.folder = folder
        self._force = force
        self._placeholders = {}
        self._paths = {}
        for task in tasks:
            self._placeholders[task] = task.record("failed", error=UNFINISHED, unfinished=True)
            self._paths[task] = record_path(folder, self._placeholders[task])

        # The datasets' other records show whether a task's own is still the newest.
        self._stored: dict[Path, Record] = {}
        for dataset_folder in sorted({path.parent for path in self._paths.values()}):
            for path in sorted(dataset_folder.glob("[!.]*.json")):
                if record := _read(path, self.damaged):
                    self._stored[path] = record

        # A run's id cannot cover the files that its method reads, since only running it shows them.
        checker = FileChecker()
        self._outdated = set()
        for path in self._paths.values():
            if path in self._stored and not checker.would_read_the_same(self._stored[path]):
                self._outdated.add(path)

        records = current.oldest_first(self._stored.values())
        self._latest = records[-1].created if records else ""
        self._newest = current.newest_by_slot(records)
        self._dependencies = current.newest_dependencies(records)
        self._contents = current.newest_contents(records)
        self._seconds = {(run.dataset, run.method): run.seconds for run in records if run.seconds}

    def finished(self, task: Task) -> Record | None:
        record = self._stored.get(self._paths[task])
        if self._force or record is None or record.status == "failed":
            return None
        if self._paths[task] in self._outdated:
            return None
        return record if self._satisfies(task, record) else None

    def finished_meanwhile(self, task: Task) -> Record | None:
        record = _read(self._paths[task], []) if self._paths[task].exists() else None
        if record is None or record.unfinished or not self._satisfies(task, record):
            return None
        known = self._stored.get(self._paths[task])
        # A record that was only given a new date is not the result of a new run.
        if known and replace(known, created=record.created) == record:
            return None
        return record

    def state(self, task: Task) -> str:
        """Say whether the task is done and, if it has to run again, why."""
        stored = self._stored.get(self._paths[task])
        if self.finished(task):
            return "done"
        if self._force:
            return "to run"
        if stored is None and self._paths[task].exists():
            return "to run: its record is damaged"
        if self._paths[task] in self._outdated:
            return "to run: something changed"
        if stored and not stored.unfinished:
            return "to run: it failed" if stored.status == "failed" else "to run: more is asked for"
        if self._placeholders[task].slot in self._newest:
            return "to run: something changed"
        return "to run"

    def expected_seconds(self, task: Task) -> float:
        return self._seconds.get((task.data.name, task.method.name)) or task.rough_cost

    def reuse(self, record: Record) -> Record:
        if (
            self._newest[record.slot] is record
            and current.dependencies(record).items() <= self._dependencies.items()
            and self._contents[record.dataset] == record.dataset_hash
        ):
            return record
        renewed = replace(record, created=self._now())
        save_record(self.folder, renewed)
        return renewed

    def supersede(self, task: Task) -> None:
        placeholder = self._placeholders[task]
        newest = self._newest.get(placeholder.slot)
        path = self._paths[task]
        if newest is None or (newest.id == task.id and path not in self._outdated):
            return
        claim = self.claim(task)
        if claim is None:
            return
        with claim:
            if not self.finished_meanwhile(task):
                is_usable = path in self._stored and path not in self._outdated
                record = self._stored[path] if is_usable else placeholder
                save_record(self.folder, replace(record, created=self._now()))

    def claim(self, task: Task) -> ExitStack | None:
        # Where the file system has no locks, two processes at worst do one run twice.
        path = self._paths[task].with_name(f".{self._paths[task].stem}.lock")
        claim = try_lock(path)
        if claim is not None:
            claim.callback(remove_lock_file, path)
        return claim

    def with_stored_outputs(self, task: Task) -> Task:
        path = self._paths[task]
        stored_metrics = (
            filter(is_known, self._stored[path].metrics) if path in self._stored else ()
        )
        outputs = Outputs(
            metrics=tuple(dict.fromkeys([*task.outputs.metrics, *stored_metrics])),
            predictions=task.outputs.predictions or predictions_path(path).exists(),
            model=task.outputs.model or model_path(path).exists(),
        )
        return replace(task, outputs=outputs)

    def store(self, task: Task, result: RunResult) -> Record:
        super().store(task, result)
        path = self._paths[task]
        # A finished run is repeated only to add a metric or a file, unless it is forced.
        is_top_up = not self._force and path in self._stored and self._stored[path].status == "ok"
        if is_top_up and path not in self._outdated and result.record.status == "failed":
            return result.record  # the finished run's scores still hold
        # Without locks, another process may have done the same run, and with more success.
        theirs = None if result.record.status == "ok" else self.finished_meanwhile(task)
        if theirs and theirs.status == "ok":
            return theirs
        if result.predictions is not None:
            write_file(predictions_path(path), result.predictions)
        if result.model is not None:
            write_file(model_path(path), result.model)
        # `train` reuses only folds: on a test set, it needs the fitted method itself.
        if result.mistakes is not None and task.folds is not None:
            write_file(mistakes_path(path), pack_mistakes(result.mistakes))
        # The record goes last, so that where there is one, its other files are whole.
        record = replace(result.record, created=self._now(), path=path)
        save_record(self.folder, record)
        return record

    def mistakes(self, task: Task) -> Mistakes:
        return self._mistakes.get(task) or load_mistakes(mistakes_path(self._paths[task]))

    def _now(self) -> str:
        self._latest = timestamp(after=self._latest)
        return self._latest

    def _satisfies(self, task: Task, record: Record) -> bool:
        """Whether the record is the task's, with every metric and intact file that is asked for."""
        if record.id != task.id:
            return False
        if record.status != "ok":
            return True  # it has no scores or files that could be lacking
        lacking = set(task.outputs.metrics) - record.metrics.keys()
        has_hierarchy = "depths" in record.labels
        if not record.metrics or not all(
            why_absent(name, record.top_k, has_hierarchy) for name in lacking
        ):
            return False
        path = self._paths[task]
        if task.outputs.predictions and not is_intact_npz(predictions_path(path)):
            return False
        if self._keeps_mistakes and not is_intact_npz(mistakes_path(path)):
            return False
        return not task.saves_model or is_intact_npz(model_path(path))


def open_ledger(
    folder: Path | None, tasks: Sequence[Task], force: bool = False, keeps_mistakes: bool = False
) -> Ledger:
    """Make a folder ready for these tasks' records. Without a folder, nothing is stored."""
    if folder is None:
        return Ledger(keeps_mistakes)
    require_writable(folder)
    remember_locations(folder, dict.fromkeys(task.data for task in tasks))
    return FolderLedger(folder, tasks, force, keeps_mistakes)


def _read(path: Path, damaged: list[str]) -> Record | None:
    try:
        return next(iter(read_records(path)), None)
    except NewerFormatError:
        raise
    except InputError as error:
        damaged.append(str(error))
        return None

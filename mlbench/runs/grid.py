"""Completing a grid: reuse what is finished, and hand the rest to a backend."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from joblib import cpu_count

from mlbench.runs.backends.cluster import Cluster
from mlbench.runs.backends.local import Backend, InProcess, Processes
from mlbench.runs.backends.sandbox import Limits
from mlbench.runs.ledger import Ledger
from mlbench.runs.options.models import Execution
from mlbench.runs.records.record import Record
from mlbench.runs.runner import RunResult
from mlbench.runs.tasks import Task

_POLL_SECONDS = 0.25


class Observer(Protocol):
    """Whatever shows the progress. `elsewhere` means that another process made the run."""

    def planned(self, reused: int, pending: int) -> None: ...

    def waiting_for_workers(self, scheduler: str) -> None: ...

    def started(self, task: Task) -> None: ...

    def tried_candidate(self, task: Task) -> None: ...

    def ended(self, task: Task, record: Record, elsewhere: bool) -> None: ...


def complete(
    tasks: Sequence[Task], ledger: Ledger, execution: Execution, observer: Observer
) -> list[Record]:
    """Return each task's record, in order."""
    records = {}
    pending = []
    for task in tasks:
        if finished := ledger.finished(task):
            records[task] = ledger.reuse(finished)
        else:
            pending.append(task)
    observer.planned(len(records), len(pending))
    for task in pending:
        ledger.supersede(task)
    if pending:
        with closing(_open_backend(execution, len(pending), observer)) as backend:
            # A long run that starts last would leave the other workers idle.
            if backend.capacity() > 1:
                pending.sort(key=ledger.expected_seconds, reverse=True)
            records |= _work_through(deque(pending), ledger, backend, observer)
    return [records[task] for task in tasks]


def _work_through(
    waiting: deque[Task], ledger: Ledger, backend: Backend, observer: Observer
) -> dict[Task, Record]:
    """Keep the backend full until every task has a record. Other processes may share the work."""
    records: dict[Task, Record] = {}
    running: dict[Future[RunResult], Task] = {}
    claims: dict[Task, ExitStack] = {}

    def end(task: Task, record: Record, elsewhere: bool) -> None:
        records[task] = record
        claims.pop(task).close()
        observer.ended(task, record, elsewhere)

    try:
        while waiting or running:
            for _ in range(len(waiting)):
                if len(running) >= backend.capacity():
                    break
                task = waiting.popleft()
                claim = ledger.claim(task)
                if claim is None:
                    waiting.append(task)  # another process has it, and may yet die
                    continue
                claims[task] = claim
                if record := ledger.finished_meanwhile(task):
                    end(task, record, elsewhere=True)
                else:
                    observer.started(task)
                    tried = partial(observer.tried_candidate, task)
                    running[backend.submit(ledger.with_stored_outputs(task), tried)] = task
            if waiting and not running:
                time.sleep(_POLL_SECONDS)
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                task = running.pop(future)
                end(task, ledger.store(task, future.result()), elsewhere=False)
    finally:
        for claim in claims.values():
            claim.close()
    return records


def _open_backend(execution: Execution, n_runs: int, observer: Observer) -> Backend:
    limits = Limits(execution.timeout, execution.max_memory)
    if execution.scheduler:
        return Cluster(execution.scheduler, limits, observer.waiting_for_workers)
    if execution.in_process:
        return InProcess()
    jobs = cpu_count() if execution.jobs == -1 else execution.jobs
    return Processes(min(jobs, n_runs), limits)

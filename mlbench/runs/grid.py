"""Completing a grid: reuse what is finished, and hand the rest to a backend."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol

from mlbench.runs.backends.local import Backend
from mlbench.runs.ledger import Ledger
from mlbench.runs.records.record import Record
from mlbench.runs.runner import RunResult
from mlbench.runs.tasks import Task

_POLL_SECONDS = 0.25


class Observer(Protocol):
    """Whatever shows the progress. `elsewhere` means that another process made the run."""

    def planned(self, reused: int, pending: int) -> None: ...

    def started(self, task: Task) -> None: ...

    def tried_candidate(self, task: Task) -> None: ...

    def ended(self, task: Task, record: Record, elsewhere: bool) -> None: ...


def complete(
    tasks: Sequence[Task],
    ledger: Ledger,
    open_backend: Callable[[int], Backend],
    observer: Observer,
) -> list[Record]:
    """Return each task's record, in order. `open_backend` is told how many runs there are to do."""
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
        with closing(open_backend(len(pending))) as backend:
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

"""Where tasks run on this machine: in worker processes, or in this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Condition, RLock
from typing import Protocol

from joblib import cpu_count

from mlbench._utils.errors import InputError
from mlbench._utils.memory import machine_memory
from mlbench.runs.backends.gpus import turn_in_this_process
from mlbench.runs.backends.sandbox import Limits, Sandbox
from mlbench.runs.options.entry import DatasetLoader
from mlbench.runs.runner import RunResult, failed, perform
from mlbench.runs.tasks import Task

# A run redirects the whole process's output and warnings, so two threads must take turns.
_ONE_AT_A_TIME = RLock()


class Backend(Protocol):
    """Whatever performs tasks."""

    def capacity(self) -> int:
        """How many tasks it should hold at once."""

    def submit(self, task: Task, on_candidate: Callable[[], None]) -> Future[RunResult]: ...

    def close(self) -> None:
        """Abandon whatever is running."""


class InProcess:
    """Runs tasks in this process, so that a debugger or a profiler sees the run."""

    def __init__(self) -> None:
        self._datasets = DatasetLoader()

    def capacity(self) -> int:
        return 1

    def submit(self, task: Task, on_candidate: Callable[[], None]) -> Future[RunResult]:
        future: Future[RunResult] = Future()
        try:
            if cause := task.lack_of_memory():
                raise InputError(cause)
            data = self._datasets.load(task.data)
        except InputError as error:
            future.set_result(failed(task, error))
        else:
            with _ONE_AT_A_TIME, turn_in_this_process(task):
                future.set_result(perform(task, data, on_candidate))
        return future

    def close(self) -> None:
        pass


class Processes:
    """Runs tasks in worker processes, among which the cores are shared out for BLAS."""

    def __init__(self, jobs: int, limits: Limits) -> None:
        threads = max(cpu_count() // jobs, 1) if jobs > 1 else None
        self._sandboxes = [Sandbox(limits, threads) for _ in range(jobs)]
        self._idle: SimpleQueue[Sandbox] = SimpleQueue()
        for sandbox in self._sandboxes:
            self._idle.put(sandbox)
        self._watchers = ThreadPoolExecutor(jobs)
        self._limits = limits
        self._free_bytes = machine_memory()
        self._freed = Condition()

    def capacity(self) -> int:
        return len(self._sandboxes)

    def submit(self, task: Task, on_candidate: Callable[[], None]) -> Future[RunResult]:
        return self._watchers.submit(self._perform, task, on_candidate)

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.close()
        self._watchers.shutdown(cancel_futures=True)

    def _perform(self, task: Task, on_candidate: Callable[[], None]) -> RunResult:
        sandbox = self._idle.get()
        try:
            # A task that can never fit must not wait for room: the sandbox refuses it at once.
            is_refused = task.lack_of_memory(self._limits.memory)
            with self._reserving(0 if is_refused else task.least_memory):
                return sandbox.perform(task, on_candidate)
        finally:
            self._idle.put(sandbox)

    @contextmanager
    def _reserving(self, size: int) -> Iterator[None]:
        """Make runs take turns if each fits in the machine, but they do not fit together."""
        with self._freed:
            self._freed.wait_for(lambda: size <= self._free_bytes)
            self._free_bytes -= size
        try:
            yield
        finally:
            with self._freed:
                self._free_bytes += size
                self._freed.notify_all()

"""A worker process under watch, so that a hang or a crash costs only one task.

It is stopped if a task passes a limit, and replaced if it dies. `Sandbox` is the parent's side,
and `serve` is the worker's.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from mlbench._utils.errors import InputError
from mlbench.runs.backends.gpus import gpus_for, turn_on
from mlbench.runs.options.entry import DatasetLoader
from mlbench.runs.records.identity import run_id
from mlbench.runs.runner import RunResult, failed, perform
from mlbench.runs.tasks import Task
from mlbench.solvers.threads import ACCELERATE_THREADS, thread_count

# A limit is checked often. Without one, the watcher only has to notice that the worker has died.
_POLL_SECONDS, _POLL_SECONDS_WITHOUT_LIMITS = 0.02, 0.5
_STARTING = threading.Lock()

_STARTED, _CANDIDATE = "started", "candidate"
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    ACCELERATE_THREADS,
    "LOKY_MAX_CPU_COUNT",
)


@dataclass(frozen=True)
class Limits:
    """The most that one run may use: wall-clock seconds, and resident bytes with its children's."""

    seconds: float | None = None
    memory: int | None = None


class _Stopped(Exception):
    """The task cannot finish; the message says why."""


@cache
def process_context() -> Any:
    """Fork from a server that has done the imports, or spawn where forking is unsafe."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([__name__])
    # The server inherits these two settings: it ignores Ctrl-C, which is ours to handle, and it
    # leaves the working folder off its path, so that no file of the user's shadows a module.
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    try:
        with _environment(PYTHONSAFEPATH="1"):
            forkserver.ensure_running()
    finally:
        if is_main:
            signal.signal(signal.SIGINT, handler)
    return multiprocessing.get_context("forkserver")


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set variables for the processes that start meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keep a new process from running the user's script again, which multiprocessing would do."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


class Sandbox:
    """One worker process, which performs one task at a time.

    `threads` limits its BLAS. Modules in `code_folder` come before any others.
    """

    def __init__(self, limits: Limits, threads: int | None, code_folder: str | None = None) -> None:
        self._limits = limits
        self._arguments = threads, code_folder
        # A spawned worker loads BLAS before it runs any code of ours.
        self._variables = {ACCELERATE_THREADS: str(min(threads, thread_count()))} if threads else {}
        self._context = process_context()
        self._lock = threading.Lock()
        self._closed = False
        self._process: Any = None
        self._connection: Any = None
        self._started: float | None = None

    def perform(self, task: Task, on_candidate: Callable[[], None] = lambda: None) -> RunResult:
        """A task that may fine-tune first waits for a GPU of its own, if the machine has any."""
        if cause := task.lack_of_memory(self._limits.memory):
            return failed(task, cause)
        gpus = gpus_for(task)
        if not gpus:
            return self._perform(task, on_candidate, {})
        # A process can neither change its GPU nor free all of it, so this task gets a new one.
        self._stop()
        try:
            with turn_on(gpus, is_abandoned=lambda: self._closed) as gpu:
                try:
                    return self._perform(task, on_candidate, gpu.variables)
                finally:
                    self._stop()
        except InputError as error:
            return failed(task, error)

    def close(self) -> None:
        """Stop the worker, from any thread."""
        self._closed = True
        self._stop()

    def _perform(
        self, task: Task, on_candidate: Callable[[], None], variables: Mapping[str, str]
    ) -> RunResult:
        self._started = None
        try:
            return self._watch(*self._running(variables), task, on_candidate)
        except _Stopped as cause:
            self._stop()
            seconds = self._started and round(time.monotonic() - self._started, 3)
            return failed(task, str(cause), seconds)
        finally:
            if self._limits.memory:  # what one run left behind must not count against the next
                self._stop()

    def _watch(
        self, process: Any, connection: Any, task: Task, on_candidate: Callable[[], None]
    ) -> RunResult:
        """Send the task, and follow the worker's messages and its use of time and memory."""
        pause = _POLL_SECONDS_WITHOUT_LIMITS if self._limits == Limits() else _POLL_SECONDS
        try:
            connection.send(task)
            while True:
                if connection.poll(pause):
                    message = connection.recv()
                    if message == _STARTED:
                        self._started = time.monotonic()
                    elif message == _CANDIDATE:
                        on_candidate()
                    else:
                        result, peak_memory = message
                        self._require_within(peak_memory)
                        return result
                # A process that it started can keep the connection open after its death.
                elif not process.is_alive() and not connection.poll():
                    raise EOFError
                self._require_within(_memory_of(process.pid) if self._limits.memory else 0)
        except (EOFError, OSError):
            process.join(5)
            raise _Stopped(_how_it_died(process.exitcode)) from None

    def _require_within(self, memory: int) -> None:
        limits = self._limits
        if limits.memory and memory > limits.memory:
            raise _Stopped(f"It exceeded the memory limit of {limits.memory / 2**20:,.0f} MiB.")
        if limits.seconds and self._started and time.monotonic() - self._started > limits.seconds:
            raise _Stopped(f"It timed out after {limits.seconds:g} s.")

    def _running(self, variables: Mapping[str, str]) -> tuple[Any, Any]:
        """Return the worker and its connection. If none is alive, start one with `variables`."""
        with self._lock:
            if self._closed:
                raise _Stopped("It was interrupted.")
            if self._process is None or not self._process.is_alive():
                self._connection, theirs = self._context.Pipe()
                with _STARTING, _main_module_hidden(), _environment(**self._variables):
                    process = self._context.Process(
                        target=serve, args=(theirs, {**os.environ, **variables}, *self._arguments)
                    )
                    with _environment(PYTHONSAFEPATH="1"):  # if spawned, as for the server
                        process.start()
                theirs.close()
                self._process = process
            return self._process, self._connection

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            if process.is_alive():
                for member in _process_tree(process.pid):
                    with suppress(psutil.Error):
                        member.kill()
            _kill_group(process.pid)  # the orphans of one that has died
            process.join(5)


def _process_tree(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def _memory_of(pid: int) -> int:
    total = 0
    for process in _process_tree(pid):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _how_it_died(code: int | None) -> str:
    if code is None or code >= 0:
        return f"Its process crashed: it exited with status {code}."
    names = {known.value: known.name for known in signal.Signals}
    name = names.get(-code, f"signal {-code}")
    hint = " The system may have run out of memory." if name == "SIGKILL" else ""
    return f"Its process crashed: it was killed by {name}.{hint}"


def serve(
    connection: Connection,
    environment: dict[str, str],
    threads: int | None,
    code_folder: str | None,
) -> None:
    """Perform the tasks that arrive, loading each one's dataset."""
    # The server that forked this process has the environment of the time when it started.
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that whatever it starts can be stopped with it
    os.dup2(2, 1)  # standard output is for results, whatever a compiled library prints
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if code_folder:
        sys.path.insert(0, code_folder)
    if threads:
        threads = min(threads, thread_count())
        threadpool_limits(threads)
        # The variables reach the libraries that have yet to load.
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    datasets = DatasetLoader()
    with suppress(EOFError, ConnectionError):
        while True:
            result = _perform(connection.recv(), datasets, connection)
            connection.send((result, _peak_memory()))


def _perform(task: Task, datasets: DatasetLoader, connection: Connection) -> RunResult:
    try:
        data = datasets.load(task.data)
        connection.send(_STARTED)
        if run_id(task.data.key, task.method, task.options, task.fold, task.folds) != task.id:
            return failed(
                task,
                "The worker has other code, or other versions of the libraries that it uses, "
                "than the process that planned the run. Install the same on both, and edit "
                "neither meanwhile.",
            )
        return perform(task, data, lambda: connection.send(_CANDIDATE))
    except Exception as error:  # the user's module may not import here
        return failed(task, error)


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        _kill_group(os.getpid())
        os._exit(1)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _peak_memory() -> int:
    """In bytes. It catches a peak that fell between two of the parent's looks."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

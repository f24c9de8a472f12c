"""The process in which tasks run, so that a hang or a crash costs only one of them."""

import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection

from threadpoolctl import threadpool_limits

from mlbench.runs.options.entry import DatasetLoader
from mlbench.runs.records.identity import run_id
from mlbench.runs.runner import RunResult, failed, perform
from mlbench.runs.tasks import Task
from mlbench.solvers.threads import ACCELERATE_THREADS, thread_count

STARTED, CANDIDATE = "started", "candidate"
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    ACCELERATE_THREADS,
    "LOKY_MAX_CPU_COUNT",
)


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
        connection.send(STARTED)
        if run_id(task.data.key, task.method, task.options, task.fold, task.folds) != task.id:
            return failed(
                task,
                "The worker has other code, or other versions of the libraries that it uses, "
                "than the process that planned the run. Install the same on both, and edit "
                "neither meanwhile.",
            )
        return perform(task, data, lambda: connection.send(CANDIDATE))
    except Exception as error:  # the user's module may not import here
        return failed(task, error)


def _end_with_parent() -> None:
    if (parent := parent_process()) is not None:
        parent.join()
        kill_group(os.getpid())
        os._exit(1)


def kill_group(leader: int) -> None:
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

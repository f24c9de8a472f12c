"""Choosing the backend that the user's options ask for."""

from collections.abc import Callable

from joblib import cpu_count

from mlbench.runs.backends.cluster import Cluster
from mlbench.runs.backends.local import Backend, InProcess, Processes
from mlbench.runs.backends.sandbox import Limits
from mlbench.runs.options.execution import Execution


def open_backend(execution: Execution, runs: int, tell: Callable[[str], None]) -> Backend:
    """Start a backend for this many runs. A cluster calls `tell` while it waits for workers."""
    limits = Limits(execution.timeout, execution.max_memory)
    if execution.scheduler:
        return Cluster(execution.scheduler, limits, tell)
    if execution.in_process:
        return InProcess()
    jobs = cpu_count() if execution.jobs == -1 else execution.jobs
    return Processes(min(jobs, runs), limits)

"""The flags that say how a grid is executed."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from mlbench.cli.options import together

# The fields of `Execution`.
execution_flags = together(
    click.option(
        "--jobs", "-j", metavar="N", help="Do N runs at once; -1 is one a core.  [default: 1]"
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which you must trust."
    ),
    click.option(
        "--timeout", metavar="TIME", help="Fail a run that takes longer, such as 90, 10m or 2h."
    ),
    click.option(
        "--max-memory", metavar="SIZE", help="Fail a run that takes more, such as 500M or 4G."
    ),
    click.option("--force", is_flag=True, help="Repeat the runs that are finished."),
    click.option(
        "--in-process", is_flag=True, help="Start no worker, so that a debugger sees the run."
    ),
)


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """CI and Slurm cancel a job so, and its workers must stop as they do on Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)

"""Spreading blocks of work over the cores. Results do not depend on how many there are."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mlbench._utils import deadline

# threadpoolctl can neither see nor limit Apple's Accelerate, which reads this as it loads.
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """Return how many threads BLAS may use, so that one setting limits both."""
    pools = _blas().info()
    if pools:
        return min(pool["num_threads"] for pool in pools)
    limits = [cpu_count()]
    for name in (ACCELERATE_THREADS, "OMP_NUM_THREADS"):
        setting = os.environ.get(name, "")
        if setting.isdecimal() and int(setting) > 0:
            limits.append(int(setting))
    return min(limits)


def blocks(size: int, width: int) -> list[slice]:
    """Cut a range into near-equal slices, none longer than `width`."""
    count = math.ceil(size / max(width, 1))
    edges = np.linspace(0, size, count + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def for_each(work: Callable[[Any], Any], items: Sequence[Any], threaded: bool = True) -> list[Any]:
    """Map in threads. NumPy and SciPy's sparse products release the interpreter's lock.

    Most solvers pass through here often, so this is where a budget stops a draft.
    """

    def in_time(item: Any) -> Any:
        deadline.check()
        return work(item)

    threads = thread_count() if threaded and len(items) > 1 else 1
    if threads == 1:
        return list(map(in_time, items))
    # A new thread knows nothing of the caller's deadline.
    context = copy_context()
    # BLAS must not start threads of its own inside ours.
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda item: context.copy().run(in_time, item), items))

"""Spreading blocks of work over the cores. Results do not depend on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

# threadpoolctl can neither see nor limit Apple's Accelerate, which reads this as it loads.
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """Return how many threads BLAS may use, so that one setting limits both."""
    if pools := _blas().info():
        return min(pool["num_threads"] for pool in pools)
    settings = (os.environ.get(name, "") for name in (ACCELERATE_THREADS, "OMP_NUM_THREADS"))
    asked = [int(each) for each in settings if each.isdecimal()]
    return min([cpu_count(), *filter(None, asked)])


def blocks(size: int, width: int) -> list[slice]:
    """Cut a range into near-equal slices, none longer than `width`."""
    edges = np.linspace(0, size, -(-size // max(width, 1)) + 1).astype(int).tolist()
    return list(map(slice, edges[:-1], edges[1:]))


def for_each(work: Callable[[Any], Any], items: Sequence[Any], threaded: bool = True) -> list[Any]:
    """Map in threads. NumPy and SciPy's sparse products release the interpreter's lock."""
    if not threaded or len(items) < 2 or (threads := thread_count()) == 1:
        return list(map(work, items))
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))

"""Loops that NumPy cannot express, compiled by Numba on first use.

Importing Numba takes half a second, so import this package inside the function that needs it. A
kernel releases the interpreter's lock and starts no thread: `threads.for_each` spreads the work.
The cache sees only the kernel's own file, `lanes.py` and `vectors.py` change, so a kernel calls
into no other.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mlbench._utils.clock import COMPILING

with COMPILING:
    from numba import njit
    from numba.core import event

    from mlbench.solvers.compiled.cache import TolerantCache


class _PausesClocks(event.Listener):
    """Numba holds its compiler's lock both to compile a kernel and to load one from the cache."""

    def on_start(self, _: event.Event) -> None:
        COMPILING.start()

    def on_end(self, _: event.Event) -> None:
        COMPILING.stop()


event.register("numba:compiler_lock", _PausesClocks())


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function, and cache it beside its source or else in the user's cache folder."""
    if function is None:
        return lambda function: kernel(function, **options)
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    # This is where cache=True would put Numba's own cache.
    with suppress(RuntimeError):  # neither folder can be written
        compiled._cache = TolerantCache(function)
    return compiled


def subkernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only kernels call. It is quicker, with no wrapper for Python.

    One with `fastmath` is inlined. Otherwise it has two copies, whose sums can be in different
    orders, and a caller gets one when it has just been compiled and the other from the cache.
    """
    options.setdefault("forceinline", "fastmath" in options)
    return kernel(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)

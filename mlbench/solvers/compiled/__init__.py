"""Loops that NumPy cannot express, compiled by Numba on first use.

Importing Numba takes half a second, so import this package inside the function that needs it. A
kernel releases the interpreter's lock and starts no thread: `threads.for_each` spreads the work.
Numba's cache sees only the kernel's own file change, so a kernel calls none from another file.
"""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function, and cache it beside its source or else in the user's cache folder."""
    if function is None:
        return lambda function: kernel(function, **options)
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # neither folder can be written
        return njit(**options)(function)

"""Clocks that stand still while Numba compiles, so that a time does not depend on what ran before.

Only the difference between two readings means anything.
"""

import threading
import time


class Pause:
    """Adds up the time in which at least one thread is between `start` and `stop`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._lost = 0.0, 0.0
        self._frozen = 0.0, 0.0

    def start(self) -> None:
        with self._lock:
            self._frozen = self._readings()
            self._depth += 1

    def stop(self) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                wall, processor = self._frozen
                self._lost = time.perf_counter() - wall, time.process_time() - processor

    def readings(self) -> tuple[float, float]:
        """Return the wall seconds and the processor seconds, without the pauses."""
        with self._lock:
            return self._readings()

    def _readings(self) -> tuple[float, float]:
        if self._depth:
            return self._frozen
        return time.perf_counter() - self._lost[0], time.process_time() - self._lost[1]

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


COMPILING = Pause()


def work_time() -> float:
    """Read the wall clock, in seconds."""
    return COMPILING.readings()[0]


def processor_time() -> float:
    """Read the processor seconds of all this process's threads."""
    return COMPILING.readings()[1]

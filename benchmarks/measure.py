"""Timing, and the verdict on a target."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    work: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of several calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def run_python(*arguments: str) -> float:
    """Run Python in a new process, and return its peak resident memory in GiB."""
    # A child starts with its parent's peak, so a small process in between has to start it.
    launcher = (
        "import resource, subprocess, sys\n"
        "subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True, check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", launcher, *arguments]))
    return memory_in_gib(peak)


def memory_in_gib(maxrss: int) -> float:
    return maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def memory(work: str, ours: float, peer: str, theirs: float, limit: float) -> Result:
    measured = f"{ours:.2f} GiB", f"{peer}: {theirs:.2f} GiB", f"{ours / theirs:.1f}× its memory"
    return Result(work, *measured, f"under {limit} GiB", ours < limit)


def faster(work: str, ours: float, peer: str, theirs: float, factor: float) -> Result:
    ratio = f"{theirs / ours:.1f}× faster"
    met = theirs >= factor * ours
    return Result(
        work, duration(ours), f"{peer}: {duration(theirs)}", ratio, f"{factor}× faster", met
    )


def within(work: str, ours: float, peer: str, theirs: float, factor: float) -> Result:
    ratio = f"{ours / theirs:.1f}× its time"
    met = ours <= factor * theirs
    return Result(
        work, duration(ours), f"{peer}: {duration(theirs)}", ratio, f"{factor}× at most", met
    )


def duration(value: float) -> str:
    return f"{value:.3g} s" if value < 100 else f"{value:.0f} s"


def growth(work: str, large: float, smaller: str, small: float, unit: str) -> Result:
    """Ten times the input may take twelve times as much."""
    measured = f"{large:.3g} {unit}", f"{smaller}: {small:.3g} {unit}", f"{large / small:.1f}×"
    return Result(work, *measured, "12× at most", large <= 12 * small)

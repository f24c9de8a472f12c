"""Giving each GPU to one fine-tuning run at a time, among all of a user's processes on a machine.

Runs take turns by a lock file for each GPU. This process imports no PyTorch to find them.
"""

import ctypes
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.files.locks import Lock, try_lock
from mlbench._utils.files.writing import safe_file_name
from mlbench.runs.tasks import Task
from mlbench.solvers.pretrained.devices import release_gpu

_POLL_SECONDS = 0.2
_LOOKING = threading.Lock()
# Only PyTorch knows which GPUs its build can use. It makes no context on any of them for this.
_PRINT_GPUS = """
import torch
if torch.cuda.is_available():
    for number in range(torch.cuda.device_count()):
        print("gpu", torch.cuda.get_device_properties(number).uuid)
elif torch.backends.mps.is_available():
    print("gpu", "apple")
"""


@dataclass(frozen=True)
class Gpu:
    """Every process knows it by its `name`. One that starts with its `variables` sees only it."""

    name: str
    variables: dict[str, str]


def gpus_for(task: Task) -> list[Gpu]:
    """List the visible GPUs if the task may fine-tune, and otherwise none."""
    if not (task.method.may_fine_tune() and _has_driver()):
        return []
    # On AMD's GPUs, the first of these overrules the second.
    is_amd = "HIP_VISIBLE_DEVICES" in os.environ
    variable = "HIP_VISIBLE_DEVICES" if is_amd else "CUDA_VISIBLE_DEVICES"
    visible = os.environ.get(variable)
    try:
        with _LOOKING:
            names = _names_of_gpus(visible)
    except subprocess.CalledProcessError:  # the run will meet the same fault, and explain it
        return []
    numbers = visible.split(",") if visible else map(str, range(len(names)))
    return [Gpu(name, {variable: at.strip()}) for name, at in zip(names, numbers, strict=False)]


@contextmanager
def turn_on(gpus: Sequence[Gpu], is_abandoned: Callable[[], bool] = lambda: False) -> Iterator[Gpu]:
    """Wait until one of these GPUs is free, and keep it for the block."""
    while not is_abandoned():
        for gpu in gpus:
            if (lock := _try_lock(gpu)) is not None:
                with lock:
                    yield gpu
                return
        time.sleep(_POLL_SECONDS)
    raise InputError("It was interrupted.")


@contextmanager
def turn_in_this_process(task: Task) -> Iterator[None]:
    """Wait for the first GPU, which this process would use, and free its memory at the end."""
    gpus = gpus_for(task)
    with turn_on(gpus[:1]) if gpus else nullcontext():
        try:
            yield
        finally:
            if task.method.inputs.encoder:
                release_gpu()


def _try_lock(gpu: Gpu) -> Lock | None:
    # Not in the data folder, which may be on a network and differ between commands. On Windows,
    # each user has a temporary folder already.
    user = "" if sys.platform == "win32" else f"-{os.getuid()}"
    folder = Path(tempfile.gettempdir(), f"mlbench-gpus{user}")
    try:
        return try_lock(folder / f"{safe_file_name(gpu.name)}.lock")
    except OSError as error:
        raise InputError(
            f"Cannot lock a GPU in {folder} ({error.strerror}). Set TMPDIR to a folder of yours."
        ) from None


def _has_driver() -> bool:
    """Tell at once whether there can be a GPU: Apple's, AMD's or Nvidia's."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    with suppress(OSError):
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return True
    return Path("/dev/kfd").exists()


@cache
def _names_of_gpus(visible: str | None) -> list[str]:
    """Ask another process. It inherits `visible`, so the answer is kept for that value alone."""
    command = [sys.executable, "-P", "-c", _PRINT_GPUS]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.removeprefix("gpu ") for line in lines if line.startswith("gpu ")]

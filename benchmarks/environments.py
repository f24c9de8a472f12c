"""Environments for the peers that cannot be installed beside mlbench's own libraries.

They are made on first use, in the folder MLBENCH_PEERS or else in ~/.cache/mlbench-peers.
"""

import os
import subprocess
import venv
from collections.abc import Sequence
from pathlib import Path


def python_with(name: str, modules: str, installs: Sequence[Sequence[str]]) -> str:
    """Return a Python that can import the `modules`. Each of `installs` is a call of pip."""
    folder = Path(os.environ.get("MLBENCH_PEERS") or Path.home() / ".cache/mlbench-peers") / name
    python = str(folder / "bin/python")
    if not folder.exists():
        venv.create(folder, with_pip=True)
    is_installed = [python, "-c", f"import {modules}"]
    if subprocess.run(is_installed, capture_output=True, check=False).returncode:
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
    return python


def with_threads(count: int) -> dict[str, str]:
    """Return the environment variables of a process that is to use so many threads."""
    return os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count))

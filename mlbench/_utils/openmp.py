"""The OpenMP library, which the wheels of LightGBM and some others leave to the system."""

import re
import sys

_REMEDIES = {
    "darwin": "run `brew install libomp`",
    "win32": "install Microsoft's Visual C++ Redistributable",
    "linux": "run `apt-get install libgomp1`, or install your distribution's `libgomp`",
}


def names_openmp(error: BaseException) -> bool:
    """Tell whether an error names the library's file, as the system's loader does."""
    return bool(re.search(r"\blibg?omp\b", str(error)))


def openmp_remedy() -> str:
    """Say how to get it on this system."""
    return f"It needs the OpenMP library, so {_REMEDIES.get(sys.platform, 'install that')}."

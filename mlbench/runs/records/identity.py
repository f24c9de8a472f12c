"""What determines a run's result, and the software that computed it."""

import platform
from functools import cache
from importlib.metadata import version

from threadpoolctl import threadpool_info

from mlbench._utils.files.writing import json_sha256, source_sha256
from mlbench._utils.version import __version__
from mlbench.methods.spec import MethodSpec
from mlbench.preprocessing import scaling
from mlbench.preprocessing.steps import BY_TYPE
from mlbench.training import protocol
from mlbench.training.options import Options

LIBRARIES = ("numpy", "scipy", "scikit-learn")
# Taken now, so that it describes the code that is loaded, even if the files change later.
_SOURCE_HASH = source_sha256(
    "_utils/arrays", "solvers", "estimator", "methods", "metrics", "preprocessing", "training"
)


def run_id(
    data_key: str, method: MethodSpec, options: Options, fold: int | None, folds: int | None
) -> str:
    """Hash the data, the method, the options, the split, the revisions and the libraries.

    mlbench's own source is left out, so that an edit which moves no score keeps finished runs.
    So are options at their defaults, so that a new option keeps them too.
    """
    libraries = [library_versions()[name] for name in LIBRARIES]
    return json_sha256(
        {
            "data": data_key,
            "method": method.specification,
            "options": [options.protocol, options.seed, options.overrides()],
            "split": [fold, folds],
            "revisions": revisions(method) | scaling_revisions(),
            "own code": method.code_hashes(),
            "libraries": [*libraries, *map(installed_version, method.libraries())],
        }
    )


def revisions(method: MethodSpec) -> dict[str, int]:
    """Return the protocol's revision, and that of each built-in method that a run would use."""
    return {"protocol": protocol.REVISION, **method.revisions()}


def scaling_revisions(scale: str = BY_TYPE) -> dict[str, int]:
    """Return the further revision that a run depends on, once it has chosen this scaling."""
    return {"scaling": scaling.REVISION} if scale == BY_TYPE else {}


def our_code_hash() -> str:
    """Hash mlbench's numerical source with its libraries' versions, for a record's provenance."""
    return json_sha256([_SOURCE_HASH, *(library_versions()[name] for name in LIBRARIES)])


installed_version = cache(version)


def versions_for(method: MethodSpec) -> dict[str, str]:
    """Return the versions of all that a run of this method uses."""
    return library_versions() | {name: installed_version(name) for name in method.libraries()}


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {
        "mlbench": __version__,
        "python": platform.python_version(),
        **libraries,
        "blas": _blas(),
    }


def _blas() -> str:
    """Name the BLAS and its kernel for this processor, on which a fit's last digits depend."""
    names = []
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            names.append(f"{pool['internal_api']} {pool.get('architecture') or ''}".strip())
    return min(names, default="unknown")

"""What determines a run's result, and the software that computed it."""

import hashlib
import json
import platform
from functools import cache, lru_cache
from importlib.metadata import version

from mlbench import __version__
from mlbench.datasets.dataset import Dataset
from mlbench.io.files import source_sha256
from mlbench.methods.spec import MethodSpec
from mlbench.training.options import Options

# Taken now, so that it describes the code that is loaded, even if the files change later.
_CODE_HASH = source_sha256("arrays", "solvers", "methods", "metrics", "preprocessing", "training")
_LIBRARIES = ("numpy", "scipy", "scikit-learn")


def run_id(
    data: Dataset, method: MethodSpec, options: Options, fold: int | None, folds: int | None
) -> str:
    """Hash the data, the method, its settings, the options, the split, the code and libraries."""
    determinants = {
        "data": [data.content_hash, data.scale, _names_hash(data)],
        "method": method.specification,
        "options": vars(options) | {"folds": folds, "extra_metrics": None},
        "fold": fold,
        "code": code_hashes(method),
    }
    return hashlib.sha256(json.dumps(determinants, sort_keys=True).encode()).hexdigest()


def code_hashes(method: MethodSpec) -> dict[str, str]:
    return method.method.code_hashes() | {"mlbench": our_code_hash()}


def our_code_hash() -> str:
    """Of mlbench's numerical code, and the versions of its libraries."""
    ours = json.dumps([_CODE_HASH, *(library_versions()[name] for name in _LIBRARIES)])
    return hashlib.sha256(ours.encode()).hexdigest()


@lru_cache(maxsize=1)
def _names_hash(data: Dataset) -> str:
    """A saved model holds the names."""
    return hashlib.sha256(json.dumps([data.feature_names, data.label_names]).encode()).hexdigest()


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"mlbench": __version__, "python": platform.python_version(), **libraries}

"""Image features, kept in the data folder under names such as `corel5k:dinov2-small`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.npz import write_npz
from mlbench._utils.files.writing import write_atomically
from mlbench.data.cache import data_folder
from mlbench.data.readers.formats.npz import FORMAT_VERSION

_PART = r"\w[\w.-]{0,99}"


def stored_features() -> dict[str, Path]:
    """Return the file of each set of extracted features, by its name."""
    paths = sorted((data_folder() / ".features").glob("*/*.npz"))
    return {f"{path.parent.name}:{path.stem}": path for path in paths}


def path_of(name: str) -> Path:
    """Return the file in which the features of this name are stored."""
    if not re.fullmatch(f"{_PART}:{_PART}", name):
        raise InputError(
            f"'{name}' cannot name the result. Give --name DATASET:FEATURES, each of letters, "
            "digits, dots, dashes and underscores."
        )
    dataset, _, features = name.partition(":")
    return data_folder() / ".features" / dataset / f"{features}.npz"


def save_features(
    path: Path, halves: Sequence[tuple[Array, Array]], label_names: Sequence[str], origin: object
) -> None:
    """Write a plain .npz dataset. `origin` says how the features were made."""
    arrays = {
        "format_version": np.array(FORMAT_VERSION),
        "origin": np.array(json.dumps(origin)),
        "label_names": np.array(label_names),
    }
    for half, (X, Y) in zip(("train", "test"), halves, strict=False):
        arrays |= {f"X_{half}": X, f"Y_{half}": Y}
    with write_atomically(path) as stream:
        write_npz(stream, arrays)

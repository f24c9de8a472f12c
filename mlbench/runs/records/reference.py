"""The published runs, which ship with the package."""

from functools import cache
from pathlib import Path

from mlbench.runs.records.record import Record

REFERENCE = "reference"


@cache
def reference_folder() -> Path:
    # A wheel carries them beside this module; a checkout has them at the top.
    packaged = Path(__file__).with_name("published")
    root = packaged if packaged.exists() else Path(__file__).parents[3] / "results" / REFERENCE
    return root / "leaderboard"


def is_published(run: Record) -> bool:
    """Tell whether a run was read from those that mlbench ships."""
    return run.path is not None and run.path.is_relative_to(reference_folder().parent)


def resolve_reference(path: Path) -> Path:
    """The word `reference` stands for them, unless the user has a file or folder of that name."""
    return reference_folder() if str(path) == REFERENCE and not path.exists() else path

"""The kinds of datasets and of methods, by which a reader narrows a comparison."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from mlbench._utils.grouping import group_by
from mlbench.data.catalogue.registry import registry
from mlbench.methods.registry import FAMILIES, SHORT_NAMES
from mlbench.runs.records.record import Record

OTHER = "other"
# Each size, with the least number of training rows.
SIZES = {"under 1,000 rows": 0, "1,000 to 4,999 rows": 1000, "5,000 rows or more": 5000}
_FAMILY_OF = {name: family for family, (members, _) in FAMILIES.items() for name in members}


def training_rows(records: Sequence[Record]) -> dict[str, int]:
    """Count each dataset's training rows: in a run, or else as the catalogue has them."""
    found = {}
    for name, runs in group_by(records, lambda run: run.dataset).items():
        entry = registry().get(name.partition(":")[0])
        counts = [run.counts["training_rows"] for run in runs if "training_rows" in run.counts]
        if counts:
            found[name] = round(fmean(counts))
        elif entry and "train" in entry.shape:
            rows, folds = entry.shape["train"], runs[0].folds
            if folds:  # cross-validation deals out the test rows too
                rows = round((rows + entry.shape.get("test", 0)) * (folds - 1) / folds)
            found[name] = rows
    return found


def size_of(rows: int | None) -> str:
    """Name the size of a dataset with so many training rows."""
    if rows is None:
        return OTHER
    return [name for name, least in SIZES.items() if rows >= least][-1]


def domain_of(dataset: str, generated: Iterable[str] = ()) -> str:
    """Name a dataset's domain. `NAME:FEATURES` has the domain of NAME."""
    if dataset in generated:
        return "generated"
    entry = registry().get(dataset.partition(":")[0])
    return entry.domain if entry and entry.domain else OTHER


def family_of(specification: str) -> str:
    """Name a method's family, whatever its settings."""
    name, _, settings = specification.partition(":")
    # A method with a short name, such as kernel-ridge, has its family even if it is spelt out.
    for short, (long, fixed) in SHORT_NAMES.items():
        assignments = {f"{setting}={value}" for setting, value in fixed.items()}
        if name == long and assignments <= set(settings.split(",")):
            name = short
    return _FAMILY_OF.get(name, OTHER)

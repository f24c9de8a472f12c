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
        if counts := [run.counts["training_rows"] for run in runs if "training_rows" in run.counts]:
            found[name] = round(fmean(counts))
        elif entry and "train" in entry.shape:
            folds = runs[0].folds
            rows = entry.shape["train"] + (entry.shape.get("test", 0) if folds else 0)
            found[name] = round(rows * (folds - 1) / folds) if folds else rows
    return found


def size_of(rows: int | None) -> str:
    """Name the size of a dataset with so many training rows."""
    return OTHER if rows is None else [name for name, least in SIZES.items() if rows >= least][-1]


def domain_of(dataset: str, generated: Iterable[str] = ()) -> str:
    """Name a dataset's domain. Other features of a dataset have its own."""
    entry = registry().get(dataset.partition(":")[0])
    return "generated" if dataset in generated else (entry and entry.domain) or OTHER


def family_of(specification: str) -> str:
    """Name a method's family, whatever its settings."""
    name, _, settings = specification.partition(":")
    for short, (long, fixed) in SHORT_NAMES.items():
        if name == long and {f"{k}={v}" for k, v in fixed.items()} <= set(settings.split(",")):
            name = short
    return _FAMILY_OF.get(name, OTHER)

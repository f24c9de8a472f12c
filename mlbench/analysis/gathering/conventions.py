"""What mlbench's catalogues add to a comparison: families of datasets, and the usual control."""

from collections.abc import Collection, Iterable, Sequence

from mlbench._utils.grouping import group_by
from mlbench.data.catalogue.registry import registry
from mlbench.runs.records.record import Record

DEFAULT_CONTROL = "lrml"


def dataset_families(datasets: Iterable[str], from_runs: Collection[str] = ()) -> dict[str, str]:
    """Map each dataset to its family. The datasets of one family have the same examples.

    In the name of a run's dataset, a colon stands before the name of the features. In a score
    table it may mean anything, unless what comes before it has a `family` in the catalogue.
    """
    listed = {name.casefold(): entry.family for name, entry in registry().items() if entry.family}
    families = {}
    for name in datasets:
        stem = name.partition(":")[0]
        own = stem if name in from_runs else name
        families[name] = listed.get(stem.casefold().removesuffix("-subset"), own)
    return families


def families_of_runs(datasets: Iterable[str], records: Sequence[Record]) -> dict[str, str]:
    """Do the same, and also join the datasets whose runs have the same test labels, row for row."""
    families = dataset_families(datasets, {run.dataset for run in records})
    known = (run for run in records if run.test_labels_hash and run.dataset in families)
    for runs in group_by(known, lambda run: run.test_labels_hash).values():
        joined = {families[run.dataset] for run in runs}
        for name, family in families.items():
            if family in joined:
                families[name] = min(joined)
    return families


def usual_control(methods: Sequence[str]) -> str | None:
    """Return the default control, or else its only variant, if it is among the methods."""
    if DEFAULT_CONTROL in methods:
        return DEFAULT_CONTROL
    variants = [name for name in methods if name.partition(":")[0].lower() == DEFAULT_CONTROL]
    return variants[0] if len(variants) == 1 else None

"""The table that `mlbench datasets` prints."""

from collections.abc import Sequence
from typing import Any

from mlbench.datasets.builtin import BUILTIN
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.download import is_fetched, is_intact
from mlbench.datasets.images.store import stored_features
from mlbench.datasets.loading import entry_to_fetch, load
from mlbench.datasets.registry import registry
from mlbench.datasets.statistics import concerns, describe
from mlbench.errors import InputError
from mlbench.reports.table import Number, Table

_DECIMALS = {
    **dict.fromkeys(("rows", "train", "test", "features", "labels"), 0),
    **{"cardinality": 3, "density": 3, "distinct": 0, "repeated_test_rows": 0},
}


def summarise(name: str, data: Dataset) -> dict[str, Any]:
    """Give the statistics and the origin of the dataset that was loaded by this name or path."""
    summary = describe(data)
    summary |= {"status": "file", "domain": None, "source": None}
    summary["warnings"] = concerns(data, summary["repeated_test_rows"])
    if name in BUILTIN:
        return summary | {"status": "generated", "source": BUILTIN[name].description}
    if entry := registry().get(name.partition(":")[0]):
        summary |= {"domain": entry.domain, "source": entry.citation}
        summary["status"] = "fetched" if entry.files else "file"
    if name in stored_features():
        summary |= {"status": "extracted", "domain": "images"}
    return summary


def catalogue() -> list[dict[str, Any]]:
    """Summarise every known dataset, without downloading any or stopping at a faulty one."""
    listed = []
    for name in (*registry(), *stored_features(), *BUILTIN):
        entry = entry_to_fetch(name)
        if entry and not is_intact(entry):
            # An archive with no published hash may only have been placed by hand.
            present = "unverified" if "archive" in entry.files else "damaged"
            listed.append(unread(name, present if is_fetched(entry) else "not fetched", []))
            continue
        try:
            listed.append(summarise(name, load(name)))
        except InputError as error:
            listed.append(unread(name, "unreadable", [str(error)]))
    return listed


def unread(name: str, status: str, warnings: list[str]) -> dict[str, Any]:
    """Return what the catalogue says of a dataset that could not be loaded."""
    entry = registry().get(name)
    shape = entry.shape if entry else {}
    return {
        "name": name,
        **dict.fromkeys(_DECIMALS),
        **shape,
        "rows": shape.get("train", 0) + shape.get("test", 0) or None,
        "train": shape.get("train") if "test" in shape else None,
        "generated": False,
        "status": status,
        "domain": entry and entry.domain,
        "source": entry and entry.citation,
        "warnings": warnings,
    }


def datasets_table(summaries: Sequence[dict[str, Any]], *, cite: bool) -> Table:
    """Lay out the datasets' summaries, and with `cite` the works that they come from."""
    headings = ["repeated" if key == "repeated_test_rows" else key for key in _DECIMALS]
    rows = [
        [
            each["name"],
            *(Number(each[key], decimals) for key, decimals in _DECIMALS.items()),
            each["domain"] or "",
            each["status"],
        ]
        for each in summaries
    ]
    notes = ["repeated: test rows whose features equal those of a training row."]
    if cite:
        notes += [f"{each['name']}: {each['source']}" for each in summaries if each["source"]]
    return Table(["name", *headings, "domain", "status"], rows, notes=notes)

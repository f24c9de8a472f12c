"""The table that `mlbench datasets` prints."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.wording import listed
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue.download import is_fetched, is_intact
from mlbench.data.catalogue.registry import CatalogueEntry, gives_way, registry, suites
from mlbench.data.dataset import Dataset
from mlbench.data.image_features import stored_features
from mlbench.data.loading import entry_to_fetch, load
from mlbench.data.statistics import concerns, describe
from mlbench.reports.tables.table import Number, Table

_DECIMALS = {
    **dict.fromkeys(("rows", "train", "test", "features", "labels"), 0),
    **{"cardinality": 3, "density": 3, "distinct": 0, "repeated_test_rows": 0},
}
_CAVEATS = {
    "reduced": "Reduced versions, whose scores do not compare with those on the whole datasets",
    "held_out": "Tested on a fixed, stratified third that mlbench chose",
}
# The leaderboard's choices, with how many times as quick as the first each is. A test holds them to
# the published runs, which take too long to read here.
CHOICES = {"stack": 1, "kernel-ridge": 6, "ml-fro": 25}


def advice() -> str:
    """Name the methods to try on a user's own data."""
    best, *others = CHOICES
    quicker = (f"{name} within about 1/{CHOICES[name]} of its time" for name in others)
    return (
        f"On mlbench's leaderboard, {best} ranks best by micro-F1, as do {listed(list(quicker))}. "
        "This advice is the same for all data, since choosing by the most similar datasets did no "
        f"better. To try them, give `mlbench run` the flag --method {','.join(CHOICES)}"
    )


def summarise(name: str, data: Dataset) -> dict[str, Any]:
    """Give the statistics and the origin of the dataset that was loaded by this name or path."""
    summary = describe(data)
    stem, is_stored = name.partition(":")[0], name in stored_features()
    entry = None if is_stored and gives_way(stem) else registry().get(stem)
    summary |= {"status": "fetched" if entry and entry.files else "file", **_origin(entry)}
    summary["warnings"] = concerns(data, summary["repeated_test_rows"])
    if name in BUILTIN:
        return summary | {"status": "generated", "source": BUILTIN[name].description}
    if is_stored:
        summary |= {"status": "extracted", "domain": "images"}
    return summary


def _origin(entry: CatalogueEntry | None) -> dict[str, Any]:
    return {
        "domain": entry and entry.domain,
        "source": entry and entry.citation,
        "terms": entry and entry.terms,
        "note": entry and entry.note,
        "suite": entry and entry.suite,
        "family": entry and entry.family,
        "reduced": bool(entry and entry.reduced),
        "held_out": bool(entry and entry.hold_out),
    }


def catalogue(track: Callable[[Sequence[str]], Iterable[str]] = iter) -> list[dict[str, Any]]:
    """Summarise every known dataset, without downloading any or stopping at a faulty one."""
    summaries = []
    for name in track((*registry(), *stored_features(), *BUILTIN)):
        entry = entry_to_fetch(name)
        if entry and not is_intact(entry):
            # An archive with no published hash may only have been placed by hand.
            present = "unverified" if "archive" in entry.files else "damaged"
            summaries.append(unread(name, present if is_fetched(entry) else "not fetched", []))
            continue
        try:
            summaries.append(summarise(name, load(name)))
        except InputError as error:
            summaries.append(unread(name, "unreadable", [str(error)]))
    return summaries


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
        **_origin(entry),
        "warnings": warnings,
    }


def datasets_table(summaries: Sequence[dict[str, Any]], *, cite: bool, mark: bool) -> Table:
    """Lay out the datasets' summaries, and with `cite` the works that they come from.

    With `mark`, a reduced version says so beside its name.
    """
    headings = ["repeated" if key == "repeated_test_rows" else key for key in _DECIMALS]
    rows = [
        [
            f"{each['name']} (reduced)" if mark and each["reduced"] else each["name"],
            *(Number(each[key], decimals) for key, decimals in _DECIMALS.items()),
            each["domain"] or "",
            each["status"],
        ]
        for each in summaries
    ]
    notes = ["repeated: test rows whose features equal those of a training row."]
    if cite:
        notes += filter(None, map(_credit, summaries))
    else:
        for key, meaning in _CAVEATS.items():
            if names := [each["name"] for each in summaries if each[key]]:
                notes.append(f"{meaning}: {', '.join(names)}.")
        sizes = (f"{suite} ({len(members)})" for suite, members in suites().items())
        notes.append(f"Suites: {', '.join(sizes)}.")
    return Table(["name", *headings, "domain", "status"], rows, notes=notes)


def _credit(summary: dict[str, Any]) -> str:
    terms = summary["terms"] and f"Terms: {summary['terms']}"
    said = " ".join(filter(None, (summary["source"], summary["note"], terms)))
    return said and f"{summary['name']}: {said}"

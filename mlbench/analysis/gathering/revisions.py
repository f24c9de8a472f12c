"""Saying when runs were made by different revisions of a method or of the protocol."""

from collections.abc import Iterable, Sequence

from mlbench._utils.wording import listed
from mlbench.methods.registry import METHODS
from mlbench.runs.records.current import installed_revisions
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.runs.records.reference import is_published


def revision_notes(runs: Sequence[Record], whose: str = "The runs") -> list[str]:
    """Say which revisions differ among the runs, and which differ from the installed ones."""
    installed = installed_revisions()
    notes = []
    for name, seen in _revisions_seen(runs).items():
        if len(seen) == 1 and seen[0] == installed.get(name, seen[0]):
            continue
        if len(seen) > 1:
            found = f"{whose} mix revisions {_numbers(seen)} of {_subject(name)}"
        else:
            found = f"{whose} are of revision {seen[0]} of {_subject(name)}"
        if name in installed:
            found += f", and this mlbench has revision {installed[name]}"
        notes.append(f"{found}. Scores differ between revisions, so run them again.")
    return notes


def published_revision_notes(runs: Sequence[Record]) -> list[str]:
    """Mark the published runs among these, if they are of earlier revisions than the installed."""
    installed = installed_revisions()
    earlier = []
    for name, seen in _revisions_seen([run for run in runs if is_published(run)]).items():
        if seen[0] < installed.get(name, 0):
            earlier.append(f"{_subject(name)} ({seen[0]}, now {installed[name]})")
    if not earlier:
        return []
    return [
        f"The published runs are of an earlier revision of {listed(earlier)}, so a new run of the "
        "same method can score differently."
    ]


def raised_revisions(run: Record) -> dict[str, int]:
    """Return the revisions that are not 1, so that a record which omits one compares equal."""
    return {name: revision for name, revision in run.revisions.items() if revision != 1}


def revision_changes(runs: Sequence[Record], baseline: Sequence[Record]) -> list[str]:
    """Say which revisions differ between some runs and the baseline's runs in the same slots."""
    by_slot = {old.slot: old for old in baseline}
    changes = dict.fromkeys(
        (name, old.revision(name), run.revision(name))
        for run in runs
        if (old := by_slot.get(run.slot))
        for name in run.revisions | old.revisions
        if old.revision(name) != run.revision(name)
    )
    return [
        f"The baseline has revision {then} of {_subject(name)}, and the runs revision {now}. "
        "Scores differ between revisions."
        for name, then, now in changes
    ]


def _revisions_of(run: Record) -> dict[str, int]:
    """Return the revisions that a run depends on, also for a record of 0.1.0, which stores none."""
    if run.revisions or run.protocol == EXTERNAL:
        return run.revisions
    method = run.specification.partition(":")[0]
    names = ["protocol", method] if method in METHODS else ["protocol"]
    return {name: run.revision(name) for name in names}


def _revisions_seen(runs: Sequence[Record]) -> dict[str, list[int]]:
    seen: dict[str, set[int]] = {}
    # A record of 0.1.0 cannot say that today's scaling of its data differs, but a later one can.
    rescaled = {(run.dataset, run.variant) for run in runs if "scaling" in run.revisions}
    for run in runs:
        is_first_release = not run.revisions and run.protocol != EXTERNAL
        if is_first_release and (run.dataset, run.variant) in rescaled:
            seen.setdefault("scaling", set()).add(1)
        for name, revision in _revisions_of(run).items():
            seen.setdefault(name, set()).add(revision)
    return {name: sorted(numbers) for name, numbers in seen.items()}


def _subject(name: str) -> str:
    return f"the {name}" if name in ("protocol", "scaling") else name


def _numbers(revisions: Iterable[int]) -> str:
    return " and ".join(map(str, revisions))

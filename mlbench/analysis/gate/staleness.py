"""Finding the runs that no longer describe their data, or the files that their method reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mlbench._utils.wording import first_few
from mlbench.analysis.gate.retraining import Cell
from mlbench.analysis.gate.verdict import Finding
from mlbench.analysis.scores import cells
from mlbench.runs.records.method_files import FileChecker
from mlbench.runs.records.record import Record


@dataclass
class Staleness:
    """`fresh` has the runs that can be judged, and `findings` one for each cell that cannot be."""

    fresh: list[Record] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def cells(self) -> set[Cell]:
        return {(finding.dataset, finding.method) for finding in self.findings}


def find_stale(
    runs: Sequence[Record], baseline: Sequence[Record], data_changes: Mapping[str, str]
) -> Staleness:
    """Sort the runs. `data_changes` names the datasets that are `changed` or `absent`."""
    found, checker = Staleness(), FileChecker()
    needed = {old.slot for old in baseline}
    absent = [f"The data of {name}" for name, state in data_changes.items() if state == "absent"]
    for (dataset, method), group in cells(runs).items():
        fresh: list[Record] = []
        stale: list[Record] = []
        changed: list[str] = []
        for run in group:
            changes = checker.changes(run)
            absent += [f"The file {name}" for name, state in changes.items() if state == "absent"]
            causes = [name for name, state in changes.items() if state == "changed"]
            if data_changes.get(dataset) == "changed":
                causes = [f"the dataset {dataset}"]
            (stale if causes else fresh).append(run)
            changed += causes
        # A kept folder may hold old runs of other seeds or options, which the gate does not need.
        if not fresh or any(run.slot in needed for run in stale):
            detail = _detail(list(dict.fromkeys(changed)), stale[0])
            found.findings.append(Finding(dataset, method, "stale", detail=detail))
            continue
        found.fresh += fresh
        if stale:
            found.notes.append(f"Left out {stale[0].label}: {_detail(changed[:1], stale[0])}.")
    for subject in dict.fromkeys(absent):
        found.notes.append(f"{subject} is not here, so a change in it would go unnoticed.")
    return found


def _detail(changed: Sequence[str], run: Record) -> str:
    subject = f"{changed[0]} has" if len(changed) == 1 else f"{first_few(changed)} have"
    if run.path and run.path.suffix == ".model":
        return f"{subject} changed since the model was trained, so train it again"
    return f"{subject} changed since these runs, so run them again"

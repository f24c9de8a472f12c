"""Finding the runs that no longer describe their code, their data or the files that they read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mlbench._utils.wording import first_few
from mlbench.analysis.gate.scoring import Finding
from mlbench.analysis.scores import Cell, cells
from mlbench.notes import gate as say
from mlbench.notes.note import Note
from mlbench.runs.records.current import unfindable_modules
from mlbench.runs.records.files import FileChecker
from mlbench.runs.records.identity import our_code_hash
from mlbench.runs.records.record import Record


@dataclass
class Staleness:
    """`fresh` has the runs that can be judged, and `findings` one for each cell that cannot be."""

    fresh: list[Record] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def cells(self) -> set[Cell]:
        return {(finding.dataset, finding.method) for finding in self.findings}


def find_changed_inputs(
    runs: Sequence[Record], baseline: Sequence[Record], data_changes: Mapping[str, str]
) -> Staleness:
    """Sort the runs by whether their data, or a file that their method read, has changed.

    `data_changes` names the datasets that are `changed` or `absent`.
    """
    checker = FileChecker()
    needed_slots = {old.slot for old in baseline}
    found = Staleness()
    absent_files: dict[str, None] = {}
    left_out = []
    for (dataset, method), cell_runs in cells(runs).items():
        fresh, stale, changed = [], [], []
        for run in cell_runs:
            file_changes = checker.changes(run)
            absent_files |= dict.fromkeys(_having(file_changes, "absent"))
            causes = _having(file_changes, "changed")
            if data_changes.get(dataset) == "changed":
                causes = [f"the dataset {dataset}"]
            if causes:
                stale.append(run)
                changed += causes
            else:
                fresh.append(run)
        # A kept folder may hold old runs of other seeds or options, which the gate does not need.
        if fresh and not any(run.slot in needed_slots for run in stale):
            found.fresh += fresh
            left_out += [run.label for run in stale[:1]]
        else:
            detail = _describe_change(list(dict.fromkeys(changed)), stale[0])
            found.findings.append(Finding(dataset, method, "stale", detail=detail))

    if left_out:
        found.notes.append(say.left_out_changed_inputs(left_out))
    if absent_data := _having(data_changes, "absent"):
        found.notes.append(say.data_absent(absent_data))
    if absent_files:
        found.notes.append(say.files_absent(list(absent_files)))
    return found


def _having(states: Mapping[str, str], wanted: str) -> list[str]:
    return [name for name, state in states.items() if state == wanted]


def _describe_change(changed: Sequence[str], run: Record) -> str:
    subject = f"{changed[0]} has" if len(changed) == 1 else f"{first_few(changed)} have"
    if run.path and run.path.suffix == ".model":
        return f"{subject} changed since the model was trained, so train it again"
    return f"{subject} changed since these runs, so run them again"


def code_notes(current: Sequence[Record], outdated: Sequence[Record]) -> list[Note]:
    """Say which runs were left out as `outdated`, and whose code cannot be checked."""
    notes = []
    if outdated:
        notes.append(say.left_out_stale(len(outdated), outdated[0].label))
    if modules := unfindable_modules(current):
        notes.append(say.code_absent(list(modules)))
    ours = our_code_hash()
    foreign = [run for run in current if run.revisions and run.code.get("mlbench", ours) != ours]
    if foreign:
        notes.append(say.made_by_another_copy(len(foreign)))
    return notes

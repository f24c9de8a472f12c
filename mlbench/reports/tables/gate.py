"""The gate's verdict as a table, as JSON and as JUnit XML."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, dialect, option
from mlbench.analysis.gate.scoring import Finding
from mlbench.analysis.gate.verdict import TRIPPING, Verdict
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.text import printable

_WORST_FIRST = (
    *("incomparable", "stale", "failed", "missing", "regressed", "improved"),
    *("replaced", "new", "skipped", "same"),
)
_HEADER = (
    *("dataset", "method", "metric", "status"),
    *("baseline", "now", "change", "tolerance", "detail"),
)
# The element that JUnit has for each status. A case with none has passed.
_JUNIT_ELEMENTS = {
    **dict.fromkeys(TRIPPING, "failure"),
    **dict.fromkeys(("new", "skipped", "replaced"), "skipped"),
    "incomparable": "error",
}
_MOST_OF_A_STATUS = 20
_DIGITS = 4
# A smaller change does not show in the table's decimals.
_VISIBLE_CHANGE = 0.5 * 10**-_DIGITS


def summary(verdict: Verdict) -> str:
    """Give the verdict in one sentence."""
    outcome = ("Passed", "Failed", "Not comparable")[verdict.exit_status]
    if _is_empty(verdict):
        outcome = "Nothing was compared"
    counts = Counter(finding.status for finding in verdict.findings if finding.status != "same")
    moved = ", ".join(f"{counts[status]} {status}" for status in _WORST_FIRST if counts[status])
    checked = counted(verdict.compared, "score")
    return f"{outcome}: {checked} checked; {moved or 'none moved past its tolerance'}."


def _is_empty(verdict: Verdict) -> bool:
    """Tell whether the check neither passed nor failed, though no finding says why."""
    return verdict.exit_status == 2 and not verdict.having("incomparable")


def verdict_table(
    verdict: Verdict, everything: bool = False, most: int | None = None, brief: bool = False
) -> Table:
    """Tabulate what moved, or `everything`, with the worst status first.

    `most` bounds the rows. A `brief` table has only the largest changes of each status, unless
    everything is asked for, or an update is about to accept them.
    """
    shown = [finding for finding in verdict.findings if everything or _has_moved(finding, verdict)]
    shown.sort(key=lambda finding: _WORST_FIRST.index(finding.status))
    is_brief = brief and not everything and not verdict.accepting
    kept = _worst_of_each_status(shown) if is_brief else shown
    rows = [_row(finding) for finding in kept[:most]]
    text = []
    if len(rows) < len(shown):
        remedy = "to_frame()" if dialect() == "python" else option("all", True)
        hint = f" {remedy} has them." if is_brief else ""
        text.append(f"Left out {counted(len(shown) - len(rows), 'more row')}.{hint}")
    return Table(_HEADER, rows, summary(verdict), text=text, notes=verdict.notes, key_columns=3)


def _worst_of_each_status(findings: Sequence[Finding]) -> list[Finding]:
    """Keep those that moved furthest for their tolerance, in the order in which they came."""

    def excess(finding: Finding) -> float:
        return abs(_change(finding) or 0) / (finding.tolerance or _VISIBLE_CHANGE)

    worst = set()
    for alike in group_by(findings, lambda finding: finding.status).values():
        worst.update(heapq.nlargest(_MOST_OF_A_STATUS, alike, key=excess))
    return [finding for finding in findings if finding in worst]


def _row(finding: Finding) -> list[Cell]:
    values = finding.baseline, finding.current, _change(finding), finding.tolerance
    numbers = [Number(value, _DIGITS) for value in values]
    names = [finding.dataset, finding.method, _subject(finding), finding.status]
    return [*names, *numbers, finding.detail]


def _change(finding: Finding) -> float | None:
    if finding.current is None or finding.baseline is None:
        return None
    return finding.current - finding.baseline


def _has_moved(finding: Finding, verdict: Verdict) -> bool:
    """An update shows every score that it changes, since small losses add up over updates."""
    if finding.status != "same":
        return True
    return verdict.accepting and abs(_change(finding) or 0) >= _VISIBLE_CHANGE


def _subject(finding: Finding) -> str:
    if finding.label is not None:
        return f"{finding.metric} of {finding.label}"
    return finding.metric or ""


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """Return the verdict as the JSON output has it."""
    return {
        "passed": verdict.exit_status == 0,
        "summary": summary(verdict),
        "compared": verdict.compared,
        "findings": list(map(asdict, verdict.findings)),
        "notes": list(verdict.notes),
    }


def to_junit(verdict: Verdict) -> bytes:
    """Write JUnit XML, with a suite for each dataset, and a case for each method and metric."""
    findings = list(verdict.findings)
    if _is_empty(verdict):
        findings.append(Finding("mlbench", "check", "incomparable", detail=summary(verdict)))
    root = ElementTree.Element("testsuites", _totals(findings), name="mlbench check")
    for dataset, group in group_by(findings, lambda finding: finding.dataset).items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(group), name=printable(dataset))
        suite.extend([_test_case(finding) for finding in group])
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _test_case(finding: Finding) -> ElementTree.Element:
    case = ElementTree.Element(
        "testcase",
        classname=printable(f"{finding.dataset}.{finding.method}"),
        name=printable(_subject(finding) or "run"),
    )
    if finding.status not in _JUNIT_ELEMENTS:
        return case
    cause = finding.detail
    if not cause:
        cause = f"from {finding.baseline:.6g} to {finding.current:.6g}"
        if finding.tolerance is not None:
            cause += f", past the tolerance of {finding.tolerance:.3g}"
    message = printable(f"{finding.status}: {cause}")
    ElementTree.SubElement(case, _JUNIT_ELEMENTS[finding.status], message=message)
    return case


def _totals(findings: Sequence[Finding]) -> dict[str, str]:
    elements = Counter(_JUNIT_ELEMENTS.get(finding.status) for finding in findings)
    return {
        "tests": str(len(findings)),
        "failures": str(elements["failure"]),
        "errors": str(elements["error"]),
        "skipped": str(elements["skipped"]),
    }

"""The gate's verdict as a table, as JSON and as JUnit XML."""

from collections import Counter
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted
from mlbench.analysis.gate.verdict import TRIPPING, Finding, Verdict
from mlbench.reports.tables.table import Cell, Number, Table, printable

_ORDER = (
    *("incomparable", "stale", "failed", "missing", "regressed", "improved"),
    *("replaced", "new", "skipped", "same"),
)
# A smaller change does not show in the table's four decimals.
_VISIBLE_CHANGE = 5e-5


def summary(verdict: Verdict) -> str:
    """Give the verdict in one sentence."""
    counts = Counter(finding.status for finding in verdict.findings)
    listed = ", ".join(f"{counts[status]} {status}" for status in _ORDER[:-1] if counts[status])
    outcome = ("Passed", "Failed", "Not comparable")[verdict.exit_status]
    if not verdict.compared and not counts["incomparable"] and verdict.exit_status == 2:
        outcome = "Nothing was compared"
    moved = listed or "none moved past its tolerance"
    return f"{outcome}: {counted(verdict.compared, 'score')} checked; {moved}."


def verdict_table(verdict: Verdict, everything: bool = False, most: int | None = None) -> Table:
    """Tabulate what moved, the worst first. `most` bounds the rows, for a pull request's sake."""
    shown = sorted(
        (finding for finding in verdict.findings if everything or _has_moved(finding, verdict)),
        key=lambda finding: _ORDER.index(finding.status),
    )
    rows: list[list[Cell]] = []
    for each in shown[:most]:
        change = (
            None if each.current is None or each.baseline is None else each.current - each.baseline
        )
        numbers = (
            Number(value, 4) for value in (each.baseline, each.current, change, each.tolerance)
        )
        rows.append([each.dataset, each.method, _subject(each), each.status, *numbers, each.detail])
    header = [
        "dataset",
        "method",
        "metric",
        "status",
        "baseline",
        "now",
        "change",
        "tolerance",
        "detail",
    ]
    cut = [f"{len(shown) - len(rows)} more rows are not shown."] if len(shown) > len(rows) else []
    return Table(header, rows, summary(verdict), notes=[*cut, *verdict.notes], key_columns=3)


def _has_moved(finding: Finding, verdict: Verdict) -> bool:
    """An update shows every score that it changes, since small losses add up over updates."""
    if finding.status != "same":
        return True
    change = abs((finding.current or 0) - (finding.baseline or 0))
    return verdict.accepting and change >= _VISIBLE_CHANGE


def _subject(finding: Finding) -> str:
    return finding.metric or "" if finding.label is None else f"{finding.metric} of {finding.label}"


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
    findings = verdict.findings
    if verdict.exit_status == 2 and not verdict.having("incomparable"):
        findings = [*findings, Finding("mlbench", "check", "incomparable", detail=summary(verdict))]
    root = ElementTree.Element("testsuites", _totals(findings), name="mlbench check")
    for dataset, group in group_by(findings, lambda finding: finding.dataset).items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(group), name=printable(dataset))
        for each in group:
            names = {
                "classname": printable(f"{dataset}.{each.method}"),
                "name": printable(_subject(each) or "run"),
            }
            case = ElementTree.SubElement(suite, "testcase", names)
            if kind := _junit_kind(each):
                moved = each.detail or f"from {each.baseline:.6g} to {each.current:.6g}"
                if not each.detail and each.tolerance is not None:
                    moved += f", past the tolerance of {each.tolerance:.3g}"
                ElementTree.SubElement(case, kind, message=printable(f"{each.status}: {moved}"))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _junit_kind(finding: Finding) -> str | None:
    if finding.status in TRIPPING:
        return "failure"
    if finding.status in ("new", "skipped", "replaced"):
        return "skipped"
    return "error" if finding.status == "incomparable" else None


def _totals(findings: list[Finding]) -> dict[str, str]:
    kinds = Counter(map(_junit_kind, findings))
    counts = {
        "tests": len(findings),
        "failures": kinds["failure"],
        "errors": kinds["error"],
        "skipped": kinds["skipped"],
    }
    return {name: str(count) for name, count in counts.items()}

"""The table that `mlbench datasets` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlbench._utils.top_scores import has_many_labels
from mlbench._utils.wording import first_few, listed
from mlbench.data.catalogue.registry import suites
from mlbench.reports.tables.base import Number, Table

# The figures of a dataset's summary, in the table's order, with the decimals that each is given.
FIGURES = {
    "rows": 0,
    "train": 0,
    "test": 0,
    "features": 0,
    "labels": 0,
    "cardinality": 3,
    "density": 3,
    "distinct": 0,
    "repeated_test_rows": 0,
}
# The leaderboard's best method, and its best ones in less time. A test holds them to the published
# runs, which take too long to read here.
CHOICES = ("stack", "kernel-ridge", "ml-fro")
_ADVICE_FOR_MANY_LABELS = (
    "With so many labels, stack gives the best tagger, and label-tree a quick and small one. To "
    "try them, give `mlbench run` the flag --method stack,label-tree"
)


def datasets_table(
    summaries: Sequence[Mapping[str, Any]], *, is_catalogue: bool, output_format: str
) -> Table:
    """Lay out the summaries of all the named datasets, or of some that the user chose."""
    headings = ["repeated" if key == "repeated_test_rows" else key for key in FIGURES]
    rows = []
    for summary in summaries:
        name = summary["name"]
        if summary["reduced"] and output_format != "csv":  # a program reads a CSV file's names
            name += " (reduced)"
        figures = [Number(summary[key], decimals) for key, decimals in FIGURES.items()]
        rows.append([name, *figures, summary["domain"] or "", summary["status"]])

    text = ["repeated: test rows whose features equal those of a training row."]
    if is_catalogue:
        text += _catalogue_legend(summaries)
    else:
        text += filter(None, map(_credit, summaries))
        files = [summary for summary in summaries if summary["status"] == "file"]
        if output_format == "table" and files:
            is_large = any(has_many_labels(file["rows"], file["labels"]) for file in files)
            text.append(_ADVICE_FOR_MANY_LABELS if is_large else _advice())
    return Table(["name", *headings, "domain", "status"], rows, text=text)


def _catalogue_legend(summaries: Sequence[Mapping[str, Any]]) -> list[str]:
    held_out = [summary["name"] for summary in summaries if summary["held_out"]]
    sizes = [f"{suite} ({len(members)})" for suite, members in suites().items()]
    return [
        "(reduced): a smaller version, whose scores do not compare with those on the whole.",
        f"Tested on a fixed, stratified third that mlbench chose: {first_few(held_out)}.",
        f"Suites: {', '.join(sizes)}.",
    ]


def _credit(summary: Mapping[str, Any]) -> str | None:
    """Give the work to cite for a dataset, with any remark and its terms."""
    terms = summary["terms"] and f"Terms: {summary['terms']}"
    sentences = [sentence for sentence in (summary["source"], summary["note"], terms) if sentence]
    return f"{summary['name']}: {' '.join(sentences)}" if sentences else None


def _advice() -> str:
    """Name the methods to try on a user's own data.

    They are the same for all data, since choosing by the most similar datasets did no better. No
    ratio of their times is given, since it varies over tenfold with the data's shape.
    """
    best, *quicker = CHOICES
    return (
        f"On mlbench's leaderboard, {best} has the best micro-F1. The best in less time are "
        f"{listed(quicker)}. How much less depends on the data, and `mlbench compare` shows it for "
        f"yours. To try them, give `mlbench run` the flag --method {','.join(CHOICES)}"
    )

"""What `inspect` found, as tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from mlbench._utils.wording import counted
from mlbench.analysis.inspection.labels import MEASURES
from mlbench.reports.tables.table import Cell, Number, Table, joined_tags, shortened

_HEADINGS = {"f1": "F1", "auc": "AUC"}
_TEXT_WIDTH = 100


def label_tables(
    labels: pd.DataFrame,
    methods: Sequence[str],
    top: int | None = None,
    measures: Sequence[str] = MEASURES,
) -> list[Table]:
    """Make a table for each dataset, with a row for each label and the methods side by side."""
    return [
        _label_table(str(dataset), rows, methods, top, measures)
        for dataset, rows in labels.groupby("dataset", sort=False)
    ]


def _label_table(
    dataset: str,
    found: pd.DataFrame,
    order: Sequence[str],
    top: int | None,
    measures: Sequence[str],
) -> Table:
    present = set(found["method"])
    methods = [method for method in order if method in present]
    support = found.groupby("label", sort=False)["support"].max()
    scores = {m: found.pivot(index="label", columns="method", values=m)[methods] for m in measures}
    shown = support[support > 0] if support.any() else support
    rows: list[list[Cell]] = []
    for label, count in shown.head(top).items() if top else shown.items():
        rows.append([label, Number(count)])
        for measure in measures:
            values = scores[measure].loc[label].tolist()
            best = max(values) if measure == "f1" and len(set(values)) > 1 else None
            rows[-1] += (Number(value, 3, value == best) for value in values)
    header = [
        _HEADINGS.get(measure, measure) + (f" {method}" if len(methods) > 1 else "")
        for measure in measures
        for method in methods
    ]
    notes = []
    best_f1 = found.groupby("label", sort=False)["f1"].max()
    if lost := int(((best_f1 == 0) & (support > 0)).sum()):
        whose = " for every method" if len(methods) > 1 else ""
        notes.append(f"F1 is 0{whose} on {lost} of the {counted(len(shown), 'label')}.")
    if len(rows) < len(shown):
        notes.append(f"These are the worst {len(rows)} of {len(shown)}.")
    if absent := support.index.difference(shown.index).tolist():
        named = ", ".join(absent[:10]) + (f" and {len(absent) - 10} more" if absent[10:] else "")
        notes.append(f"No test row has {named}, so the table leaves them out.")
    subject = dataset if len(methods) > 1 else f"{methods[0]} on {dataset}"
    return Table(
        ["label", "support", *header], rows, f"{subject}: labels, worst first", notes=notes
    )


def row_tables(rows: pd.DataFrame) -> list[Table]:
    """Make a table of the worst rows for each dataset and method."""

    def table(found: pd.DataFrame) -> tuple[list[str], list[list[Cell]]]:
        has_text = found["text"].any()
        cells: list[list[Cell]] = [
            [row.row, Number(row.wrong), ", ".join(row.missed), ", ".join(row.extra)]
            + ([shortened(row.text, _TEXT_WIDTH)] if has_text else [])
            for row in found.itertuples()
        ]
        return ["row", "wrong", "missed", "extra", *(["text"] if has_text else [])], cells

    return _by_method(rows, "the worst rows", table)


def confusion_tables(confusions: pd.DataFrame) -> list[Table]:
    """Make a table of the labels most often confused, for each dataset and method."""

    def table(found: pd.DataFrame) -> tuple[list[str], list[list[Cell]]]:
        return ["missed", "given instead", "rows", "share of its misses"], [
            [row.missed, row.given, Number(row.rows), Number(row.share, 2)]
            for row in found.itertuples()
        ]

    return _by_method(confusions, "the labels most often confused", table)


def feature_tables(features: pd.DataFrame) -> list[Table]:
    """Make a table with a line of features for each label, for each dataset and method."""

    def table(found: pd.DataFrame) -> tuple[list[str], list[list[Cell]]]:
        return ["label", "for", "against"], [
            [str(label), *(", ".join(own["feature"][side * own["weight"] > 0]) for side in (1, -1))]
            for label, own in found.groupby("label", sort=False)
        ]

    return _by_method(features, "the strongest features", table)


def _by_method(
    frame: pd.DataFrame,
    subject: str,
    table: Callable[[pd.DataFrame], tuple[list[str], list[list[Cell]]]],
) -> list[Table]:
    return [
        Table(*table(found), f"{method} on {dataset}: {subject}")
        for (dataset, method), found in frame.groupby(["dataset", "method"], sort=False)
    ]


def as_rectangle(frame: pd.DataFrame, labels: Iterable[str]) -> Table:
    """Keep a frame's own rows and columns, as a CSV file should. Its lists are of these labels."""
    rows: list[Mapping[str, object]] = frame.to_dict("records")
    join = joined_tags(labels)

    def cell(value: object) -> Cell:
        if isinstance(value, list):
            return join(value)
        return Number(value) if isinstance(value, int | float) else str(value)

    return Table(list(frame.columns), [list(map(cell, row.values())) for row in rows])

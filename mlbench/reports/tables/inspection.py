"""What `inspect` found, as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

import pandas as pd

from mlbench._utils.top_scores import MOST_LABELS_SCORED
from mlbench._utils.wording import counted, first_few
from mlbench.analysis.inspection import MEASURES
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.formats import joined_tags
from mlbench.reports.text import shortened

# By dataset, each label's text.
LabelTexts = Mapping[str, Mapping[str, str]]

_HEADINGS = {"f1": "F1", "auc": "AUC"}
_TEXT_WIDTH = 100
_WORST_LABELS_NAMED = 3
_LABEL_WIDTH = 16
_LABEL_TEXT_WIDTH = 30
# Of many labels, a table for people has only so many of the worst, unless more are asked for.
WORST_OF_MANY_LABELS = 200
# The room for the labels that one row missed.
_LINE_WIDTH = 45
_MOST_LINES = 3


def datasets_table(labels: pd.DataFrame) -> Table:
    """Sum up many datasets' label scores in a row each, by the method that does best there."""
    rows: list[list[Cell]] = []
    for dataset, scores in labels.groupby("dataset", sort=False):
        best = best_methods(scores)[0]
        own = _with_support(scores[scores["method"] == best])
        own = own.sort_values(["f1", "support"], ascending=[True, False])
        never_found: int | None = int((own["f1"] == 0).sum())
        if own["f1"].isna().all():  # scores from elsewhere may come without predictions
            own, never_found = own.sort_values("auc"), None
        worst = [shortened(label, _LABEL_WIDTH) for label in own["label"][:_WORST_LABELS_NAMED]]
        counts = Number(len(own)), Number(never_found)
        rows.append([str(dataset), best, Number(own["f1"].mean(), 3), *counts, ", ".join(worst)])
    header = ["dataset", "best method", "mean F1", "labels", "never found", "worst labels"]
    return Table(header, rows, "Where each dataset's best method fails")


def best_methods(labels: pd.DataFrame) -> list[str]:
    """Order the methods by their labels' mean F1, best first."""
    means = _with_support(labels).groupby("method", sort=False)["f1"].mean()
    return means.sort_values(ascending=False, kind="stable").index.tolist()


def _with_support(labels: pd.DataFrame) -> pd.DataFrame:
    """Keep the labels that some test row has, unless none has any."""
    return labels[labels["support"] > 0] if labels["support"].any() else labels


def tested_labels(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the support and the best F1 of the labels that a dataset's table lists, in order."""
    return _with_support(scores).groupby("label", sort=False)[["support", "f1"]].max()


def with_text(label: str, texts: Mapping[str, str]) -> str:
    """Write a label's name, and then the start of its text if that says something else."""
    text = texts.get(label, "").partition("\n")[0]  # further lines are synonyms and descriptions
    return label if text in ("", label) else f"{label} ({shortened(text, _LABEL_TEXT_WIDTH)})"


def label_tables(
    labels: pd.DataFrame,
    texts: LabelTexts,
    methods: Sequence[str],
    top: int | None = None,
    measures: Sequence[str] = MEASURES,
) -> list[Table]:
    """Make a table for each dataset, with a row for each label and the methods side by side."""
    tables = []
    for dataset, scores in labels.groupby("dataset", sort=False):
        present = set(scores["method"])
        in_order = [method for method in methods if method in present]
        tables.append(_label_table(scores, texts[str(dataset)], in_order, top, measures))
    return tables


def _label_table(
    scores: pd.DataFrame,
    texts: Mapping[str, str],
    methods: Sequence[str],
    top: int | None,
    measures: Sequence[str],
) -> Table:
    dataset = scores["dataset"].iloc[0]
    tested = tested_labels(scores)
    untested = sorted(set(scores["label"]).difference(tested.index))
    if top is None and len(tested) + len(untested) > MOST_LABELS_SCORED:
        top = WORST_OF_MANY_LABELS
    shown = tested[:top]
    scores = scores[scores["label"].isin(shown.index)]

    header = ["label", "support"]
    rows: list[list[Cell]] = [
        [with_text(label, texts), Number(count)] for label, count in shown["support"].items()
    ]
    for measure in measures:
        if measure == "auc" and scores["auc"].isna().all():  # it needs every score
            continue
        heading = _HEADINGS.get(measure, measure)
        header += [f"{heading} {method}" for method in methods] if methods[1:] else [heading]
        by_method = scores.pivot(index="label", columns="method", values=measure)
        matrix = by_method.loc[shown.index, methods].to_numpy().tolist()
        for row, values in zip(rows, matrix, strict=True):
            best = max(values) if measure == "f1" and len(set(values)) > 1 else None
            row += [Number(value, 3, best=value == best) for value in values]

    text = []
    never_found = int(((tested["f1"] == 0) & (tested["support"] > 0)).sum())
    if never_found:
        whose = " for all these methods" if methods[1:] else ""
        text.append(f"F1 is 0{whose} on {never_found} of the {counted(len(tested), 'label')}.")
    if len(shown) < len(tested):
        text.append(f"These are the worst {len(shown)} of {len(tested)}.")
    if untested:
        text.append(f"No test row has {first_few(untested)}, so the table leaves them out.")
    subject = dataset if methods[1:] else f"{methods[0]} on {dataset}"
    return Table(header, rows, f"{subject}: labels, worst first", text=text)


def depth_tables(depths: pd.DataFrame) -> list[Table]:
    """Make a table for each dataset, with a row for each depth and method."""
    tables = []
    for dataset, scores in depths.groupby("dataset", sort=False):
        table = _group_table(scores, "depth", "depth")
        tables.append(replace(table, title=f"{dataset}: labels by depth, from the top"))
    return tables


def frequency_tables(frequencies: pd.DataFrame) -> list[Table]:
    """Make a table for each dataset, with a row for each band of frequency and method."""
    tables = []
    for dataset, scores in frequencies.groupby("dataset", sort=False):
        table = _group_table(scores, "rows", scores["counted_in"].iloc[0])
        text = list(table.text)
        if "in-top-5" in table.header:
            text.append("in-top-5 is the share of the support that is among its row's best five.")
        title = f"{dataset}: labels by how often they occur, from head to tail"
        tables.append(replace(table, title=title, text=text))
    return tables


def _group_table(scores: pd.DataFrame, key: str, heading: str) -> Table:
    """Tabulate groups of labels, each with its methods together. Empty columns are left out."""
    numbers = scores.loc[:, "labels":].dropna(axis="columns", how="all")
    rows: list[list[Cell]] = []
    for name, group in scores.groupby(key, sort=False):
        for position, method in group["method"].items():
            cells = [
                Number(value, 0 if column in ("labels", "support", "found") else 3)
                for column, value in numbers.loc[position].items()
            ]
            rows.append([str(name), method, *cells])
    text = ["found counts the labels that were rightly given to some row."]
    header = [heading, "method", *numbers.columns]
    return Table(header, rows, text=text if "found" in header else [], key_columns=2)


def row_tables(worst_rows: pd.DataFrame, texts: LabelTexts) -> list[Table]:
    """Make a table of the worst rows for each dataset and method."""
    tables = []
    for subject, found in _by_method(worst_rows):
        rows: list[list[Cell]] = []
        for row in found.itertuples():
            lines = [_as_lines(labels, texts[row.dataset]) for labels in (row.missed, row.extra)]
            first, *others = zip_longest(*lines, fillvalue="")
            rows.append([row.row, Number(row.wrong), *first, shortened(row.text, _TEXT_WIDTH)])
            rows += [["", "", *tags, ""] for tags in others]
        header = ["row", "wrong", "missed", "extra", "text"]
        table = Table(header, rows, f"{subject}: the worst rows")
        tables.append(table if found["text"].any() else table.with_columns(range(4)))
    return tables


def _as_lines(labels: Sequence[str], texts: Mapping[str, str]) -> list[str]:
    """Fill a few lines with a row's first labels, and count the rest."""
    lines: list[str] = []
    for position, label in enumerate(labels):
        described = with_text(label, texts)
        if lines and len(lines[-1]) + len(described) < _LINE_WIDTH:
            lines[-1] += f", {described}"
        elif len(lines) < _MOST_LINES:
            lines.append(described)
        else:
            lines[-1] += f" and {len(labels) - position} more"
            break
    return lines or [""]


def confusion_tables(confusions: pd.DataFrame, texts: LabelTexts) -> list[Table]:
    """Make a table of the labels most often confused, for each dataset and method."""
    tables = []
    for subject, found in _by_method(confusions):
        rows: list[list[Cell]] = []
        for pair in found.itertuples():
            labels = [with_text(label, texts[pair.dataset]) for label in (pair.missed, pair.given)]
            rows.append([*labels, Number(pair.rows), Number(pair.share, 2)])
        header = ["missed", "given instead", "rows", "share of its misses"]
        tables.append(Table(header, rows, f"{subject}: the labels most often confused"))
    return tables


def feature_tables(features: pd.DataFrame, texts: LabelTexts) -> list[Table]:
    """Make a table with a line of features for each label, for each dataset and method."""
    tables = []
    for subject, found in _by_method(features):
        rows: list[list[Cell]] = []
        for label, own in found.groupby("label", sort=False):
            in_favour = ", ".join(own["feature"][own["weight"] > 0])
            against = ", ".join(own["feature"][own["weight"] < 0])
            name = with_text(str(label), texts[own["dataset"].iloc[0]])
            rows.append([name, in_favour, against])
        tables.append(
            Table(["label", "for", "against"], rows, f"{subject}: the strongest features")
        )
    return tables


def _by_method(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (dataset, method), rows in frame.groupby(["dataset", "method"], sort=False):
        yield f"{method} on {dataset}", rows


def as_rectangle(frame: pd.DataFrame, labels: Iterable[str]) -> Table:
    """Keep a frame's own rows and columns, as a CSV file should. Its lists are of these labels."""
    join = joined_tags(labels)

    def cell(value: object) -> Cell:
        if isinstance(value, list):
            return join(value)
        return Number(value) if isinstance(value, int | float) else str(value)

    rows = [list(map(cell, row.values())) for row in frame.to_dict("records")]
    return Table(list(frame.columns), rows)

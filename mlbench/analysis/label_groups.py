"""Scores of groups of labels: by depth in a hierarchy, and by how often the labels occur.

A group's counts are summed over its labels, folds and seeds before any ratio is taken. The tags are
those of the model's one rule.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.grouping import group_by
from mlbench.analysis.inspection import pool_counts, stored_counts
from mlbench.analysis.scores import has_hierarchy, whole_cells
from mlbench.metrics.sets import f1, precision, recall
from mlbench.runs.records.predictions import has_predictions, load_output
from mlbench.runs.records.record import Record

_SCORES = ("labels", "support", "found", "precision", "recall", "micro-f1", "macro-f1")
DEPTH_COLUMNS = ("dataset", "method", "depth", *_SCORES, "macro-auc")
FREQUENCY_COLUMNS = ("dataset", "method", "counted_in", "rows", *_SCORES, "in-top-5")

# Each band of frequency from the tail to the head, with the fewest rows that its labels have.
_BANDS = {"0": 0, "1 to 9": 1, "10 to 99": 10, "100 to 999": 100, "1,000 or more": 1000}


def scores_by_depth(records: Sequence[Record], labels: Collection[str] = ()) -> pd.DataFrame:
    """Tabulate `DEPTH_COLUMNS` from the top down, over these labels or else all."""
    rows = []
    with_hierarchy = {run.dataset for run in records if has_hierarchy(run)}
    for runs, rivals in _cells_and_rivals(records):
        if runs[0].dataset not in with_hierarchy:
            continue
        counts = _counts_of(runs, labels)
        for depth, group in counts.groupby(_least_by_label(rivals, "depths")):
            aucs = group["pairs_in_order"] / group["pairs"]
            names = runs[0].dataset, runs[0].method, int(depth)
            rows.append([*names, *_scores_of_group(group, runs), aucs.mean()])
    return pd.DataFrame(rows, columns=DEPTH_COLUMNS)


def scores_by_frequency(records: Sequence[Record], labels: Collection[str] = ()) -> pd.DataFrame:
    """Tabulate `FREQUENCY_COLUMNS` from the head to the tail, over these labels or else all.

    A label's frequency is its number of training rows, in the fold that has the fewest. So a label
    with a single row counts as unseen, as it was when that row was tested. Where no run on the
    dataset kept those numbers, the label's test rows stand in.
    """
    rows = []
    for runs, rivals in _cells_and_rivals(records):
        counts = _counts_of(runs, labels)
        counted_in, frequencies = "training rows", _least_by_label(rivals, "training_support")
        if frequencies.empty:
            counted_in, frequencies = "test rows", counts["support"] / _count_seeds(runs)
        bands = pd.cut(frequencies, [*_BANDS.values(), math.inf], right=False, labels=list(_BANDS))
        counts = counts.assign(band=bands, top_hits=_hits_in_top_five(runs))
        for band, group in reversed(list(counts.groupby("band", observed=True))):
            in_top_five = group["top_hits"].sum(min_count=1) / max(group["support"].sum(), 1)
            names = runs[0].dataset, runs[0].method, counted_in, band
            rows.append([*names, *_scores_of_group(group, runs), in_top_five])
    return pd.DataFrame(rows, columns=FREQUENCY_COLUMNS)


def _cells_and_rivals(records: Sequence[Record]) -> Iterator[tuple[list[Record], list[Record]]]:
    """Yield each method's runs that have counts by label, with all the runs on their dataset.

    Predictions from elsewhere may know neither depths nor training rows, and borrow their rivals'.
    """
    by_dataset = group_by(records, lambda run: run.dataset)
    for (dataset, _), runs in whole_cells(records).items():
        if all(map(stored_counts, runs)):
            yield runs, by_dataset[dataset]


def _counts_of(runs: Sequence[Record], labels: Collection[str]) -> pd.DataFrame:
    """Pool the counts of these labels, or of all, but not of those that no test row knows."""
    counts = pool_counts(runs)
    counts = counts[counts["known"] > 0]
    return counts[counts.index.isin(labels)] if labels else counts


def _least_by_label(runs: Sequence[Record], key: str) -> pd.Series:
    """Return each label's least value in one of the records' lists. It is empty if none has it."""
    lists = [pd.Series(run.labels[key], run.labels["names"]) for run in runs if key in run.labels]
    return pd.concat(lists).groupby(level=0, sort=False).min() if lists else pd.Series(dtype=int)


def _hits_in_top_five(runs: Sequence[Record]) -> pd.Series | float:
    """Count each label's true rows that have it among their five best. It needs stored scores."""
    if not all(has_predictions(run) and "top-5" in run.metrics for run in runs):
        return math.nan
    by_run = []
    for run in runs:
        ranking = load_output(run, "top-5").ranking
        hits = np.bincount(ranking.columns, ranking.chances_in_top(5), ranking.width)
        by_run.append(pd.Series(hits, stored_counts(run)["names"]))
    return pd.concat(by_run).groupby(level=0, sort=False).sum()


def _count_seeds(runs: Sequence[Record]) -> int:
    return len({run.seed for run in runs})


def _scores_of_group(group: pd.DataFrame, runs: Sequence[Record]) -> list[Any]:
    """Return the `_SCORES` of some labels' pooled counts. Without tags, the ratios are NaN."""
    by_label = group[["hits", "predicted", "support"]].to_numpy(float).T
    totals = by_label.sum(axis=1)
    hits, _, support = totals
    found = math.nan if math.isnan(hits) else np.count_nonzero(by_label[0])
    # Each seed tests the same rows again.
    sizes = [len(group), round(support / _count_seeds(runs)), found]
    return [*sizes, precision(*totals), recall(*totals), f1(*totals), f1(*by_label).mean()]

"""Bootstrap intervals between two methods on one dataset, from their stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.scores import are_pooled, whole_cells
from mlbench.analysis.stats.bootstrap import Units, paired_interval
from mlbench.metrics.names import higher_is_better, is_known
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.metrics.resampling import of_folds
from mlbench.runs.records.predictions import load_output, load_rows
from mlbench.runs.records.record import Record


@dataclass(frozen=True)
class PairedDifference:
    """The interval is of `method`'s score minus `other`'s."""

    dataset: str
    method: str
    other: str
    seed: int
    rows: int
    difference: float
    low: float
    high: float
    verdict: str


def bootstrap_pairs(
    records: Sequence[Record], metric: str, control: str, alpha: float, resamples: int
) -> list[PairedDifference]:
    """Compare the control with each other method, on each dataset."""
    if metric == TRAIN_HAMMING_LOSS or not is_known(metric):
        raise InputError(f"{metric} cannot be computed from test rows, so it has no interval.")
    by_cell = whole_cells(records)
    pairs = []
    for (dataset, method), runs in by_cell.items():
        if method != control and (dataset, control) in by_cell:
            pooled = are_pooled((by_cell[cell] for cell in by_cell if cell[0] == dataset), metric)
            pairs.append(_pair(by_cell[dataset, control], runs, metric, pooled, alpha, resamples))
    if not pairs:
        raise InputError(
            f"The bootstrap needs runs of {control} and of another method on one dataset, made "
            f"with {option('save-predictions', True)}."
        )
    return pairs


def _pair(
    first: Sequence[Record],
    second: Sequence[Record],
    metric: str,
    pooled: bool,
    alpha: float,
    resamples: int,
) -> PairedDifference:
    dataset, method, other = first[0].dataset, first[0].method, second[0].method
    unpaired = InputError(
        f"{method} and {other} were not tested on the same rows of {dataset}, so they cannot be "
        "paired. Run both with the same seed and folds."
    )
    # Seeds share their rows, so they are no new evidence, and one has to stand for all.
    seeds = {run.seed for run in first} & {run.seed for run in second}
    ours, theirs = (
        {run.fold: run for run in runs if run.seed == min(seeds or {each.seed for each in runs})}
        for runs in (first, second)
    )
    if ours.keys() != theirs.keys():
        raise unpaired
    folds, our_outputs, their_outputs, rows = [], [], [], 0
    for fold in sorted(ours, key=lambda fold: fold or 0):
        one, two = (load_output(runs[fold], metric) for runs in (ours, theirs))
        if not np.array_equal(truth := one.truth, two.truth):
            raise unpaired
        stored = (load_rows(runs[fold], "groups", len(truth)) for runs in (ours, theirs))
        groups, rows = next(filter(None, stored), None), rows + len(truth)
        units = Units(len(truth), groups)
        if units.count < 2:
            unit = "group" if groups else "row"
            raise InputError(f"{ours[fold].label} has one test {unit}, too few to resample.")
        folds.append(units)
        our_outputs.append(one)
        their_outputs.append(two)
    our_score = of_folds(metric, our_outputs, pooled)
    their_score = of_folds(metric, their_outputs, pooled)
    found = paired_interval(our_score, their_score, folds, alpha, resamples)
    verdict = "undecided"
    if found.low > 0 or found.high < 0:
        verdict = "better" if (found.low > 0) == higher_is_better(metric) else "worse"
    return PairedDifference(
        dataset, method, other, next(iter(ours.values())).seed, rows, **vars(found), verdict=verdict
    )

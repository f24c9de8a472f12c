"""Decision rules, which turn scores into label sets, chosen from out-of-fold output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, stack_rows
from mlbench._utils.top_scores import above, marks_at, only_entries, rows_of_entries
from mlbench.data.labels import Labels
from mlbench.metrics.cells import count_cells, only_known
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import PRIMARY_METRIC, TUNED_METRICS
from mlbench.metrics.sets import Formula, f1
from mlbench.solvers.calibration import Calibration
from mlbench.training.outputs import Output, known_cells, with_ancestors

# So that the number of thresholds that a score passes fits in a byte.
MAX_CANDIDATES = 255
# So many of them are evenly spaced, and the others are quantiles.
_EVEN_CANDIDATES = 55
# A label with fewer out-of-fold positives takes the global threshold.
MIN_POSITIVES = 5
# A tuned rule gives a label to at most this many times as many rows as have it. Without a limit,
# F1 is highest when a label that cannot be learnt goes on every row.
MOST_TAGS_PER_POSITIVE = 5


def most_tags(outputs: Sequence[Output]) -> Array:
    """Return, for each label, the number of all these rows that may get it."""
    labels = Labels.stacked([output.labels for output in outputs])
    n_rows = len(labels)
    positives = labels.present.getnnz(axis=0).astype(np.int64)
    known = n_rows - labels.unknown_cells.getnnz(axis=0)
    # The rows in which a label is unknown are taken to have it as often as the others do.
    return (MOST_TAGS_PER_POSITIVE * np.maximum(positives, 1) * n_rows) // np.maximum(known, 1)


def lowest_thresholds(scores: Sequence[Matrix], most: Array) -> Array:
    """Return each label's lowest threshold that at most `most` rows exceed, or −∞ if all may.

    `scores` has a matrix, rows × labels, for each fold.
    """
    lowest = np.full(len(most), -np.inf)
    if sparse.issparse(scores[0]):
        by_label = stack_rows(scores).T.tocsr()
        is_limited = np.diff(by_label.indptr) > most
        limited = by_label[is_limited]
        falling = limited.data[np.lexsort((-limited.data, rows_of_entries(limited)))]
        lowest[is_limited] = falling[limited.indptr[:-1] + most[is_limited]]
        return lowest
    for label, allowed in enumerate(most):
        column = np.concatenate([matrix[:, label] for matrix in scores])
        if allowed < len(column):
            place = len(column) - 1 - allowed
            lowest[label] = np.partition(column, place)[place]
    return lowest


@dataclass(frozen=True)
class Rule:
    """`native` keeps the model's predictions; other kinds predict scores above `threshold`.

    It is one number, or one for each label. With a `calibration`, it is a probability.
    """

    kind: str
    threshold: Any = None
    calibration: Calibration | None = None

    def predict(self, output: Output) -> Matrix:
        """Tag the rows of an output."""
        if self.kind == "native":
            return output.native
        return with_ancestors(self.cut(output.scores), output.labels.hierarchy)

    def cut(self, scores: Matrix) -> Matrix:
        """Tag rows by their scores alone, as any kind but `native` can."""
        if self.calibration is not None:
            scores = self.calibration.probabilities(scores)
        return above(scores, self.threshold)

    def raised_to(self, lowest: Array) -> "Rule":
        """Raise the threshold of any label for which it is below the `lowest` that is allowed."""
        if not (lowest > self.threshold).any():
            return self
        return replace(self, threshold=np.maximum(self.threshold, lowest))

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.kind, "threshold": np.asarray(self.threshold).tolist()}

    def to_short_json(self) -> dict[str, Any]:
        """Give the commonest threshold once, and the other labels' by position, as `exceptions`."""
        if not np.ndim(self.threshold):
            return self.to_json()
        values, counts = np.unique(self.threshold, return_counts=True)
        usual = values[counts.argmax()]
        others = np.flatnonzero(self.threshold != usual)
        exceptions = dict(zip(map(str, others), self.threshold[others].tolist(), strict=True))
        return {"rule": self.kind, "threshold": float(usual), "exceptions": exceptions}


def needs_out_of_fold(choice: str | float) -> bool:
    """Tell whether this value of the `threshold` option tunes its rules on held-out scores."""
    return choice in ("auto", "global", "per-label")


def choose_rules(
    choice: str | float, folds: Sequence[Output], purpose: str = PRIMARY_METRIC
) -> dict[str, Rule]:
    """Give each set metric its rule: its own under `auto`, else one that is fitted to `purpose`."""
    if choice == "auto":
        sweep = Sweep(folds)
        labels = Labels.stacked([fold.labels for fold in folds])
        return {metric: _best_rule(sweep, labels, metric) for metric in TUNED_METRICS}
    if not isinstance(choice, str):
        rule = Rule("global", choice)
    elif choice == "native":
        rule = Rule("native")
    else:
        rule = Sweep(folds).fit(choice, purpose)
    return dict.fromkeys(TUNED_METRICS, rule)


def _best_rule(sweep: "Sweep", labels: Labels, metric: str) -> Rule:
    """Pick the kind of rule by fitting it on all folds but one and scoring it on that one.

    Scored on the rows that fitted them, per-label thresholds would always seem the best. The folds'
    predictions are scored together, since a small fold lacks most of the rare labels.
    """

    def held_out_score(kind: str) -> float:
        predictions = []
        for index, fold in enumerate(sweep.folds):
            predictions.append(sweep.fit(kind, metric, without=index).predict(fold))
        score = TUNED_METRICS[metric](labels, stack_rows(predictions))
        return score if higher_is_better(metric) else -score

    kinds = ["native", "global", "per-label"] if sweep.allows_native else ["global", "per-label"]
    return sweep.fit(max(kinds, key=held_out_score), metric)


def within_limits(rules: dict[str, Rule], fitted: Output) -> dict[str, Rule]:
    """Hold tuned rules to the limit on tags with the final model's output for its training rows.

    A label that is not learnt has nearly one score in all the rows, and that score differs a little
    between the folds' models and the final one. So a threshold that few held-out rows passed can
    let every new row pass.
    """
    if not rules:
        return {}
    lowest = lowest_thresholds([fitted.scores], most_tags([fitted]))
    limited = {}
    for name, rule in rules.items():
        if rule.kind == "native":
            limited[name] = rule
        elif rule.calibration is None:
            limited[name] = rule.raised_to(lowest)
        else:
            is_limited = np.isfinite(lowest)
            probabilities = rule.calibration.probabilities(np.where(is_limited, lowest, 0)[None])
            limited[name] = rule.raised_to(probabilities[0] * is_limited)
    return limited


class _Counts(NamedTuple):
    """For each of some labels: the hits and the predictions at each candidate threshold.

    `actual` is a single column, with the number of positives.
    """

    hits: Array
    predicted: Array
    actual: Array


class _Cells(NamedTuple):
    """Cells that some candidate would tag: where they are, how many would, and if that is right."""

    rows: Array
    labels: Array
    n_passed: Array
    is_hit: Array

    def take(self, kept: Array) -> "_Cells":
        return _Cells(*(column[kept] for column in self))


class Sweep:
    """The hits and predictions that each candidate threshold would give, fold by fold.

    No label's threshold goes below the lowest that keeps it within `most_tags`. That leaves few
    cells that could be tags, and all the counting is done on those.
    """

    def __init__(self, folds: Sequence[Output]) -> None:
        self.folds = folds
        self.candidates = _candidate_thresholds(folds)
        most = most_tags(folds)
        self.lowest = lowest_thresholds([fold.scores for fold in folds], most)
        native_tags = sum(count_cells(fold.native, axis=0) for fold in folds)
        self.allows_native = bool((native_tags <= most).all())
        self._cells = [self._possible_tags(fold) for fold in folds]
        self._positives = np.array([fold.labels.present.getnnz(axis=0) for fold in folds])
        # Only these labels can get thresholds of their own. The others may be millions.
        self._is_common = self._positives.sum(axis=0) >= MIN_POSITIVES
        # A label's line in the `_tables`. All the rare labels are counted together, in line 0.
        self._line_of = np.cumsum(self._is_common) * self._is_common

    def fit(self, kind: str, metric: str, without: int | None = None) -> Rule:
        """Find the rule of this kind that is best for the metric, on all folds but `without`."""
        if kind == "native":
            return Rule(kind)
        used = [index for index in range(len(self.folds)) if index != without]
        counts = self._table_of_all
        if without is not None:
            counts = _Counts(*map(np.subtract, counts, self._tables[without]))
        shared = _middle_of_best(self._gains(metric, counts, used))
        if kind == "global":
            return Rule(kind, float(self.candidates[shared])).raised_to(self.lowest)
        by_line = _per_label(metric, counts, shared)
        return Rule(kind, self.candidates[by_line][self._line_of]).raised_to(self.lowest)

    def _gains(self, metric: str, counts: _Counts, used: Sequence[int]) -> Array:
        """Rate each candidate as the threshold of all the labels. Higher is better."""
        definition = TUNED_METRICS[metric]
        hits, predicted, actual = counts
        if definition.axis == 1:  # a mean over rows
            values = np.sum([self._row_totals[index][metric] for index in used], axis=0)
        elif definition.axis == 0:  # a mean over labels
            values = definition.formula(hits[1:], predicted[1:], actual[1:]).sum(axis=0)
            values = values + self._total_of_rare_labels(definition.formula, used)
        else:
            values = definition.formula(hits.sum(axis=0), predicted.sum(axis=0), actual.sum())
        return values if higher_is_better(metric) else -values

    def _possible_tags(self, fold: Output) -> _Cells:
        """List the cells that pass some candidate. An unknown one counts for nothing."""
        labels, scores = fold.labels, fold.scores
        least = np.maximum(self.lowest, self.candidates[0])
        if sparse.issparse(scores):
            passing = only_entries(scores, scores.data > least[scores.indices])
            passing = only_known(labels, passing)
            rows, columns, values = rows_of_entries(passing), passing.indices, passing.data
            is_hit = marks_at(labels.present, passing)
        else:
            passes = scores > least if labels.mask is None else (scores > least) & labels.mask
            rows, columns = np.divmod(np.flatnonzero(passes), labels.shape[1])
            values, is_hit = scores[rows, columns], labels.dense[rows, columns]
        n_passed = np.searchsorted(self.candidates, values).astype(np.uint8)
        return _Cells(rows.astype(np.int32), columns.astype(np.int32), n_passed, is_hit)

    @cached_property
    def _tables(self) -> list[_Counts]:
        """Each fold's counts, with a line for all the rare labels and one for each common label."""
        n_lines, n_bins = self._line_of.max() + 1, len(self.candidates) + 1
        tables = []
        for cells, positives in zip(self._cells, self._positives, strict=True):
            # Each line gets its own range of bins, so that one bincount serves them all.
            bins = cells.n_passed + n_bins * self._line_of[cells.labels]
            hits = np.bincount(bins[cells.is_hit], minlength=n_lines * n_bins)
            predicted = np.bincount(bins, minlength=n_lines * n_bins)
            tables.append(
                _Counts(
                    hits=_above_each_candidate(hits.reshape(n_lines, n_bins)),
                    predicted=_above_each_candidate(predicted.reshape(n_lines, n_bins)),
                    actual=np.bincount(self._line_of, positives).astype(int)[:, None],
                )
            )
        return tables

    @cached_property
    def _table_of_all(self) -> _Counts:
        return _Counts(*(reduce(np.add, arrays) for arrays in zip(*self._tables, strict=True)))

    @cached_property
    def _row_totals(self) -> list[dict[str, Array]]:
        """For each fold, and each metric that is a mean over rows, its `_total` over them."""
        by_row = {name: metric for name, metric in TUNED_METRICS.items() if metric.axis == 1}
        totals = []
        for fold, cells in zip(self.folds, self._cells, strict=True):
            cells = cells.take(_order_of_tagging(cells.rows, cells.n_passed))
            positives = fold.labels.present.getnnz(axis=1)
            totals.append(
                {
                    name: self._total(metric.formula, cells, cells.rows, positives)
                    for name, metric in by_row.items()
                }
            )
        return totals

    @cached_property
    def _rare_cells(self) -> tuple[_Cells, Array]:
        """The rare labels' cells of all the folds, in their order of tagging, and their folds."""
        by_fold = [cells.take(~self._is_common[cells.labels]) for cells in self._cells]
        cells = _Cells(*map(np.concatenate, zip(*by_fold, strict=True)))
        fold_of = np.repeat(np.arange(len(by_fold)), [len(some.rows) for some in by_fold])
        order = _order_of_tagging(cells.labels, cells.n_passed)
        return cells.take(order), fold_of[order]

    def _total_of_rare_labels(self, formula: Formula, used: Sequence[int]) -> Array:
        cells, fold_of = self._rare_cells
        cells = cells.take(np.isin(fold_of, used))
        return self._total(formula, cells, cells.labels, self._positives[used].sum(axis=0))

    def _total(self, formula: Formula, cells: _Cells, owners: Array, positives: Array) -> Array:
        """Sum a formula over rows or labels at each candidate, less its sum if nothing is tagged.

        `owners` has each cell's row or label, and `positives` each owner's number of them. The
        cells are in their order of tagging, so each adds the change that it makes to its owner.
        """
        first_of_owner = np.searchsorted(owners, owners)
        predicted = np.arange(len(owners)) - first_of_owner
        hits = np.cumsum(cells.is_hit) - cells.is_hit
        hits -= hits[first_of_owner]
        actual = positives[owners]
        without_cell = formula(hits, predicted, actual)
        with_cell = formula(hits + cells.is_hit, predicted + 1, actual)
        changes = with_cell.astype(float) - without_cell
        return _above_each_candidate(np.bincount(cells.n_passed, changes, len(self.candidates) + 1))


def _order_of_tagging(owners: Array, n_passed: Array) -> Array:
    """Sort cells by their row or label, and then as a falling threshold would tag them."""
    return np.argsort(owners * np.int64(MAX_CANDIDATES + 1) - n_passed, kind="stable")


def _above_each_candidate(histogram: Array) -> Array:
    """Turn sums by the number of candidates passed, along the last axis, into sums by candidate."""
    return np.cumsum(histogram[..., :0:-1], axis=-1)[..., ::-1]


def _candidate_thresholds(folds: Sequence[Output]) -> Array:
    """Spread thresholds among the scores of the positives and of as many top negatives."""
    landmarks = []
    for fold in folds:
        truth, scores = known_cells(fold.labels, fold.scores)
        positives, negatives = scores[truth], scores[~truth]
        n_dropped = len(negatives) - len(positives) - 1
        if n_dropped > 0:
            negatives = np.partition(negatives, n_dropped)[n_dropped:]
        landmarks += [positives, negatives]
    values = np.unique(np.concatenate(landmarks))
    if not len(values):  # none of these labels is known
        return np.zeros(1)

    midpoints = (values[:-1] + values[1:]) / 2
    cuts = np.r_[np.nextafter(values[0], -np.inf), midpoints, values[-1]]
    if len(cuts) <= MAX_CANDIDATES:
        return cuts
    # Quantiles alone would skip the wide gap that separates the classes of an easy problem.
    places = np.linspace(0, len(cuts) - 1, MAX_CANDIDATES - _EVEN_CANDIDATES)
    quantiles = cuts[places.round().astype(int)]
    return np.union1d(quantiles, np.linspace(quantiles[1], quantiles[-2], _EVEN_CANDIDATES))


def _middle_of_best(gains: Array) -> Array:
    """Find the position of the highest value along the last axis; of several, the middle one."""
    is_best = gains >= gains.max(axis=-1, keepdims=True) - 1e-12
    n_best = is_best.sum(axis=-1, keepdims=True)
    return np.argmax(2 * np.cumsum(is_best, axis=-1) >= n_best, axis=-1)


def _per_label(metric: str, counts: _Counts, shared: Array) -> Array:
    """Choose each line's candidate. Labels with too few positives take the `shared` one."""
    hits, predicted, actual = counts
    is_free = actual[:, 0] >= MIN_POSITIVES
    is_free[0] = False  # it is the line of the rare labels

    def choose(gains: Array) -> Array:
        return np.where(is_free, _middle_of_best(gains), shared)

    gains = TUNED_METRICS[metric].gain_of_label(hits, predicted, actual)
    if gains is not None:
        return choose(gains)

    # Micro-F1 is a ratio of sums over the labels, so Dinkelbach's iteration maximises it: given
    # the ratio so far, the labels are independent. Other metrics borrow the result.
    labels = np.arange(len(hits))
    chosen = np.full(len(hits), shared)
    best_ratio = -1.0
    while True:
        ratio = f1(hits[labels, chosen].sum(), predicted[labels, chosen].sum(), actual.sum())
        if ratio <= best_ratio:
            return chosen
        best_ratio = float(ratio)
        chosen = choose(2 * hits - ratio * predicted)

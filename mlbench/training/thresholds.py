"""Decision rules, which turn scores into label sets, chosen from out-of-fold output."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.validation import own_predictions, scores_of
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import PRIMARY_METRIC, TUNED_METRICS
from mlbench.metrics.sets import f1
from mlbench.notes.training import precision_out_of_reach
from mlbench.solvers.calibration import Calibration

# So that the number of thresholds that a score passes fits in a byte.
MAX_CANDIDATES = 255
# So many of them are evenly spaced, and the others are quantiles.
_EVEN_CANDIDATES = 55
# A label with fewer out-of-fold positives takes the global threshold.
MIN_POSITIVES = 5
# A tuned rule gives a label to at most this many times as many rows as have it. Without a limit,
# F1 is highest when a label that cannot be learnt goes on every row.
MOST_TAGS_PER_POSITIVE = 5

# A threshold that only just reached the precision on held-out rows would miss it half the time.
CONFIDENCE = 0.95
# The precision must hold on new rows that are this share of the held-out ones in number, as a test
# fold is in five-fold cross-validation. Their luck adds to that of the held-out rows.
NEW_ROWS = 0.25


@dataclass(frozen=True)
class Output:
    """Some rows' labels, with a model's scores and its own (`native`) predictions for them.

    All three are rows × labels.
    """

    labels: Labels
    scores: Array
    native: Array

    @classmethod
    def joined(cls, outputs: Sequence["Output"]) -> "Output":
        """Put the rows of several outputs together."""
        return cls(
            Labels.stacked([output.labels for output in outputs]),
            np.concatenate([output.scores for output in outputs]),
            np.concatenate([output.native for output in outputs]),
        )

    @property
    def truth(self) -> Array:
        """The labels as a boolean array."""
        return self.labels.dense

    @property
    def mask(self) -> Array | None:
        """A boolean array that marks the known labels, or None if all are known."""
        return self.labels.mask

    def parts(self, count: int, seed: int) -> list["Output"]:
        """Deal the rows at random into folds."""
        order = np.random.RandomState(seed).permutation(len(self.labels))
        return [self.take(rows) for rows in np.array_split(order, count)]

    def take(self, rows: Array) -> "Output":
        """Return the rows at these positions."""
        return Output(self.labels.take(rows), self.scores[rows], self.native[rows])


def output_of(model: MultiLabelClassifier, X: Matrix, labels: Labels) -> Output:
    """Score rows and apply the model's own rule. Their labels are only passed on."""
    scores = scores_of(model, X)
    return Output(labels, scores, own_predictions(model, X, scores))


def most_tags(outputs: Sequence[Output]) -> Array:
    """Return, for each label, the number of all these rows that may get it."""
    labels = Labels.stacked([output.labels for output in outputs])
    n_rows = len(labels)
    positives = labels.present.getnnz(axis=0).astype(np.int64)
    known = n_rows - labels.unknown_cells.getnnz(axis=0)
    # The rows in which a label is unknown are taken to have it as often as the others do.
    return (MOST_TAGS_PER_POSITIVE * np.maximum(positives, 1) * n_rows) // np.maximum(known, 1)


def lowest_thresholds(scores: Sequence[Array], most: Array) -> Array:
    """Return each label's lowest threshold that at most `most` rows exceed, or −∞ if all may.

    `scores` has a matrix, rows × labels, for each fold.
    """
    lowest = np.full(len(most), -np.inf)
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

    def predict(self, output: Output) -> Array:
        """Tag the rows of an output."""
        return output.native if self.kind == "native" else self.cut(output.scores)

    def cut(self, scores: Array) -> Array:
        """Tag rows by their scores alone, as any kind but `native` can."""
        if self.calibration is not None:
            return self.calibration.probabilities(scores) > self.threshold
        return scores > self.threshold

    def raised_to(self, lowest: Array) -> "Rule":
        """Raise the threshold of any label for which it is below the `lowest` that is allowed."""
        if not (lowest > self.threshold).any():
            return self
        return replace(self, threshold=np.maximum(self.threshold, lowest))

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.kind, "threshold": np.asarray(self.threshold).tolist()}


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
        score = TUNED_METRICS[metric](labels, np.concatenate(predictions))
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
    """For each label, or each row: the hits and the predictions at each candidate threshold.

    `actual` is a single column, with the number of positives.
    """

    hits: Array
    predicted: Array
    actual: Array


class Sweep:
    """The hits and predictions that each candidate threshold would give, fold by fold.

    No label's threshold goes below the lowest that keeps it within `most_tags`.
    """

    def __init__(self, folds: Sequence[Output]) -> None:
        self.folds = folds
        self.candidates = _candidate_thresholds(folds)
        most = most_tags(folds)
        self.lowest = lowest_thresholds([fold.scores for fold in folds], most)
        native_tags = sum(fold.native.sum(axis=0) for fold in folds)
        self.allows_native = bool((native_tags <= most).all())
        self._n_passed = [self._count_passed(fold) for fold in folds]

    def fit(self, kind: str, metric: str, without: int | None = None) -> Rule:
        """Find the rule of this kind that is best for the metric, on all folds but `without`."""
        if kind == "native":
            return Rule(kind)
        used = [index for index in range(len(self.folds)) if index != without]
        counts = _Counts(
            np.sum([self._by_label[index].hits for index in used], axis=0),
            np.sum([self._by_label[index].predicted for index in used], axis=0),
            np.sum([self._by_label[index].actual for index in used], axis=0),
        )
        shared = _middle_of_best(self._gains(metric, counts, used))
        if kind == "global":
            return Rule(kind, float(self.candidates[shared])).raised_to(self.lowest)
        per_label = _per_label(metric, counts, shared)
        return Rule(kind, self.candidates[per_label]).raised_to(self.lowest)

    def _gains(self, metric: str, counts: _Counts, used: Sequence[int]) -> Array:
        """Rate each candidate as the threshold of all the labels. Higher is better."""
        definition = TUNED_METRICS[metric]
        hits, predicted, actual = counts
        if definition.axis == 1:  # a mean over rows
            values = np.sum([self._row_totals[index][metric] for index in used], axis=0)
        elif definition.axis == 0:  # a mean over labels
            values = definition.formula(hits, predicted, actual).sum(axis=0)
        else:
            values = definition.formula(hits.sum(axis=0), predicted.sum(axis=0), actual.sum())
        return values if higher_is_better(metric) else -values

    def _count_passed(self, fold: Output) -> Array:
        """Count the candidates that each cell's score exceeds, rows × labels."""
        n_passed = np.searchsorted(self.candidates, fold.scores).astype(np.uint8)
        n_passed *= fold.scores > self.lowest
        if fold.mask is not None:
            n_passed *= fold.mask  # a cell that is neither true nor predicted counts for nothing
        return n_passed

    @cached_property
    def _by_label(self) -> list[_Counts]:
        return [self._counts(index, axis=0) for index in range(len(self.folds))]

    @cached_property
    def _row_totals(self) -> list[dict[str, Array]]:
        """For each fold, and each metric that is a mean over rows, its sum at each candidate."""
        by_row = {name: metric for name, metric in TUNED_METRICS.items() if metric.axis == 1}
        totals = []
        for index in range(len(self.folds)):
            counts = self._counts(index, axis=1)
            totals.append({name: by_row[name].formula(*counts).sum(axis=0) for name in by_row})
        return totals

    def _counts(self, fold: int, axis: int) -> _Counts:
        """Count over the rows (axis 0), for each label; or over the labels, for each row."""
        truth = self.folds[fold].truth
        n_groups = truth.shape[1 - axis]
        n_bins = len(self.candidates) + 1
        # Each label or row gets its own range of bins, so that one bincount serves them all.
        bins = self._n_passed[fold] + n_bins * np.expand_dims(np.arange(n_groups), axis)

        def above_each_candidate(selected: Array) -> Array:
            histogram = np.bincount(selected, minlength=n_groups * n_bins).reshape(n_groups, n_bins)
            return np.cumsum(histogram[:, :0:-1], axis=1)[:, ::-1]

        return _Counts(
            hits=above_each_candidate(bins[truth]),
            predicted=above_each_candidate(bins.ravel()),
            actual=truth.sum(axis=axis)[:, None],
        )


def _candidate_thresholds(folds: Sequence[Output]) -> Array:
    """Spread thresholds among the scores of the positives and of as many top negatives."""
    landmarks = []
    for fold in folds:
        is_negative = ~fold.truth if fold.mask is None else fold.mask & ~fold.truth
        positives, negatives = fold.scores[fold.truth], fold.scores[is_negative]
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
    """Choose each label's candidate. A label with too few positives takes the `shared` one."""
    hits, predicted, actual = counts

    def choose(gains: Array) -> Array:
        return np.where(actual[:, 0] >= MIN_POSITIVES, _middle_of_best(gains), shared)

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


# The rule that keeps a least precision, with as much recall as that leaves.


@dataclass(frozen=True)
class HeldOut:
    """The `output` for held-out rows, of models that were fitted to a `share` of the training rows.

    `groups` has a number for each row, which rows that belong together share.
    """

    output: Output
    share: float = 1.0
    groups: Array | None = None

    @classmethod
    def of(
        cls,
        outputs: Sequence[Output],
        splits: Sequence[Split],
        n_rows: int,
        groups: Array | None,
    ) -> "HeldOut":
        """Join each split's output for its held-out rows. `groups` are of all the training rows.

        With no splits, the outputs are the final fit's own out-of-fold scores.
        """
        if not splits:
            return cls(Output.joined(outputs))
        share = float(np.mean([len(fitted) for fitted, _ in splits])) / n_rows
        positions = np.concatenate([held_out for _, held_out in splits])
        return cls(Output.joined(outputs), share, None if groups is None else groups[positions])


def rule_for_precision(
    least: float, held_out: HeldOut, calibration: Calibration, smaller: HeldOut | None = None
) -> Rule:
    """Find the lowest probability above which new rows will have a micro-precision of `least`.

    One probability for all the labels gives the most recall at a given precision. `smaller` is of
    models that were fitted to fewer rows than those of `held_out`. A model grows bolder with more
    rows, so if the threshold rose between the two, it goes on rising with the log of the rows.
    """
    safe, most = _safe_thresholds(least, held_out, calibration)
    if not len(safe):
        note = precision_out_of_reach(float(least), math.floor(100 * most) / 100)
        warnings.warn(note, stacklevel=2)
        return Rule("probability", 1.0, calibration)
    threshold = safe[0]
    if smaller is not None and smaller.share < held_out.share:
        safe_for_smaller, _ = _safe_thresholds(least, smaller, calibration)
        if len(safe_for_smaller) and safe_for_smaller[0] < threshold:
            rise = threshold - safe_for_smaller[0]
            steps = math.log(1 / held_out.share) / math.log(held_out.share / smaller.share)
            # A trend is not trusted for further than it was seen.
            threshold = min(threshold + min(steps, 1) * rise, safe[-1])
    return Rule("probability", float(threshold), calibration)


def _safe_thresholds(
    least: float, held_out: HeldOut, calibration: Calibration
) -> tuple[Array, float]:
    """Return the rising thresholds whose `lower_bound` reaches `least`, and the highest bound."""
    truth, mask = held_out.output.truth, held_out.output.mask
    probabilities = calibration.probabilities(held_out.output.scores)
    if mask is not None:
        probabilities *= mask
    positives = np.sort(probabilities[truth])
    cells = np.sort(probabilities, axis=None)
    # The best threshold lies just below some positive cell.
    cuts = np.unique(positives)
    if not len(cuts):
        return cuts, 0.0
    hits = len(positives) - np.searchsorted(positives, cuts)
    tagged = len(cells) - np.searchsorted(cells, cuts)

    # How much tags err together is measured once, at the cut that would do if they did not.
    first_guess = cuts[np.argmax(np.minimum(lower_bound(hits, tagged), least))]
    effect = design_effect(truth, probabilities >= first_guess, held_out.groups)
    bounds = lower_bound(hits / effect, tagged / effect)

    next_below = np.where(tagged < len(cells), cells[len(cells) - tagged - 1], 0.0)
    halfway = np.minimum((next_below + cuts) / 2, np.nextafter(cuts, 0))
    return halfway[bounds >= least], float(bounds.max())


def design_effect(truth: Array, tagged: Array, groups: Array | None) -> float:
    """Return how many tags are worth one alone, since those of a row or a group err together.

    It is the variance of the hits with rows or groups as the units, over their variance if every
    tag were independent, and at least 1. Both matrices are rows × labels.
    """
    hits = (truth & tagged).sum(axis=1)
    tags = tagged.sum(axis=1)
    precision = hits.sum() / tags.sum()
    errors = hits - precision * tags
    if groups is not None:
        errors = np.bincount(groups, errors)
    independent_variance = tags.sum() * precision * (1 - precision)
    if not independent_variance:
        return 1.0
    return max(float(errors @ errors / independent_variance), 1.0)


def lower_bound(hits: Array, tagged: Array) -> Array:
    """Return the precision that new rows reach with CONFIDENCE, if held-out ones had hits/tagged.

    With a uniform prior, the true precision is Beta(hits + 1, misses + 1), and that of the new
    rows' m = NEW_ROWS·tagged tags is beta-binomial. Its variance is 1 + tagged/m times as large,
    as is that of the beta distribution which stands in for it here.
    """
    widening = 1 + 1 / NEW_ROWS
    return betaincinv((hits + 1) / widening, (tagged - hits + 1) / widening, 1 - CONFIDENCE)

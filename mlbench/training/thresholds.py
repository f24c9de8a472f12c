"""Decision rules, which turn scores into label sets, chosen from out-of-fold output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import PRIMARY_METRIC, TUNED_METRICS
from mlbench.metrics.sets import f1
from mlbench.solvers.calibration import Calibration

MAX_CANDIDATES = 255
# A label with fewer out-of-fold positives takes the global threshold.
MIN_POSITIVES = 5
# A tuned rule gives a label to at most this many times as many rows as have it. Without a limit,
# F1 is highest when a label that cannot be learnt goes on every row.
MOST_TAGS_PER_POSITIVE = 5


@dataclass(frozen=True)
class Output:
    """A model's scores and own predictions for some rows, with their labels; rows × labels.

    `mask` marks the labels that are known, unless all are.
    """

    truth: Array
    scores: Array
    native: Array
    mask: Array | None = None

    def parts(self, count: int, seed: int) -> list["Output"]:
        """Deal the rows at random into folds."""
        folds = np.array_split(np.random.RandomState(seed).permutation(len(self.truth)), count)
        return list(map(self.take, folds))

    def take(self, rows: Array) -> "Output":
        mask = None if self.mask is None else self.mask[rows]
        return Output(self.truth[rows], self.scores[rows], self.native[rows], mask)


def joined(outputs: Sequence[Output]) -> Output:
    """Put the rows of several outputs together."""
    truth, mask = _joined_labels(outputs)
    scores = np.concatenate([output.scores for output in outputs])
    return Output(truth, scores, np.concatenate([output.native for output in outputs]), mask)


def _joined_labels(outputs: Sequence[Output]) -> tuple[Array, Array | None]:
    masks = [output.mask for output in outputs if output.mask is not None]
    truth = np.concatenate([output.truth for output in outputs])
    return truth, np.concatenate(masks) if masks else None


def most_tags(outputs: Sequence[Output]) -> Array:
    """Return, for each label, the number of all these rows that may get it."""
    positives = sum(output.truth.sum(axis=0) for output in outputs)
    known = sum(len(o.truth) if o.mask is None else o.mask.sum(axis=0) for o in outputs)
    rows = sum(len(output.truth) for output in outputs)
    return (MOST_TAGS_PER_POSITIVE * np.maximum(positives, 1) * rows) // np.maximum(known, 1)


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
        if self.calibration is not None:
            return self.calibration.probabilities(output.scores) > self.threshold
        return output.native if self.kind == "native" else output.scores > self.threshold

    def raised_to(self, lowest: Array) -> "Rule":
        """Raise the threshold of any label for which it is below the `lowest` that is allowed."""
        if not (lowest > self.threshold).any():
            return self
        return replace(self, threshold=np.maximum(self.threshold, lowest))

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.kind, "threshold": np.asarray(self.threshold).tolist()}


def needs_out_of_fold(choice: str | float) -> bool:
    return choice in ("auto", "global", "per-label")


def choose_rules(
    choice: str | float, folds: Sequence[Output], purpose: str = PRIMARY_METRIC
) -> dict[str, Rule]:
    """Give each set metric its rule: its own under `auto`, else one that is fitted to `purpose`."""
    if choice == "auto":
        sweep = Sweep(folds)
        return {metric: _best_rule(sweep, metric) for metric in TUNED_METRICS}
    if not isinstance(choice, str):
        rule = Rule("global", choice)
    elif choice == "native":
        rule = Rule("native")
    else:
        rule = Sweep(folds).fit(choice, purpose)
    return dict.fromkeys(TUNED_METRICS, rule)


def _best_rule(sweep: "Sweep", metric: str) -> Rule:
    """Pick the kind of rule by fitting it on all folds but one and scoring it on that one.

    Scored on the rows that fitted them, per-label thresholds would always seem the best. The folds'
    predictions are scored together, since a small fold lacks most of the rare labels.
    """
    folds = sweep.folds
    truth, mask = _joined_labels(folds)

    def held_out_score(kind: str) -> float:
        predictions = [
            sweep.fit(kind, metric, without=index).predict(fold) for index, fold in enumerate(folds)
        ]
        score = TUNED_METRICS[metric](truth, np.concatenate(predictions), mask)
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


class Sweep:
    """The hits and predictions that each candidate threshold would give, fold by fold.

    No label's threshold goes below the lowest that keeps it within `most_tags`.
    """

    def __init__(self, folds: Sequence[Output]) -> None:
        self.folds = folds
        self.candidates = _candidate_thresholds(folds)
        most = most_tags(folds)
        self.lowest = lowest_thresholds([fold.scores for fold in folds], most)
        self.allows_native = bool((sum(fold.native.sum(axis=0) for fold in folds) <= most).all())
        self._passed = [
            np.searchsorted(self.candidates, fold.scores).astype(np.uint8) for fold in folds
        ]
        for fold, passed in zip(folds, self._passed, strict=True):
            passed *= fold.scores > self.lowest
            if fold.mask is not None:
                passed *= fold.mask  # a cell that is neither true nor predicted counts for nothing

    def fit(self, kind: str, metric: str, without: int | None = None) -> Rule:
        """Find the rule of this kind that is best for the metric, on all folds but `without`."""
        if kind == "native":
            return Rule(kind)
        used = [index for index in range(len(self.folds)) if index != without]
        hits, predicted, actual = (
            np.sum([self._by_label[index][count] for index in used], axis=0) for count in range(3)
        )
        definition = TUNED_METRICS[metric]
        if definition.axis == 1:
            curve = np.sum([self._row_totals[index][metric] for index in used], axis=0)
        elif definition.axis == 0:
            curve = definition.formula(hits, predicted, actual).sum(axis=0)
        else:
            curve = definition.formula(hits.sum(axis=0), predicted.sum(axis=0), actual.sum())
        shared = _middle_of_best(curve if higher_is_better(metric) else -curve)
        if kind == "global":
            return Rule(kind, float(self.candidates[shared])).raised_to(self.lowest)
        own = _per_label(metric, hits, predicted, actual, shared)
        return Rule(kind, self.candidates[own]).raised_to(self.lowest)

    @cached_property
    def _by_label(self) -> list[tuple[Array, Array, Array]]:
        return [self._counts(index, axis=0) for index in range(len(self.folds))]

    @cached_property
    def _row_totals(self) -> list[dict[str, Array]]:
        by_row = {name: metric for name, metric in TUNED_METRICS.items() if metric.axis == 1}
        return [
            {name: metric.formula(*counts).sum(axis=0) for name, metric in by_row.items()}
            for counts in (self._counts(index, axis=1) for index in range(len(self.folds)))
        ]

    def _counts(self, fold: int, axis: int) -> tuple[Array, Array, Array]:
        """Count hits, predictions (both groups × candidates) and positives along `axis`."""
        truth, passed = self.folds[fold].truth, self._passed[fold]
        groups, bins = truth.shape[1 - axis], len(self.candidates) + 1
        keys = passed + bins * np.expand_dims(np.arange(groups), axis)

        def above_each_candidate(selected: Array) -> Array:
            histogram = np.bincount(selected, minlength=groups * bins).reshape(groups, bins)
            return np.cumsum(histogram[:, :0:-1], axis=1)[:, ::-1]

        positives = truth.sum(axis=axis)[:, None]
        return above_each_candidate(keys[truth]), above_each_candidate(keys.ravel()), positives


def _candidate_thresholds(folds: Sequence[Output]) -> Array:
    """Spread thresholds among the scores of the positives and of as many top negatives."""
    landmarks = []
    for fold in folds:
        is_negative = ~fold.truth if fold.mask is None else fold.mask & ~fold.truth
        positives, negatives = fold.scores[fold.truth], fold.scores[is_negative]
        rest = len(negatives) - len(positives) - 1
        landmarks += [positives, np.partition(negatives, rest)[rest:] if rest > 0 else negatives]
    if not len(values := np.unique(np.concatenate(landmarks))):  # none of these labels is known
        return np.zeros(1)
    gaps = np.r_[np.nextafter(values[0], -np.inf), (values[:-1] + values[1:]) / 2, values[-1]]
    if len(gaps) <= MAX_CANDIDATES:
        return gaps
    # Quantiles alone would skip the wide gap that separates the classes of an easy problem.
    quantiles = gaps[np.linspace(0, len(gaps) - 1, MAX_CANDIDATES - 55).round().astype(int)]
    return np.union1d(quantiles, np.linspace(quantiles[1], quantiles[-2], 55))


def _middle_of_best(curves: Array) -> Array:
    """Find the highest value along the last axis; of several, the middle one."""
    best = curves >= curves.max(axis=-1, keepdims=True) - 1e-12
    return np.argmax(2 * np.cumsum(best, axis=-1) >= best.sum(axis=-1, keepdims=True), axis=-1)


def _per_label(metric: str, hits: Array, predicted: Array, actual: Array, shared: Array) -> Array:
    """Choose each label's candidate from its counts (labels × candidates)."""

    def choose(curves: Array) -> Array:
        return np.where(actual[:, 0] >= MIN_POSITIVES, _middle_of_best(curves), shared)

    if gain := TUNED_METRICS[metric].label_gain:
        return choose(gain(hits, predicted, actual))
    # Micro-F1 is a ratio of sums over the labels, so Dinkelbach's iteration maximises it: given
    # the ratio so far, the labels are independent. Other metrics borrow the result.
    labels, chosen, best = np.arange(len(hits)), np.full(len(hits), shared), -1.0
    while True:
        ratio = f1(hits[labels, chosen].sum(), predicted[labels, chosen].sum(), actual.sum())
        if ratio <= best:
            return chosen
        chosen, best = choose(2 * hits - ratio * predicted), float(ratio)

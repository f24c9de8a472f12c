"""Methods on one dataset: each one's interval, its difference from another, and its time.

Every verdict on a single dataset comes from here, so that one difference has one interval.
"""

import hashlib
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean, median

import numpy as np
import pandas as pd
from scipy import stats

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.options import BOOTSTRAP
from mlbench.analysis.scores import (
    TIMES,
    are_pooled,
    of_lowest_seed,
    split_values,
    whole_cells,
)
from mlbench.analysis.stats.pairs import TURNED
from mlbench.data.labels import Labels
from mlbench.metrics.names import is_fraction, is_known
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.metrics.resampling import OfFolds, is_slow, of_folds
from mlbench.runs.records.predictions import has_predictions, load_output, load_rows, load_truth
from mlbench.runs.records.record import Record

# The source of intervals other than BOOTSTRAP, as `Standing.test` names it.
CORRECTED = "nadeau-bengio"
_DRAWS_AT_ONCE = 50
# The draws of one dataset are kept if they have at most so many units, of about two bytes each.
_MOST_UNITS_KEPT = 2**26


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One method on one dataset. NaN stands for what is unknown.

    Attributes
    ----------
    score, low, high
        Its score, and the ends of the score's interval.
    against, difference, difference_low, difference_high
        The method that it is compared with, and its own score minus that one's.
    verdict
        Whether it is better, worse or undecided; None if the two could not be tested.
    test, over
        BOOTSTRAP or CORRECTED, and in words what was resampled.
    train_seconds, predict_seconds
        The wall time to tune and fit it, and that of scoring all the test rows, for each row.
    single_row_seconds, model_bytes
        The wall time of a call that tags one row, and the size of its model's file.
    """

    method: str
    score: float
    low: float = math.nan
    high: float = math.nan
    against: str
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    verdict: str | None = None
    test: str | None = None
    over: str | None = None
    train_seconds: float = math.nan
    predict_seconds: float = math.nan
    single_row_seconds: float = math.nan
    model_bytes: float = math.nan


@dataclass(frozen=True)
class PairedDifference:
    """A standing as the control sees it: the interval is of `method`'s score minus `other`'s."""

    dataset: str
    method: str
    other: str
    seed: int
    rows: int
    difference: float
    low: float
    high: float
    verdict: str


@dataclass(frozen=True)
class _Sample:
    """One method's scores over some folds or bootstrap draws.

    Two samples of the same `splits` pair up by the index of their `values`. `margin` takes such
    values, or their differences, and alpha, and returns half of an interval.
    """

    test: str
    over: str
    splits: Hashable
    values: pd.Series
    margin: Callable[[Array, float], float]


def is_of_test_rows(metric: str) -> bool:
    """Tell whether the metric can be computed again from stored predictions."""
    return is_known(metric) and metric != TRAIN_HAMMING_LOSS


class DatasetComparison:
    """The methods on one dataset and one metric, with the samples that give their intervals.

    `scores` has each method's score, and `records` the dataset's runs. Folds give the intervals,
    unless there are none or `bootstrap` asks for the test rows.
    """

    def __init__(
        self,
        scores: pd.Series,
        records: Sequence[Record],
        metric: str,
        *,
        higher_is_better: bool,
        bootstrap: bool,
        resamples: int,
    ) -> None:
        self._scores = scores.dropna().sort_values(ascending=not higher_is_better, kind="stable")
        self._metric = metric
        self._higher_is_better = higher_is_better
        scored = [run for run in records if run.method in self._scores.index]
        self._runs = {method: runs for (_, method), runs in whole_cells(scored).items()}
        self._samples = _samples(self._runs, metric, bootstrap, resamples)

    def standings(self, control: str | None, alpha: float, adjusted: bool = True) -> list[Standing]:
        """Set each method against the control, or else the best, and list them best first.

        If `adjusted`, the differences share the level alpha, since any of the methods could have
        come out best.
        """
        if self._scores.empty:
            return []
        against = str(control if control in self._scores.index else self._scores.index[0])
        comparisons = len(self._scores) - 1 if adjusted else 1
        standings = []
        for method in self._scores.index:
            standing = self._alone(method, against, alpha)
            if method != against:
                standing = self._with_difference(standing, alpha / comparisons)
            standings.append(standing)
        return standings

    def pairs(self, control: str, alpha: float, required: bool = True) -> list[PairedDifference]:
        """Set the control against each other method that has runs, by their stored predictions.

        A pair that cannot be tested is an error if the pairs are `required`.
        """
        if control not in self._runs:
            return []
        standings = {standing.method: standing for standing in self.standings(control, alpha)}
        pairs = []
        for method, runs in self._runs.items():
            if method == control:
                continue
            _require_predictions([*self._runs[control], *runs])
            seed_runs = _of_one_seed(self._runs[control], _shared_seeds(self._runs.values()))
            rival = standings[method]
            if rival.verdict is None:
                if required:
                    raise self._why_untested(control, rival)
                continue
            pair = PairedDifference(
                dataset=runs[0].dataset,
                method=control,
                other=method,
                seed=seed_runs[0].seed,
                rows=sum(len(load_truth(run)) for run in seed_runs),
                difference=-rival.difference,
                low=-rival.difference_high,
                high=-rival.difference_low,
                verdict=TURNED[rival.verdict],
            )
            pairs.append(pair)
        return pairs

    def _why_untested(self, control: str, rival: Standing) -> InputError:
        dataset = self._runs[control][0].dataset
        if self._samples[control].splits == self._samples[rival.method].splits:
            return InputError(f"{dataset} has too few test rows or groups to resample.")
        return InputError(
            f"{control} and {rival.method} were not tested on the same rows of {dataset}, so they "
            "cannot be paired. Run both with the same seed and folds."
        )

    def _alone(self, method: str, against: str, alpha: float) -> Standing:
        """Describe a method by its own score, interval and times."""
        score, runs = float(self._scores[method]), self._runs.get(method, ())
        standing = Standing(
            method=method,
            score=score,
            against=against,
            train_seconds=_train_seconds(runs),
            predict_seconds=_predict_seconds(runs),
            single_row_seconds=_of_known(median, [run.single_row_seconds for run in runs]),
            model_bytes=_of_known(fmean, [run.model_bytes for run in runs]),
        )
        sample = self._samples.get(method)
        if sample is None:
            return standing
        margin = sample.margin(sample.values.dropna().to_numpy(), alpha)
        most = 1 if is_fraction(self._metric) and self._metric not in TIMES else math.inf
        low, high = np.clip([score - margin, score + margin], 0, most).tolist()
        return replace(standing, low=low, high=high, test=sample.test, over=sample.over)

    def _with_difference(self, standing: Standing, alpha: float) -> Standing:
        """Add the difference and, if the two methods' samples pair up, its interval and verdict."""
        shown = standing.score - float(self._scores[standing.against])
        standing = replace(standing, difference=shown)
        own, other = self._samples.get(standing.method), self._samples.get(standing.against)
        if own is None or other is None or own.splits != other.splits:
            return standing
        differences = (own.values - other.values).dropna().to_numpy()
        margin = own.margin(differences, alpha)
        if math.isnan(margin):
            return standing

        # Over folds, only the seeds that both methods have can be paired. Their mean difference
        # may then point the other way from the scores shown, and no verdict may contradict those.
        centre = float(differences.mean()) if own.test == CORRECTED else shown
        verdict = "undecided"
        if abs(centre) > margin + 1e-12 and centre * shown >= 0:
            verdict = "better" if (centre > 0) == self._higher_is_better else "worse"
        return replace(
            standing,
            difference=centre,
            difference_low=centre - margin,
            difference_high=centre + margin,
            verdict=verdict,
        )


def _samples(
    by_method: Mapping[str, Sequence[Record]], metric: str, bootstrap: bool, resamples: int
) -> dict[str, _Sample]:
    """Return a sample for each method that has folds or stored predictions."""
    if not (is_of_test_rows(metric) or metric in TIMES):
        return {}
    pooled = are_pooled(by_method.values(), metric)
    if metric not in TIMES and is_slow(metric):
        resamples = max(resamples // 10, 100)

    samples = {}
    resampled = {}
    for method, runs in by_method.items():
        has_rows = metric not in TIMES and all(map(has_predictions, runs))
        if has_rows and (bootstrap or not runs[0].folds):
            resampled[method] = runs
        elif runs[0].folds:
            samples[method] = _over_folds(runs, metric, pooled)

    shared_seeds = _shared_seeds(by_method.values())
    groups: dict[str, list[int] | None] = {}
    # Predictions from elsewhere know nothing of the groups, so our own runs go first.
    for method in sorted(resampled, key=lambda method: not resampled[method][0].split_by):
        runs = resampled[method]
        # Other seeds only deal the same rows into other folds. On a fixed test set they are
        # repeats, whose scores are averaged.
        repeats = [_of_one_seed(runs, shared_seeds)] if runs[0].folds else [[run] for run in runs]
        samples[method] = _over_rows(repeats, metric, pooled, resamples, groups)
    return samples


def _require_predictions(runs: Sequence[Record]) -> None:
    for run in runs:
        if not has_predictions(run):
            raise InputError(
                f"{run.label} has no stored predictions, which the bootstrap needs. Run it with "
                f"{option('save-predictions', True)}."
            )


def _shared_seeds(by_method: Iterable[Sequence[Record]]) -> set[int]:
    seeds = [{run.seed for run in runs} for runs in by_method]
    return set.intersection(*seeds) if seeds else set()


def _of_one_seed(runs: Sequence[Record], preferred: set[int]) -> list[Record]:
    """Keep the folds, in order, of the lowest preferred seed, or else of the lowest."""
    candidates = [run for run in runs if run.seed in preferred] or runs
    return sorted(of_lowest_seed(candidates), key=lambda run: run.fold or 0)


def _over_folds(runs: Sequence[Record], metric: str, pooled: bool) -> _Sample:
    first, folds = runs[0], runs[0].folds or 0
    values = {}
    for run, value in zip(runs, split_values(runs, metric, pooled), strict=True):
        if math.isfinite(value):
            values[f"{run.seed} {run.fold}"] = value
    # By time, fold k trains on k periods and tests on one.
    test_to_training = 2 / (folds + 1) if "time" in first.split_by else 1 / (folds - 1)

    seeds = len({run.seed for run in runs})
    over = f"{folds} folds and {seeds} seeds" if seeds > 1 else f"{folds} folds"
    if len(values) < len(runs):
        over = f"the {len(values)} folds that have a score"
    return _Sample(
        test=CORRECTED,
        over=over,
        splits=(first.dataset_hash, folds, first.overrides.get("stratify")),
        values=pd.Series(values, dtype=float),
        margin=lambda sample, alpha: corrected_margin(sample, test_to_training, alpha),
    )


def _over_rows(
    repeats: Sequence[Sequence[Record]],
    metric: str,
    pooled: bool,
    resamples: int,
    groups: dict[str, list[int] | None],
) -> _Sample:
    """Resample the test rows. Each repeat has a run for each of the same test sets.

    `groups` gathers the groups of every method's test sets, by the digest of their labels.
    """
    outputs = [[load_output(run, metric) for run in repeat] for repeat in repeats]
    scorers = [of_folds(metric, of_repeat, pooled) for of_repeat in outputs]

    def mean_of_repeats(draws: Sequence[Array]) -> float:
        return fmean(score(draws) for score in scorers)

    folds, digests = [], []
    for run, output in zip(repeats[-1], outputs[-1], strict=True):
        rows, key = len(output.labels), _digest(output.labels)
        groups[key] = groups.get(key) or load_rows(run, "groups", rows)
        folds.append(Units(rows, groups[key]))
        digests.append(key)

    units = sum(fold.count for fold in folds)
    # Each fold is drawn from by itself, so each after the first costs a degree of freedom.
    effective_units = units - len(folds) + 1
    can_resample = min(fold.count for fold in folds) > 1
    draws = resample(mean_of_repeats, folds, resamples) if can_resample else np.empty(0)
    return _Sample(
        test=BOOTSTRAP,
        over=f"{units:,} groups of test rows" if groups[digests[-1]] else f"{units:,} test rows",
        splits=tuple(digests),
        values=pd.Series(draws, dtype=float),
        margin=lambda sample, alpha: bootstrap_margin(sample, effective_units, alpha),
    )


def _digest(labels: Labels) -> str:
    """Hash which labels each row has. A test set's digest is the same for every method."""
    parts = labels.shape, labels.present.indptr, labels.present.indices
    return hashlib.sha256(np.concatenate(parts, dtype=np.int64).tobytes()).hexdigest()


def _of_known(average: Callable[[list[float]], float], values: Iterable[float | None]) -> float:
    known = [value for value in values if value is not None]
    return average(known) if known else math.nan


def _train_seconds(runs: Sequence[Record]) -> float:
    seconds = [run.seconds if run.train_seconds is None else run.train_seconds for run in runs]
    return _of_known(fmean, seconds)


def _predict_seconds(runs: Sequence[Record]) -> float:
    for_a_row = [
        run.predict_seconds / run.labels["rows"]
        for run in runs
        if run.predict_seconds is not None and run.labels
    ]
    return _of_known(fmean, for_a_row)


# Intervals. Each is the estimate ± a margin, which is Student's t times a standard error.


class Units:
    """What the bootstrap draws from one test set: its `groups`, or else its single rows."""

    def __init__(self, rows: int, groups: Sequence[int] | None = None) -> None:
        self._unit_of_row = None if groups is None else np.unique(groups, return_inverse=True)[1]
        self.count = rows if self._unit_of_row is None else int(self._unit_of_row.max()) + 1

    def rows(self, drawn: Array) -> Array:
        """Return the row numbers of the units that were drawn, as often as they were drawn."""
        if self._unit_of_row is None:
            return drawn
        times_drawn = np.bincount(drawn, minlength=self.count)[self._unit_of_row]
        return np.arange(len(times_drawn)).repeat(times_drawn)


def resample(score: OfFolds, folds: Sequence[Units], resamples: int) -> Array:
    """Return the scores of so many draws with replacement, each from every fold by itself.

    The draws depend only on the folds' sizes, so two methods' results are paired. A draw that
    lacks the rows that the metric needs gives NaN.
    """
    sizes = tuple(fold.count for fold in folds)
    can_be_kept = sum(sizes) * resamples <= _MOST_UNITS_KEPT
    scores = []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about those NaN
        for draws in (_kept_draws if can_be_kept else _draws)(sizes, resamples):
            rows = [
                fold.rows(drawn.astype(np.intp)) for fold, drawn in zip(folds, draws, strict=True)
            ]
            scores.append(score(rows))
    return np.array(scores, float)


def _draws(sizes: tuple[int, ...], resamples: int) -> Iterator[tuple[Array, ...]]:
    """Yield, for each resample, the numbers of the units that are drawn from each fold."""
    random = np.random.RandomState(0)
    for start in range(0, resamples, _DRAWS_AT_ONCE):
        count = min(_DRAWS_AT_ONCE, resamples - start)
        by_fold = [
            random.randint(size, size=(count, size)).astype(np.min_scalar_type(size))
            for size in sizes
        ]
        yield from zip(*by_fold, strict=True)


@lru_cache(maxsize=1)
def _kept_draws(sizes: tuple[int, ...], resamples: int) -> list[tuple[Array, ...]]:
    """Drawing takes longer than most metrics do, and every method and metric has the same draws."""
    return list(_draws(sizes, resamples))


def bootstrap_margin(draws: Array, units: int, alpha: float) -> float:
    """Return half of an interval, from a statistic's bootstrap draws over so many rows or groups.

    Percentiles would be off centre for a mean over labels, since a draw loses the rarest ones.
    """
    if units < 2 or len(draws) < 2:
        return math.nan
    standard_error = np.std(draws, ddof=1) * math.sqrt(units / (units - 1))
    return float(stats.t.isf(alpha / 2, units - 1) * standard_error)


def corrected_margin(values: Array, test_to_training: float, alpha: float) -> float:
    """Return half of Nadeau and Bengio's (2003) interval for the mean of J splits' values.

    The splits share training rows, so the mean's variance is s²(1/J + n_test/n_train).
    """
    if len(values) < 2:
        return math.nan
    standard_error = np.std(values, ddof=1) * math.sqrt(1 / len(values) + test_to_training)
    return float(stats.t.isf(alpha / 2, len(values) - 1) * standard_error)

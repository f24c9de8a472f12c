"""Tuning a run's method: its search space, its folds, and the metric that judges its candidates."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.clock import work_time
from mlbench._utils.deadline import has_deadline
from mlbench._utils.top_scores import above, stored_values
from mlbench.data.labels import Labels
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.introspection import plain_value
from mlbench.estimator.many_labels import kept_scores, own_tags
from mlbench.estimator.pace import DRAFT_SHARE, TWO_DRAFTS, Pace, require_time
from mlbench.estimator.search import (
    Fold,
    OwnFold,
    Score,
    SearchResult,
    Trial,
    Validation,
    models_of_folds,
    own_scores_kind,
    search,
)
from mlbench.estimator.space import Axis, SearchRange, middle_settings, spell_value
from mlbench.estimator.text_rows import MIX
from mlbench.estimator.trainer import Trainer
from mlbench.methods.inputs import input_keys
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.pooling import Counts, pooling_of
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import find_metric, rule_of, score_metric
from mlbench.metrics.resampling import counts_to_pool
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.metrics.sets import SetMetric
from mlbench.notes.training import edge_of_grid
from mlbench.solvers.stacking import pooled_precision
from mlbench.training.job import Job
from mlbench.training.mixing import Mix, likeliest_mix, search_mixes, trainers_by_mix
from mlbench.training.options import ProtocolOptions
from mlbench.training.outputs import (
    Output,
    calibration_for,
    judged_scores,
    known_cells,
    output_of,
    probabilities_of,
    with_ancestors,
)
from mlbench.training.thresholds import Sweep, choose_rules, needs_out_of_fold

# The tie-breaker's weight is too small to outweigh any real difference in the selecting metric.
_TIE_WEIGHT = 1e-9
# So many cells are enough to break a tie, and cost little to sort for every candidate.
_TIE_CELLS = 2**17
# A kind of rule is best judged on nearly as many rows as it will get. Where one model scored all
# the held-out rows, so many parts need no refit.
PARTS_FOR_RULES = 10
# So many of each fold's own training rows show how its scores' scale differs from the final fit's.
_SEEN_ROWS = 500
_SEEN_CELLS = 2**17

_C = SearchRange.of(1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001, open_ends=(-1,), exhaustive=True)
_SHARES = SearchRange(
    "0.1, 0.2, ..., 0.9 of the rank",
    lambda *_: [tenths / 10 for tenths in range(1, 10)],
    exhaustive=True,
)
_RADII = SearchRange.of(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, open_ends=(0, -1), exhaustive=True)
# The fixed grids of the LRML paper. They replace the methods' own ranges, and None leaves a
# parameter at its default. Any other method is tuned alike under both protocols.
PAPER_GRIDS: dict[str, dict[str, SearchRange | None]] = {
    "lrml": {"theta": _SHARES, "C": _C},
    "ml-trace": {"C": _C},
    "ml-fro": {"C": _C},
    "ml-max": {"radius": _RADII},
    "cplst": {"C": _C, "n_components": _SHARES},
    "leml": {"n_components": _SHARES, "C": _C},
    "max-margin": {"balance": None},
}

AxesByMix = dict[Mix, list[Axis]]


def search_space(spec: MethodSpec, protocol: str) -> dict[str, SearchRange]:
    """Return the ranges that a protocol searches for a method, by their parameters' names."""
    if protocol == "paper":
        return spec.search_space(PAPER_GRIDS.get(spec.built_in_name or "", {}))
    return spec.search_space()


def _needs_held_out_output(options: ProtocolOptions) -> bool:
    """Tell whether decision rules or a calibration are to be learnt from out-of-fold scores."""
    tunes_rules = needs_out_of_fold(options.rule_choice)
    return tunes_rules or options.calibrate or options.min_precision is not None


@dataclass(frozen=True)
class Choice:
    """What tuning chose, and what the later steps of training can use of its work.

    Attributes
    ----------
    settings : dict
        The best settings.
    summary : dict or None
        The record's `search`, or None if nothing was validated.
    splits : list of Split
        The folds that gave the held-out output, unless the method scored its own rows.
    seen : list of (ndarray, ndarray)
        For each of those folds, the positions of some of its training rows, and its scores of them.
    model : estimator or None
        A fit to all the rows, if the method's own scores came from one. It took `fit_seconds`.
    first_fold_model : estimator or None
        Under a budget, the model of the first of the `splits`, in case the final fit is too slow.
    mix : float or None
        The best mix of TF-IDF and an encoder's vectors, if the method needs one.
    """

    settings: dict[str, Any]
    summary: dict[str, Any] | None = None
    splits: list[Split] = field(default_factory=list)
    seen: list[tuple[Array, Matrix]] = field(default_factory=list)
    model: MultiLabelClassifier | None = None
    fit_seconds: float = 0.0
    first_fold_model: MultiLabelClassifier | None = None
    mix: Mix = None


def pace_of(job: Job, trainer: Trainer) -> Pace:
    """Under a budget, find what one fit costs, and refuse a budget that has no time for it."""
    if not has_deadline():
        return Pace()
    mixes = [mix for mix, _ in trainers_by_mix(trainer, job.spec.inputs.mix)]
    space = search_space(job.spec, job.options.protocol)
    pace = Pace.of(trainer.mixed(likeliest_mix(mixes)), space)
    require_time(pace.fit_seconds, "One fit")
    return pace


def tune(
    job: Job, trainer: Trainer, pace: Pace, on_candidate: Callable[[], None]
) -> tuple[Choice, list[Output]]:
    """Choose the settings. If the job needs it, also return their held-out output, fold by fold.

    `trainer` has all the training rows. If their TF-IDF and vectors await mixing, the method is
    tuned afresh for each mix that is tried, since its best settings and their ranges differ.
    """
    space = search_space(job.spec, job.options.protocol)
    axes_by_mix, kinds = {}, set()
    for mix, mixed in trainers_by_mix(trainer, job.spec.inputs.mix):
        axes_by_mix[mix] = mixed.axes(space)
        kinds.add(own_scores_kind(mixed, axes_by_mix[mix]))
    if not _has_choice(axes_by_mix) and not _needs_held_out_output(job.options):
        return Choice({}, mix=next(iter(axes_by_mix))), []
    likeliest = likeliest_mix(list(axes_by_mix))
    if len(axes_by_mix) > 1 and pace.is_hurried(axes_by_mix[likeliest], n_searches=3):
        axes_by_mix, pace.is_cut = {likeliest: axes_by_mix[likeliest]}, True
    # Mixes can be compared only if all are validated alike.
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind and (trainer.holds_out_soundly or _suits_own_scores(job.options.selecting_metric)):
        return _tune_by_own_scores(job, trainer, axes_by_mix, kind, pace, on_candidate)
    return _tune_on_folds(job, axes_by_mix, pace, on_candidate)


def _has_choice(axes_by_mix: AxesByMix) -> bool:
    return len(axes_by_mix) > 1 or any(axes_by_mix.values())


def _suits_own_scores(select: str) -> bool:
    """Leaving a positive row out lowers its label's mean, so rows cannot be set against rows."""
    metric = find_metric(select)
    return not isinstance(metric, ProbabilityMetric) and not getattr(metric, "ranks_rows", False)


def _tune_by_own_scores(
    job: Job,
    trainer: Trainer,
    axes_by_mix: AxesByMix,
    kind: str,
    pace: Pace,
    on_candidate: Callable[[], None],
) -> tuple[Choice, list[Output]]:
    job.forget_counts()

    def folds_of(mix: Mix) -> list[OwnFold]:
        return [OwnFold(trainer.mixed(mix), job.training.labels)]

    mix, result = next(iter(axes_by_mix)), None
    settings = middle_settings(axes_by_mix[mix])
    if _has_choice(axes_by_mix) and pace.affords(TWO_DRAFTS):
        mix, settings, result = _search(job, axes_by_mix, folds_of, pace, on_candidate)
    if result and not _needs_held_out_output(job.options):
        return Choice(settings, _summary(result, job.options) | {"validation": kind}, mix=mix), []

    started = work_time()
    final = folds_of(mix)[0].fit(settings, draft=False)
    output = _output(final, job.options.top_k)
    fit_seconds = work_time() - started
    if result is None:
        # With nothing to choose, a draft would only have repeated the final fit.
        value = MetricScorer(job.options).measure(final).value
        only_trial = Trial(settings, Score(value, merit=value), n_folds=1)
        result = SearchResult(only_trial, [], [only_trial])
    summary = _summary(result, job.options) | {"validation": kind}
    choice = Choice(settings, summary, model=final.model, fit_seconds=fit_seconds, mix=mix)
    return choice, output.parts(PARTS_FOR_RULES, job.options.seed)


def _tune_on_folds(
    job: Job, axes_by_mix: AxesByMix, pace: Pace, on_candidate: Callable[[], None]
) -> tuple[Choice, list[Output]]:
    require_time(pace.fit_seconds * (1 + DRAFT_SHARE), "One fit with its validation")
    unmixed = job.inner_folds()
    pace.most_a_draft /= len(unmixed)  # a candidate's time is for its drafts on all the folds

    def folds_of(mix: Mix) -> list[Fold]:
        return [fold.mixed(mix) for fold in unmixed]

    mix, settings, result = _search(job, axes_by_mix, folds_of, pace, on_candidate)
    summary = _summary(result, job.options)
    if not _needs_held_out_output(job.options):
        return Choice(settings, summary, mix=mix), []

    outputs: list[Output] = []
    seen, spare = [], None
    for fold, model in models_of_folds(folds_of(mix), result.drafts, settings, pace):
        if has_deadline() and not outputs:
            spare = model
        outputs.append(output_of(model, fold.X, fold.labels, job.options.top_k))
        seen.append(_scores_of_seen_rows(model, fold, job.options.top_k))
    splits = [fold.split for fold in unmixed[: len(outputs)]]
    return Choice(settings, summary, splits, seen, first_fold_model=spare, mix=mix), outputs


def _scores_of_seen_rows(
    model: MultiLabelClassifier, fold: Fold, top_k: int | None
) -> tuple[Array, Matrix]:
    """Score evenly spaced training rows of a fold. Return their positions, and the scores."""
    positions, _ = fold.split
    most = min(_SEEN_ROWS, _SEEN_CELLS // (top_k or fold.labels.shape[1]) + 1)
    step = len(positions) // most + 1
    scores = kept_scores(model, fold.trainer.rows.X[::step], top_k)
    return positions[::step], judged_scores(scores, fold.labels.hierarchy, top_k)


def _search(
    job: Job,
    axes_by_mix: AxesByMix,
    folds_of: Callable[[Mix], Sequence[Fold | OwnFold]],
    pace: Pace,
    on_candidate: Callable[[], None],
) -> tuple[Mix, dict[str, Any], SearchResult]:
    """Return the best mix and settings, and warn of each beyond which a better value could lie."""
    scorer = MetricScorer(job.options)

    def search_mix(mix: Mix) -> SearchResult:
        axes, top_k = axes_by_mix[mix], job.options.top_k
        return search(
            axes, folds_of(mix), scorer, on_candidate=on_candidate, top_k=top_k, pace=pace
        )

    mix_key = input_keys(job.spec.method.build(job.spec.fixed))[MIX]
    mix, result = search_mixes(list(axes_by_mix), search_mix, mix_key, pace)
    settings = {axis.name: result.best.settings[axis.name] for axis in axes_by_mix[mix]}
    merits = {trial.score.merit for trial in result.trials}
    is_all_alike = len(result.trials) > 1 and len(merits) == 1
    if not is_all_alike and not pace.is_cut:
        for axis in axes_by_mix[mix]:
            if settings[axis.name] in axis.edges:
                warnings.warn(
                    edge_of_grid(axis.name, spell_value(settings[axis.name])), stacklevel=2
                )
    return mix, settings, result


def _summary(result: SearchResult, options: ProtocolOptions) -> dict[str, Any]:
    trials = [
        {
            "settings": plain_value(trial.settings),
            "score": trial.score.value,
            "folds": trial.n_folds,
        }
        for trial in result.trials
    ]
    return {
        "settings": list(result.best.settings),
        "candidates": len(trials),
        "metric": options.selecting_metric,
        "score": result.best.score.value,
        "trials": trials,
    }


@dataclass(frozen=True)
class FoldScore:
    """A candidate's `value` of the selecting metric on one fold, or NaN.

    `counts` pool that metric over the folds, if it is a mean over labels. `tie_breaker` is the
    average precision of all the cells, which tells candidates apart even with a single label.
    """

    value: float
    tie_breaker: float
    counts: Counts | None = None


@dataclass(frozen=True)
class MetricScorer:
    """Judges a run's candidates by the metric `options.selecting_metric`."""

    options: ProtocolOptions

    def measure(self, validation: Validation) -> FoldScore:
        labels = validation.labels
        scores = judged_scores(validation.scores, labels.hierarchy, self.options.top_k)
        metric = find_metric(self.options.selecting_metric)
        if not isinstance(metric, SetMetric | ProbabilityMetric):
            return self._measure_ranking(validation, scores)
        if labels.n_unknown == labels.n_cells:
            return FoldScore(math.nan, 0.0)

        tie_breaker = _tie_breaker(labels, scores)
        if isinstance(metric, ProbabilityMetric):
            calibration = calibration_for(labels, scores)
            probabilities = probabilities_of(scores, calibration, labels.hierarchy)
            return FoldScore(metric(labels, probabilities), tie_breaker)
        predictions = self._predictions(_output(validation, self.options.top_k))
        counts = self._counts(ScoredRows(labels, predictions))
        return FoldScore(metric(labels, predictions), tie_breaker, counts)

    def combine(self, measurements: Sequence[FoldScore]) -> Score:
        value = self._over_folds(measurements)
        # An undefined metric is the labels' doing, so it is undefined for every candidate.
        merit = 0.0 if math.isnan(value) else value
        if not higher_is_better(self.options.selecting_metric):
            merit = -merit
        tie_breaker = fmean(fold.tie_breaker for fold in measurements)
        return Score(value, merit + _TIE_WEIGHT * tie_breaker)

    def _measure_ranking(self, validation: Validation, scores: Matrix) -> FoldScore:
        labels = validation.labels
        metric = score_metric(self.options.selecting_metric)
        weights = None
        if metric.weighs_labels:
            weights = inverse_propensities(validation.training_labels.present)
        rows = ScoredRows(labels, scores, label_weights=weights)
        return FoldScore(metric(rows), _tie_breaker(labels, scores), self._counts(rows))

    def _predictions(self, output: Output) -> Matrix:
        """Tag a fold's rows by the rule that the user fixed, or else by its best threshold."""
        purpose = str(rule_of(self.options.selecting_metric))
        if needs_out_of_fold(self.options.rule_choice):
            rule = Sweep([output]).fit("global", purpose)
        else:
            rule = choose_rules(self.options.rule_choice, [])[purpose]
        return rule.predict(output)

    def _counts(self, rows: ScoredRows) -> Counts | None:
        pooling = pooling_of(self.options.selecting_metric)
        if pooling is None:
            return None
        return counts_to_pool(pooling, rows)(np.arange(len(rows.labels)))

    def _over_folds(self, folds: Sequence[FoldScore]) -> float:
        """Pool or average the metric. It is rounded, so that rounding errors break no tie."""
        pooling = pooling_of(self.options.selecting_metric)
        counts = [fold.counts for fold in folds if fold.counts is not None]
        if pooling and len(counts) > 1:
            return round(pooling.score(counts), 12)
        defined = [fold.value for fold in folds if not math.isnan(fold.value)]
        return round(fmean(defined), 12) if defined else math.nan


def _tie_breaker(labels: Labels, scores: Matrix) -> float:
    every_few = slice(None, None, math.ceil(stored_values(scores).size / _TIE_CELLS) or 1)
    return pooled_precision(*known_cells(labels.take(every_few), scores[every_few]))


def _output(validation: Validation, top_k: int | None) -> Output:
    model, labels, scores = validation.model, validation.labels, validation.scores
    if validation.positions is not None and sparse.issparse(scores):
        # The model learnt from these rows, so it must not be asked for their other scores.
        native = above(scores, model.decision_threshold)
    else:
        native = own_tags(model, validation.X, scores)
    # A method's own out-of-fold scores may have either form, whichever the run's is.
    native = to_dense(native) if top_k is None else sparse.csr_matrix(native)
    hierarchy = labels.hierarchy
    return Output(
        labels, judged_scores(scores, hierarchy, top_k), with_ancestors(native, hierarchy)
    )

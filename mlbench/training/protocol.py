"""Tuning and training a method on training rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.data.splits import Split
from mlbench.estimator.adapter import gets_mask
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import Axis
from mlbench.estimator.trainer import Trainer
from mlbench.estimator.walk import FEWEST_LEFT_OUT
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import MODEL, SET_METRICS, find_metric
from mlbench.preprocessing.choice import choose_scaling
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.step import Scaling
from mlbench.solvers.calibration import Calibration, fit_calibration
from mlbench.training.conditions import altered
from mlbench.training.grids import search_space
from mlbench.training.options import Options
from mlbench.training.precision import HeldOut, rule_for_precision
from mlbench.training.search import (
    Fold,
    OwnFold,
    SearchResult,
    output_of,
    scores_of,
    search,
)
from mlbench.training.splits import Part, inner_splits, split_rows
from mlbench.training.thresholds import (
    Output,
    Rule,
    choose_rules,
    needs_out_of_fold,
    within_limits,
)

# It rises when a change to the splits, the preprocessing, the search, the decision rules or a
# metric moves scores. That makes every finished run stale.
REVISION = 2
# Methods square their features, some in single precision.
_LARGEST_VALUE = 1e18
# A kind of rule is best judged on nearly as many rows as it will get, and here that needs no refit.
_PARTS_FOR_RULES = 10
# A least precision is a promise, so its threshold comes from models that are more like the final
# one than the search's, which lack a third of the rows.
_FOLDS_FOR_PRECISION = 10
# So many of each fold's own training rows show how its scores' scale differs from the final fit's.
_SEEN_ROWS = 500
_SEEN_CELLS = 2**17


@dataclass(frozen=True)
class Trained:
    """A fitted model, with its training rows and every choice that was made for it.

    `training` is as it was given, before any condition altered it, and `counts` says what the
    method got. `masked` says whether it had a mask or saw zeros, and is None if no label was
    unknown. `rules` has each tuned metric's rule, and the model's own. Of all the `seconds`,
    `fit_seconds` went to preprocessing and the final fit.
    """

    training: Part
    scale: str
    preprocessing: Preprocessing
    model: Any
    rules: dict[str, Rule]
    search: dict[str, Any] | None
    train_hamming_loss: float
    calibration: Calibration | None
    seconds: float
    fit_seconds: float
    counts: dict[str, int]
    masked: bool | None


def train(
    spec: MethodSpec,
    given: Part,
    options: Options,
    on_candidate: Callable[[], None] = lambda: None,
) -> Trained:
    """Choose scaling, settings and decision rules, and fit. No test row is within reach."""
    training = altered(given, options.condition, options.seed)
    started = time.perf_counter()
    scale = training.scale if options.scale == "auto" else options.scale
    scaling = choose_scaling(scale, training.features)
    preprocessing, scaled = fit_preprocessing(training, scaling)
    fit_seconds = time.perf_counter() - started
    trainer = _trainer(spec, scaled, training, options)
    axes, rows = trainer.axes(search_space(spec, options.protocol)), trainer.rows

    kind = trainer.out_of_fold_kind(axes) if _allows_own_scores(rows, axes, options) else None
    settings: dict[str, Any] = {}
    summary, out_of_fold, model = None, [], None
    seen: list[tuple[Array, Array]] = []
    splits: list[Split] = []
    tunes_rules = needs_out_of_fold(options.rule_choice)
    calibrates = tunes_rules or options.calibrate or options.min_precision is not None
    if axes or calibrates:
        own = OwnFold(trainer, scaled, rows.Y, mask=training.mask)
        folds = [own] if kind else inner_folds(spec, training, scaling, options)
        if kind and not axes:
            # With nothing to choose, a draft would only repeat the final fit.
            (model, output), final_seconds = _timed(own.fit, settings, False)
            score = own.score(output, options).value
            choice = SearchResult({}, score, [], [{"settings": {}, "score": score, "folds": 1}])
        else:
            choice = search(axes, folds, options, on_candidate)
        settings = choice.settings
        summary = {
            "settings": list(settings),
            "candidates": len(choice.trials),
            "metric": options.select,
            "score": choice.score,
            "trials": choice.trials,
        } | ({"validation": kind} if kind else {})
        if calibrates and kind:
            if model is None:
                (model, output), final_seconds = _timed(own.fit, settings, False)
            out_of_fold = output.parts(_PARTS_FOR_RULES, options.seed)
            del output
        elif calibrates:
            out_of_fold, seen = _of_folds(choice.models, folds, settings)
            splits = [fold.split for fold in folds if fold.split]
        # The final fit needs the memory that the folds' decompositions and models hold.
        del folds, choice
    rules = choose_rules(options.rule_choice, out_of_fold, options.rule_for)
    rules[MODEL] = rules[options.rule_for]
    searched = HeldOut.of(out_of_fold, splits, len(training), rows.together) if calibrates else None
    del out_of_fold
    calibration = _calibrated(searched.output) if searched else None
    refitted = None
    if options.min_precision is None:
        searched = None  # the final fit needs its memory
    elif splits:
        refitted = _refitted(spec, training, scaling, settings, options)

    # Asking for probabilities must not change even the last digits of a score.
    if model is None or not tunes_rules:
        model, final_seconds = _timed(trainer.fit, settings)
    seconds = time.perf_counter() - started
    fitted = output_of(model, scaled, rows.Y)
    if calibration and seen:
        # With the same settings and more rows, a model may be bolder than the folds' were.
        positions, scores = map(np.concatenate, zip(*seen, strict=True))
        calibration = calibration.carried_over(scores, fitted.scores[positions])
    if calibration and searched and options.min_precision is not None:
        rules[MODEL] = rule_for_precision(
            options.min_precision, refitted or searched, calibration, smaller=searched
        )
    # A rule that the user fixed stays as it is.
    tuned = {name: rule for name, rule in rules.items() if tunes_rules or rule.calibration}
    rules |= within_limits(tuned, replace(fitted, mask=training.mask))
    loss = SET_METRICS["hamming-loss"](rows.Y, rules["hamming-loss"].predict(fitted), training.mask)
    counts, masked = _what_it_got(training, rows, options)
    return Trained(
        training=given,
        scale=scaling.name,
        preprocessing=preprocessing,
        model=model,
        rules=rules,
        search=summary,
        train_hamming_loss=loss,
        calibration=calibration,
        seconds=seconds,
        fit_seconds=fit_seconds + final_seconds,
        counts=counts,
        masked=masked,
    )


def _timed(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return fit(*arguments), time.perf_counter() - started


def _what_it_got(
    training: Part, rows: TrainingRows, options: Options
) -> tuple[dict[str, int], bool | None]:
    counts = {"training_rows": len(training)}
    if training.mask is not None:
        unknown = {"unknown_training_labels": int(np.count_nonzero(~training.mask))}
        return counts | unknown, rows.mask is not None
    return counts, False if "hide_positives" in options.overrides() else None


def _of_folds(
    drafts: Sequence[Any], folds: Sequence[Fold], settings: dict[str, Any]
) -> tuple[list[Output], list[tuple[Array, Array]]]:
    """Return each fold's held-out output, and the positions and scores of some of its own rows."""
    outputs, seen = [], []
    for draft, fold in zip(drafts, folds, strict=True):
        assert fold.split is not None
        model, fitted = fold.trainer.like_final(draft, settings), fold.split[0]
        outputs.append(output_of(model, fold.X, fold.Y, fold.mask))
        most = min(_SEEN_ROWS, _SEEN_CELLS // fold.Y.shape[1] + 1)
        some = slice(None, None, len(fitted) // most + 1)
        seen.append((fitted[some], scores_of(model, fold.trainer.rows.X[some])))
    return outputs, seen


def _calibrated(held_out: Output) -> Calibration:
    if held_out.mask is not None and not held_out.mask.any():
        raise InputError("No held-out training label is known. Hide fewer, or give more rows.")
    return fit_calibration(held_out.truth, held_out.scores, held_out.mask)


def _refitted(
    spec: MethodSpec,
    training: Part,
    scaling: Scaling,
    settings: dict[str, Any],
    options: Options,
) -> HeldOut:
    """Fit the chosen settings on more folds than the search has, and score their held-out rows."""
    n_folds = min(_FOLDS_FOR_PRECISION, len(training))
    for owners in (training.features.groups, training.features.copies):
        if owners is not None:
            n_folds = min(n_folds, len(np.unique(owners)))
    if training.features.times is not None:
        n_folds = min(n_folds, len(np.unique(training.features.times)) - 1)
    splits = split_rows(training, n_folds, options.seed, options.stratify)
    # By time, the first folds have too short a past to speak for the final model.
    longest = max(len(fitted) for fitted, _ in splits)
    splits = [split for split in splits if 2 * len(split[0]) > longest]
    outputs = []
    for split in splits:
        fold = _fold(spec, training, scaling, options, split)
        outputs.append(output_of(fold.trainer.fit(settings), fold.X, fold.Y, fold.mask))
    return HeldOut.of(outputs, splits, len(training), training.features.together)


def _trainer(spec: MethodSpec, X: Matrix, part: Part, options: Options) -> Trainer:
    table, mask = part.features, part.mask
    if mask is not None and not gets_mask(spec.method.build(spec.fixed)):
        mask = None
    rows = TrainingRows(X, part.Y != 0, mask, table.groups, table.times, table.copies)
    return spec.trainer_on(rows, options.seed)


def _allows_own_scores(rows: TrainingRows, axes: Sequence[Axis], options: Options) -> bool:
    """Tell whether a method's own out-of-fold scores may take the folds' place."""
    # A row's copy, its group or its future would give it away.
    if not rows.are_independent:
        return False
    # Leaving a positive row out lowers its label's mean, so it ranks below the negative rows.
    metric = find_metric(options.select)
    if isinstance(metric, ProbabilityMetric) or getattr(metric, "ranks_rows", False):
        return False
    return len(rows.Y) >= FEWEST_LEFT_OUT and not any(axis.exhaustive for axis in axes)


def fit_preprocessing(training: Part, scaling: Scaling) -> tuple[Preprocessing, Matrix]:
    """Fit the preprocessing steps on these rows alone, and return them with the rows' matrix."""
    preprocessing = Preprocessing.for_run(training.features.schema, scaling)
    X = preprocessing.fit_transform(training.features)
    values = X.data if sparse.issparse(X) else X
    largest = max(values.max(initial=0), -values.min(initial=0))
    if largest and not 1 / _LARGEST_VALUE < largest < _LARGEST_VALUE:
        raise InputError(
            f"The largest feature value has the size {largest:.0e}, too "
            f"{'large' if largest > 1 else 'small'} to be squared. Leave the scale at auto."
        )
    return preprocessing, X


def inner_folds(spec: MethodSpec, training: Part, scaling: Scaling, options: Options) -> list[Fold]:
    """Split the training rows, and preprocess each fold as if its held-out rows were test rows."""
    splits = inner_splits(training, options.seed, options.stratify)
    return [_fold(spec, training, scaling, options, split) for split in splits]


def _fold(
    spec: MethodSpec, training: Part, scaling: Scaling, options: Options, split: Split
) -> Fold:
    fit, held_out = map(training.take, split)
    preprocessing, X = fit_preprocessing(fit, scaling)
    X_held_out = preprocessing.transform(held_out.features)
    return Fold(_trainer(spec, X, fit, options), X_held_out, held_out.Y != 0, split, held_out.mask)


def preprocessed(training: Part, scale: str) -> Matrix:
    """Return the training rows as a model that is trained with this scaling sees them."""
    return fit_preprocessing(training, choose_scaling(scale, training.features))[1]

"""Tuning and training a method on training rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.errors import InputError
from mlbench.methods.adapter import gets_mask
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import Axis
from mlbench.methods.spec import MethodSpec
from mlbench.methods.trainer import Trainer
from mlbench.methods.walk import FEWEST_LEFT_OUT
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import MODEL, SET_METRICS, find_metric
from mlbench.preprocessing.choice import choose_scaling
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.step import Scaling
from mlbench.solvers.calibration import Calibration, fit_calibration
from mlbench.training.conditions import altered
from mlbench.training.grids import search_space
from mlbench.training.options import Options
from mlbench.training.precision import rule_for_precision
from mlbench.training.search import (
    Fold,
    OwnFold,
    SearchResult,
    output_of,
    scores_of,
    search,
)
from mlbench.training.splits import Part, inner_splits
from mlbench.training.thresholds import Output, Rule, choose_rules, needs_out_of_fold

# It rises when a change to the splits, the preprocessing, the search, the decision rules or a
# metric moves scores. That makes every finished run stale.
REVISION = 2
# Methods square their features, some in single precision.
_LARGEST_VALUE = 1e18
# A kind of rule is best judged on nearly as many rows as it will get, and here that needs no refit.
_PARTS_FOR_RULES = 10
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
    groups = None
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
            if rows.together is not None:
                groups = np.concatenate(
                    [rows.together[fold.split[1]] for fold in folds if fold.split]
                )
        # The final fit needs the memory that the folds' decompositions and models hold.
        del folds, choice
    rules = choose_rules(options.rule_choice, out_of_fold, options.rule_for)
    calibration, rules[MODEL] = _calibrated(out_of_fold, groups, rules[options.rule_for], options)

    # Asking for probabilities must not change even the last digits of a score.
    if model is None or not tunes_rules:
        model, final_seconds = _timed(trainer.fit, settings)
    seconds = time.perf_counter() - started
    fitted = output_of(model, scaled, rows.Y)
    if calibration and seen:
        # With the same settings and more rows, a model may be bolder than the folds' were.
        positions, scores = map(np.concatenate, zip(*seen, strict=True))
        calibration = calibration.carried_over(scores, fitted.scores[positions])
        if rules[MODEL].calibration:
            rules[MODEL] = replace(rules[MODEL], calibration=calibration)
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


def _calibrated(
    out_of_fold: list[Output], groups: Array | None, rule: Rule, options: Options
) -> tuple[Calibration | None, Rule]:
    """Return the calibration and the model's rule. It empties the list, to spare memory."""
    if not out_of_fold:
        return None, rule
    truth = np.concatenate([fold.truth for fold in out_of_fold])
    scores = np.concatenate([fold.scores for fold in out_of_fold])
    masks = [fold.mask for fold in out_of_fold if fold.mask is not None]
    mask = np.concatenate(masks) if masks else None
    out_of_fold.clear()
    if mask is not None and not mask.any():
        raise InputError("No held-out training label is known. Hide fewer, or give more rows.")
    calibration = fit_calibration(truth, scores, mask)
    if options.min_precision is not None:
        rule = rule_for_precision(options.min_precision, truth, scores, calibration, groups, mask)
    return calibration, rule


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
    if not X.shape[1]:
        raise InputError("The texts of some fold's training rows are all empty. Give more text.")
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
    folds = []
    for split in inner_splits(training, options.seed, options.stratify):
        fit, held_out = map(training.take, split)
        preprocessing, X = fit_preprocessing(fit, scaling)
        trainer = _trainer(spec, X, fit, options)
        X_held_out = preprocessing.transform(held_out.features)
        folds.append(Fold(trainer, X_held_out, held_out.Y != 0, split, held_out.mask))
    return folds


def preprocessed(training: Part, scale: str) -> Matrix:
    """Return the training rows as a model that is trained with this scaling sees them."""
    return fit_preprocessing(training, choose_scaling(scale, training.features))[1]

"""Training a method on training rows: tuning, decision rules, calibration and the final fit."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlbench._utils.arrays import Array, Matrix, sample_rows, stack_rows
from mlbench._utils.clock import work_time
from mlbench._utils.deadline import OutOfTime, abandoned_after, time_left, within
from mlbench._utils.errors import InputError
from mlbench.data.schema import FeatureTable
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.introspection import plain_params
from mlbench.estimator.many_labels import require_scalable
from mlbench.estimator.pace import Pace
from mlbench.estimator.text_rows import MIX, encoded_label_texts, needs_only_text, reads_text
from mlbench.estimator.trainer import Trainer
from mlbench.methods.inputs import input_keys
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.registry import MODEL, SET_METRICS
from mlbench.notes.training import final_fit_cut, over_budget, search_cut
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.solvers.calibration import Calibration
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.training.conditions import apply_condition
from mlbench.training.job import MOST_JUDGED_ROWS, Job
from mlbench.training.options import ProtocolOptions
from mlbench.training.outputs import Output, calibration_for, output_of
from mlbench.training.precision import HeldOut, rule_for_precision
from mlbench.training.splits import Part, split_rows
from mlbench.training.thresholds import (
    Rule,
    choose_rules,
    needs_out_of_fold,
    within_limits,
)
from mlbench.training.tuning import PARTS_FOR_RULES, Choice, pace_of, tune

# It rises when a change to the splits, the preprocessing, the search, the decision rules or a
# metric moves scores. That makes every finished run stale.
REVISION = 2
# A least precision is a promise, so its threshold comes from models that are more like the final
# one than the search's, which lack a third of the rows.
_FOLDS_FOR_PRECISION = 10
# With many labels, the final model scores so many of its training rows.
_MOST_FITTED_ROWS = 5_000
# The same for the stack and `fine-tune`, which put each row through several models or a network.
_MOST_DEAR_ROWS = 1_000
# Of a budget, this share goes to the search and the fit, and the rest to scoring and saving.
_TRAINING_SHARE = 0.92
_TOLERATED_OVERRUN = 0.1

# A run's bytes for each row and label, which tests hold to what `prior` is seen to take.
_BYTES_FITTING = 11  # labels, scores and predictions
_BYTES_THRESHOLDS = 21  # those of the inner folds too, and the sweep's copies
_BYTES_THRESHOLDS_BY_TIME = 16  # the earliest rows are never held out
_BYTES_TESTING = 38  # with the scores sorted by row, and by label
# Bytes for each score of a run that keeps only the best: its label, its value and its probability.
_BYTES_KEPT = 20
# Bytes for each label in a fold's record, which keeps counts and scores to pool.
_BYTES_POOLING = 500


@dataclass(frozen=True)
class Trained:
    """A fitted model, with its training rows and every choice that was made for it.

    Attributes
    ----------
    training : Part
        The rows as they were given, before any condition altered them.
    scale : str
        The name of the scaling that was chosen.
    preprocessing : Preprocessing
        The fitted steps before the model.
    model : MultiLabelClassifier
        The final fit.
    rules : dict of Rule
        Each tuned metric's decision rule, and the model's own.
    search : dict or None
        The record's account of the search.
    train_hamming_loss : float
        The Hamming loss on the training rows, or on a sample of them where scoring is dear.
    calibration : Calibration or None
        How scores become probabilities, if there were out-of-fold scores to learn that from.
    seconds, fit_seconds : float
        All the time, and the part of it that went to preprocessing and the final fit.
    counts : dict
        How many rows the method got, and how many of their labels were unknown.
    masked : bool or None
        Whether the method got a mask, or saw zeros. It is None if no label was unknown.
    top_k : int or None
        How many of each row's scores the rules and the calibration learnt from, if not all.
    saved_seconds : float
        The part of `seconds` that was spent earlier, on the vectors that the cache had.
    """

    training: Part
    scale: str
    preprocessing: Preprocessing
    model: MultiLabelClassifier
    rules: dict[str, Rule]
    search: dict[str, Any] | None
    train_hamming_loss: float
    calibration: Calibration | None
    seconds: float
    fit_seconds: float
    counts: dict[str, int]
    masked: bool | None
    top_k: int | None
    saved_seconds: float

    @property
    def parameters(self) -> dict[str, Any]:
        """The model's parameters as a record has them, with any mix of TF-IDF and vectors."""
        key, share = input_keys(self.model)[MIX], self.preprocessing.mix
        mix = {key: share} if share or key in (self.search or {}).get("settings", ()) else {}
        return mix | plain_params(self.model)


def train(
    spec: MethodSpec,
    given: Part,
    options: ProtocolOptions,
    on_candidate: Callable[[], None] = lambda: None,
) -> Trained:
    """Choose scaling, settings and decision rules, and fit. No test row is within reach."""
    with within(options.seconds):
        trained = _train(spec, given, options, on_candidate)
        if -time_left() > _TOLERATED_OVERRUN * options.seconds:
            warnings.warn(over_budget(round(-time_left() / options.seconds, 2)), stacklevel=2)
    return trained


def _train(
    spec: MethodSpec, given: Part, options: ProtocolOptions, on_candidate: Callable[[], None]
) -> Trained:
    given = given.with_columns(spec.inputs.columns_in(given.features.schema))
    training = apply_condition(given, options.condition, options.seed)
    estimator = spec.method.build(spec.fixed)
    # Before the preprocessing, which on such data can take a minute.
    require_scalable(estimator, training.labels.shape)
    frozen_encoder = None if needs_only_text(estimator) else spec.inputs.used_encoder
    label_texts = encoded_label_texts(estimator, training.labels.texts)
    encoding = encoding_time(frozen_encoder, training.features, label_texts)
    started = work_time() - encoding.seconds
    job = Job.of(spec, training, options)
    preprocessing, trainer = job.preprocess(training)
    preprocessing_seconds = work_time() - started

    # The test rows have yet to be preprocessed and scored.
    with within(_TRAINING_SHARE * time_left() - (preprocessing_seconds - encoding.seconds) / 2):
        choice, decisions = _choose(job, trainer, on_candidate)
        preprocessing, trainer = preprocessing.mixed(choice.mix), trainer.mixed(choice.mix)
        final, final_seconds = _final_fit(trainer, choice, options)
    if final is None:
        model, preprocessing, X = _first_fold_instead(job, choice)
    else:
        model, X = final, trainer.rows.X
    if choice.mix == 0:  # its model is trained, and tags, without the encoder
        preprocessing_seconds -= encoding.seconds
    seconds = work_time() - started

    is_dear = final is None or reads_text(model)
    judged, fitted = _output_for_training_rows(model, X, job, choice, is_dear)
    calibration = _rescaled(decisions.calibration, choice, judged, fitted)
    rules = _final_rules(decisions, calibration, fitted, options)
    predictions = rules["hamming-loss"].predict(fitted)
    return Trained(
        training=given,
        scale=job.scaling.name,
        preprocessing=preprocessing,
        model=model,
        rules=rules,
        search=choice.summary,
        train_hamming_loss=SET_METRICS["hamming-loss"](fitted.labels, predictions),
        calibration=calibration,
        seconds=seconds,
        fit_seconds=preprocessing_seconds + final_seconds,
        counts=_training_counts(training),
        masked=_was_masked(job, trainer),
        top_k=options.top_k,
        saved_seconds=encoding.saved,
    )


class EncodingTime(NamedTuple):
    """The `seconds` that encoding some texts took, and how many of them the cache has `saved`."""

    seconds: float
    saved: float


def encoding_time(
    encoder: Encoder | None, table: FeatureTable, label_texts: Sequence[str] = ()
) -> EncodingTime:
    """Encode any new texts of these rows and labels, and return the time that all of them took.

    A run's times include this even if the cache had the vectors. Otherwise they would depend on
    which run came first, and would flatter an encoder many times over.
    """
    if encoder is None:
        return EncodingTime(0.0, 0.0)
    started = work_time()
    seconds = encoder.seconds([*table.beside["texts"].flat, *label_texts])
    spent_now = work_time() - started
    return EncodingTime(seconds, max(seconds - spent_now, 0.0))


@dataclass(frozen=True)
class _Decisions:
    """What was learnt from held-out rows about turning scores into tags and probabilities.

    Only a least precision needs those rows again: `searched` has them as the search's models scored
    them, and `refitted` as models of more rows did, if the search had folds.
    """

    rules: dict[str, Rule]
    calibration: Calibration | None = None
    searched: HeldOut | None = None
    refitted: HeldOut | None = None


def _choose(
    job: Job, trainer: Trainer, on_candidate: Callable[[], None]
) -> tuple[Choice, _Decisions]:
    """Do all that needs held-out rows. Their memory is free again for the final fit."""
    pace = pace_of(job, trainer)
    choice, outputs = tune(job, trainer, pace, on_candidate)
    decisions = _decide(job, choice, outputs, pace)
    if pace.is_cut:
        n_tried = (choice.summary or {}).get("candidates", 0)
        warnings.warn(search_cut(n_tried, len(choice.splits)), stacklevel=2)
    return choice, decisions


def _decide(job: Job, choice: Choice, outputs: list[Output], pace: Pace) -> _Decisions:
    """Learn the rules and the calibration from the folds' outputs. The list is emptied."""
    options, training = job.options, job.training
    # A kind of rule is judged on other rows than it was fitted to.
    folds = outputs[0].parts(PARTS_FOR_RULES, options.seed) if len(outputs) == 1 else outputs
    rules = choose_rules(options.rule_choice, folds, options.rule_for)
    rules[MODEL] = rules[options.rule_for]
    if not outputs:
        return _Decisions(rules)

    searched = HeldOut.of(outputs, choice.splits, len(training), training.features.together)
    del outputs[:], folds  # `searched` has a copy
    labels = searched.output.labels
    if labels.n_unknown == labels.n_cells:
        raise InputError("No held-out training label is known. Hide fewer, or give more rows.")
    calibration = calibration_for(labels, searched.output.scores)
    if options.min_precision is None:
        return _Decisions(rules, calibration)
    refits = choice.splits and pace.affords(_FOLDS_FOR_PRECISION)
    refitted = _refit_on_more_folds(job, choice) if refits else None
    return _Decisions(rules, calibration, searched, refitted)


def _refit_on_more_folds(job: Job, choice: Choice) -> HeldOut:
    """Fit the chosen settings on more folds than the search has, and score their held-out rows."""
    training, table = job.training, job.training.features
    n_folds = min(_FOLDS_FOR_PRECISION, len(training))
    for owners in (table.groups, table.copies):
        if owners is not None:
            n_folds = min(n_folds, len(np.unique(owners)))
    if table.times is not None:
        n_folds = min(n_folds, len(np.unique(table.times)) - 1)
    splits = split_rows(training, n_folds, job.options.seed, job.options.stratify)
    # By time, the first folds have too short a past to speak for the final model.
    longest = max(len(fitted) for fitted, _ in splits)
    splits = [(fitted, held_out) for fitted, held_out in splits if 2 * len(fitted) > longest]
    if job.options.top_k is not None:  # a fit is dear, and a few folds have rows enough
        n_enough = MOST_JUDGED_ROWS * n_folds // len(training) + 1
        splits = splits[:n_enough] if table.times is None else splits[-n_enough:]

    outputs = []
    for split in splits:
        fold = job.fold(split).mixed(choice.mix)
        model = fold.trainer.fit(choice.settings)
        outputs.append(output_of(model, fold.X, fold.labels, job.options.top_k))
    return HeldOut.of(outputs, splits, len(training), table.together)


def _final_fit(
    trainer: Trainer, choice: Choice, options: ProtocolOptions
) -> tuple[MultiLabelClassifier | None, float]:
    """Return a model of all the training rows, or None if time ran out, and the seconds spent."""
    # Under a fixed rule, a fit with out-of-fold scores was made only for the probabilities, and
    # asking for those must not change even the last digits of a score.
    if choice.model is not None and needs_out_of_fold(options.rule_choice):
        return choice.model, choice.fit_seconds
    started, model = work_time(), None
    if choice.first_fold_model is None:
        model = trainer.fit(choice.settings)
    else:
        with suppress(OutOfTime), abandoned_after(time_left()):
            model = trainer.fit(choice.settings)
    return model, work_time() - started


def _first_fold_instead(
    job: Job, choice: Choice
) -> tuple[MultiLabelClassifier, Preprocessing, Matrix]:
    """Return the first fold's model, its preprocessing, and the training rows as it sees them."""
    assert choice.first_fold_model is not None
    fitted, _ = choice.splits[0]
    warnings.warn(final_fit_cut(len(fitted), len(job.training)), stacklevel=2)
    preprocessing, _ = job.preprocess(job.training.take(fitted))
    preprocessing = preprocessing.mixed(choice.mix)
    return choice.first_fold_model, preprocessing, preprocessing.transform(job.training.features)


def _output_for_training_rows(
    model: MultiLabelClassifier, X: Matrix, job: Job, choice: Choice, is_dear: bool
) -> tuple[Array, Output]:
    """Score the training rows or, where that is dear, some. Also return their positions."""
    labels, options = job.training.labels, job.options
    if options.top_k is None and not is_dear:
        return np.arange(len(labels)), output_of(model, X, labels)
    count = _MOST_DEAR_ROWS if options.top_k is None else _MOST_FITTED_ROWS
    sample = sample_rows(len(labels), count, options.seed)
    positions = np.unique(np.concatenate([sample, *(seen for seen, _ in choice.seen)]))
    return positions, output_of(model, X[positions], labels.take(positions), options.top_k)


def _rescaled(
    calibration: Calibration | None, choice: Choice, judged: Array, fitted: Output
) -> Calibration | None:
    """Adapt a calibration to the final model, which has more rows and so may be bolder."""
    if calibration is None or not choice.seen:
        return calibration
    positions = np.concatenate([positions for positions, _ in choice.seen])
    scores_in_folds = stack_rows([scores for _, scores in choice.seen])
    return calibration.rescale(scores_in_folds, fitted.scores[np.searchsorted(judged, positions)])


def _final_rules(
    decisions: _Decisions, calibration: Calibration | None, fitted: Output, options: ProtocolOptions
) -> dict[str, Rule]:
    """Add the rule for any least precision, and hold the tuned rules to the limit on tags."""
    rules = dict(decisions.rules)
    # A rule that the user fixed stays as it is.
    tuned = dict(rules) if needs_out_of_fold(options.rule_choice) else {}
    if calibration and decisions.searched and options.min_precision is not None:
        held_out = decisions.refitted or decisions.searched
        tuned[MODEL] = rule_for_precision(
            options.min_precision, held_out, calibration, smaller=decisions.searched
        )
    return rules | within_limits(tuned, fitted)


def _training_counts(training: Part) -> dict[str, int]:
    counts = {"training_rows": len(training)}
    if training.labels.n_unknown:
        counts["unknown_training_labels"] = training.labels.n_unknown
    return counts


def _was_masked(job: Job, trainer: Trainer) -> bool | None:
    if job.training.labels.n_unknown:
        return trainer.rows.labels.unknown is not None
    # Hidden positives pass for negatives, so no method gets a mask of them.
    return False if "hide_positives" in job.options.overrides() else None


def preprocessed(training: Part, scale: str) -> Matrix:
    """Return the training rows as a model that is trained with this scaling sees them."""
    scaling = choose_scaling(scale, training.features)
    _, X = Preprocessing.fitted(training.features, scaling)
    return X


def least_memory(
    n_train: int,
    n_test: int,
    n_labels: int,
    rule: str | float,
    by_time: bool = False,
    is_fold: bool = False,
    top_k: int | None = None,
) -> int:
    """Return a run's peak bytes for labels and scores. Features and the method come on top."""
    if top_k is not None:
        return _BYTES_KEPT * top_k * max(n_test, min(n_train, _MOST_FITTED_ROWS))
    if not needs_out_of_fold(rule):
        bytes_a_cell = _BYTES_FITTING
    else:
        bytes_a_cell = _BYTES_THRESHOLDS_BY_TIME if by_time else _BYTES_THRESHOLDS
    training = bytes_a_cell * n_train
    testing = _BYTES_TESTING * n_test + (_BYTES_POOLING if is_fold else 0)
    return n_labels * max(training, testing)

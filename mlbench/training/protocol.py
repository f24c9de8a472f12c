"""Tuning and training a method on training rows, then scoring it on test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlbench.arrays import Array, Matrix
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.evaluation import evaluate
from mlbench.metrics.names import SCORE_METRICS, TRAIN_HAMMING_LOSS
from mlbench.metrics.sets import SET_METRICS
from mlbench.preprocessing.scaling import Scaler, Scaling, choose_scaling
from mlbench.training.options import Options
from mlbench.training.search import Fold, output_of, search
from mlbench.training.splits import stratified_folds
from mlbench.training.thresholds import Output, Rule, choose_rules, needs_out_of_fold

# It rises when a change to the splits, the preprocessing, the search, the decision rules or a
# metric moves scores. That makes every finished run stale.
REVISION = 1
INNER_FOLDS = 3


@dataclass(frozen=True)
class Trained:
    """A fitted model, with every choice that was made for it."""

    scaler: Scaler
    model: Any
    rules: dict[str, Rule]
    search: dict[str, Any] | None
    train_hamming_loss: float


@dataclass(frozen=True)
class Tested:
    metrics: dict[str, float]
    counts: dict[str, int]
    output: Output
    predictions: dict[str, Array]


def train(
    spec: MethodSpec,
    X: Matrix,
    Y: Array,
    options: Options,
    on_candidate: Callable[[], None] = lambda: None,
) -> Trained:
    """Choose scaling, settings and decision rules, and fit. No test row is within reach."""
    Y = Y != 0
    scaling = choose_scaling(options.scale, X)
    scaler = Scaler.fit(scaling, X)
    scaled = scaler.transform(X)
    trainer = spec.trainer(scaled, Y, options.seed)
    axes = trainer.axes(options.protocol)

    settings: dict[str, Any] = {}
    summary, out_of_fold = None, []
    if axes or needs_out_of_fold(options.rule_choice):
        folds = inner_folds(spec, X, Y, scaling, options.seed)
        choice = search(axes, folds, options, on_candidate)
        settings = choice.settings
        summary = {
            "settings": list(settings),
            "candidates": choice.tried,
            "metric": options.select,
            "score": choice.score,
        }
        if needs_out_of_fold(options.rule_choice):
            pairs = zip(choice.models, folds, strict=True)
            out_of_fold = [
                output_of(fold.trainer.like_final(model, settings), fold.X, fold.Y)
                for model, fold in pairs
            ]
            del pairs
        # The final fit needs the memory that the folds' decompositions and models hold.
        del folds, choice
    rules = choose_rules(options.rule_choice, out_of_fold)
    del out_of_fold

    model = trainer.fit(settings)
    fitted = rules["hamming-loss"].predict(output_of(model, scaled, Y))
    return Trained(scaler, model, rules, summary, SET_METRICS["hamming-loss"](Y, fitted))


def inner_folds(spec: MethodSpec, X: Matrix, Y: Array, scaling: Scaling, seed: int) -> list[Fold]:
    """Split the training rows, and scale each part as if its held-out rows were test rows."""
    fold_of = stratified_folds(Y, INNER_FOLDS, seed)
    folds = []
    for held_out in (fold_of == fold for fold in range(INNER_FOLDS)):
        X_fit = X[~held_out]
        scaler = Scaler.fit(scaling, X_fit)
        trainer = spec.trainer(scaler.transform(X_fit), Y[~held_out], seed)
        folds.append(Fold(trainer, scaler.transform(X[held_out]), Y[held_out]))
    return folds


def score(trained: Trained, X: Matrix, Y: Array, options: Options) -> Tested:
    """Compute every metric on the test rows, each set metric with its own rule."""
    output = output_of(trained.model, trained.scaler.transform(X), Y != 0)
    predictions = {name: rule.predict(output) for name, rule in trained.rules.items()}
    metrics = {
        name: metric(output.truth, predictions[name]) for name, metric in SET_METRICS.items()
    }
    metrics[TRAIN_HAMMING_LOSS] = trained.train_hamming_loss
    ranked = evaluate(
        output.truth,
        output.scores,
        predictions["macro-f1"],
        metrics=[*SCORE_METRICS, *options.extra_metrics],
    )
    return Tested(metrics | ranked, ranked.counts, output, predictions)

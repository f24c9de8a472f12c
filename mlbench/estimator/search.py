"""The one search, which tunes a run's method and a stack's members alike.

A *candidate* is one combination of settings. `search` fits candidates on some folds, and a `Scorer`
judges their scores for the held-out rows. Not every candidate is tried: `walk` follows each
setting from its start until the scores fall away.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import stored_values
from mlbench.data.copies import have_copies
from mlbench.data.labels import Labels
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier, mark_fitted
from mlbench.estimator.constraints import check_each_param
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.many_labels import kept_scores
from mlbench.estimator.rows import TrainingRows, mixed_rows
from mlbench.estimator.space import Axis, SearchRange, make_axis
from mlbench.estimator.text_rows import TextRows, reads_text
from mlbench.estimator.validation import as_label_matrix, as_top_scores, require_finite

# An inherited `train_out_of_fold` mimics these, so it is wrong for a subclass that changes one.
_MIMICKED = {"fit_rows", "train", "solve", "compute_scores", "decide"}

# A direction is abandoned after this many values in a row that are clearly worse than the best.
PATIENCE = 2
# "Clearly worse" is by this share of the best, since a few validation rows give noisy scores.
WIDE_MARGIN = 0.02
# With this many validation rows, one fold is enough to drop candidates by, on a narrow margin.
SCREENING_ROWS = 1000
NARROW_MARGIN = 0.005
# After that screening, so many candidates within WIDE_MARGIN of the best go on to the other folds.
FINALISTS = 3
# A method's own scores of SCREENING_ROWS change so smoothly that the first fall marks the peak.
# With many labels, a fit is too dear to look further.
CLIMBING_MARGIN = 0.001
# With fewer training rows, refitting on folds costs nothing.
FEWEST_FOR_OWN_SCORES = 30

# A position on each axis.
Candidate = tuple[int, ...]


@dataclass(frozen=True)
class Trainer:
    """Fits one method to the same rows with many settings, and shares what work it can.

    Parameters
    ----------
    build : callable
        Takes the tuned settings, and returns an unfitted estimator.
    rows : TrainingRows
        The data. If it is past the method's size limit, making the trainer raises TooLargeError.
    """

    build: Callable[[Mapping[str, Any]], MultiLabelClassifier]
    rows: TrainingRows

    def __post_init__(self) -> None:
        if not self.awaits_mix:
            self.build({}).check_size(self.rows)

    @property
    def awaits_mix(self) -> bool:
        """Whether the rows' TF-IDF and vectors have yet to be `mixed` for the method."""
        return isinstance(self.rows.X, TextRows) and not reads_text(self.build({}))

    @property
    def holds_out_soundly(self) -> bool:
        """Whether the method's own held-out rows are apart from their copies, group and future.

        Those that read text take them from `TrainingRows.split`.
        """
        return isinstance(self.rows.X, TextRows) and not self.awaits_mix

    def mixed(self, mix: float | None) -> "Trainer":
        """Prepare to fit this mix of the rows' TF-IDF and vectors. None stands for no mixing."""
        return self if mix is None else Trainer(self.build, mixed_rows(self.rows, mix))

    def axes(self, space: Mapping[str, SearchRange]) -> list[Axis]:
        """Work out a search space's candidates for these rows. The last axis will vary fastest."""
        model = self.build({})
        return [make_axis(name, values, model, self.rows) for name, values in space.items()]

    def fit(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit exactly as the estimator's own `fit` would."""
        return self.build(settings).fit_rows(self.rows)

    def fit_candidate(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit a draft, which may use a warm start and a looser tolerance."""
        return self.build(settings).fit_rows(self.rows, draft=True)

    def refit_if_proxy(
        self, draft: MultiLabelClassifier, settings: Mapping[str, Any]
    ) -> MultiLabelClassifier:
        """Return the draft, or a full fit if the draft's scores are on another scale."""
        return self.fit(settings) if draft.drafts_by_proxy else draft

    def out_of_fold_kind(self, axes: Sequence[Axis]) -> str | None:
        """Name the out-of-fold scores that every candidate can supply, if there are such."""
        names = [axis.name for axis in axes]
        shared_kind = None
        for values in product(*(axis.values for axis in axes)):
            model = self.build(dict(zip(names, values, strict=True)))
            kind = _out_of_fold_kind(model, self.rows)
            if not kind or shared_kind not in (None, kind):
                return None
            shared_kind = kind
        return shared_kind

    def fit_out_of_fold(
        self, settings: Mapping[str, Any], draft: bool
    ) -> tuple[MultiLabelClassifier, Array, Matrix]:
        """Fit, and return the model with the positions and the scores of the rows it held out.

        A row that has a copy is left out of those, since the copy was not held out with it.
        """
        model = self.build(settings)
        check_each_param(model)
        model.check_size(self.rows)
        positions, scores = model.train_out_of_fold(self.rows, draft)
        mark_fitted(model, self.rows)

        positions = np.asarray(positions)
        shape = len(positions), self.rows.labels.shape[1]
        if sparse.issparse(scores) and model.scales_to_many_labels:
            scores = as_top_scores(scores, shape, shape[1], "train_out_of_fold")
        else:
            scores = as_label_matrix(scores, shape, "train_out_of_fold")
        if self.rows.copies is not None and not self.holds_out_soundly:
            is_unseen = ~have_copies(self.rows.copies)[positions]
            positions, scores = positions[is_unseen], scores[is_unseen]
        require_finite(stored_values(scores), "train_out_of_fold")
        return model, positions, scores


def _out_of_fold_kind(estimator: MultiLabelClassifier, rows: TrainingRows) -> str | None:
    """Name an estimator's own out-of-fold scores, unless a subclass has changed what they mimic."""
    for cls in type(estimator).__mro__:
        if "train_out_of_fold" in vars(cls):
            break
        if _MIMICKED & vars(cls).keys():
            return None
    if any(is_users_own(estimator, name) for name in ("fit", "decision_function", "predict")):
        return None
    return estimator.get_out_of_fold_kind(rows)


@dataclass(frozen=True)
class Fold:
    """A method that is ready to fit some rows, and the features and labels of the held-out rows.

    `split` has the positions of both among all the training rows.
    """

    trainer: Trainer
    X: Matrix
    labels: Labels
    split: Split

    def mixed(self, mix: float | None) -> "Fold":
        """Do as `Trainer.mixed` does, to both kinds of rows."""
        if mix is None:
            return self
        return Fold(self.trainer.mixed(mix), self.X.mixed(mix), self.labels, self.split)


@dataclass(frozen=True)
class OwnFold:
    """All the training rows, which the method scores out of fold by itself, from one fit.

    `labels` marks the unknown cells, even if the method cannot take a mask.
    """

    trainer: Trainer
    labels: Labels

    def fit(self, settings: Mapping[str, Any], draft: bool) -> "Validation":
        """Fit, and return the scores of the rows that the method held out."""
        model, positions, scores = self.trainer.fit_out_of_fold(settings, draft)
        rows = self.trainer.rows
        return Validation(
            model, rows.labels, rows.X, positions, self.labels.take(positions), scores
        )


@dataclass(frozen=True)
class Validation:
    """A model's `scores` for rows that it did not learn from, with those rows' `labels`.

    The rows are at `positions` in `features`. The model was fitted to `training_labels`.
    """

    model: MultiLabelClassifier
    training_labels: Labels
    features: Matrix
    positions: Array | None
    labels: Labels
    scores: Matrix

    @property
    def X(self) -> Matrix:
        """The scored rows' features, which are copied only if a scorer needs them."""
        return self.features if self.positions is None else self.features[self.positions]


class Score(NamedTuple):
    """A candidate's `value` as it is reported, and the `merit` that the search maximises."""

    value: float
    merit: float


class Scorer(Protocol):
    """Judges candidates. It takes two steps, so that a fold's scores need not be kept."""

    def measure(self, validation: Validation) -> Any:
        """Return whatever `combine` needs to know of one fold."""

    def combine(self, measurements: Sequence[Any]) -> Score:
        """Score a candidate on all the folds that it has been tried on."""


@dataclass(frozen=True)
class Trial:
    """A candidate that was tried, and its score over so many folds."""

    settings: dict[str, Any]
    score: Score
    n_folds: int


@dataclass(frozen=True)
class SearchResult:
    """The best trial, its draft for each `Fold`, and all the trials, from the simplest."""

    best: Trial
    drafts: list[MultiLabelClassifier]
    trials: list[Trial]


def own_scores_kind(trainer: Trainer, axes: Sequence[Axis]) -> str | None:
    """Name the method's own out-of-fold scores, if they can take the place of refitted folds."""
    rows = trainer.rows
    # A row's copy, its group or its future would give it away.
    if not (rows.are_independent or trainer.holds_out_soundly):
        return None
    if len(rows.labels) < FEWEST_FOR_OWN_SCORES:
        return None
    if any(axis.exhaustive for axis in axes):
        return None
    return trainer.out_of_fold_kind(axes)


def search(
    axes: Sequence[Axis],
    folds: Sequence[Fold | OwnFold],
    scorer: Scorer,
    n_finalists: int = FINALISTS,
    on_candidate: Callable[[], None] = lambda: None,
    top_k: int | None = None,
) -> SearchResult:
    """Choose the settings with the highest merit over the folds; of equal ones, the simplest.

    Parameters
    ----------
    axes : sequence of Axis
        The settings and their values, each from the simplest. The last varies fastest.
    folds : sequence of Fold, or one OwnFold
        Where candidates are fitted and scored.
    scorer : Scorer
        What judges them.
    n_finalists : int, default=3
        If the first fold is large enough to screen on, so many candidates may go on to the others.
    on_candidate : callable, optional
        It is called after each trial.
    top_k : int or None, default=None
        How many of each held-out row's scores a draft is asked for, if not all.
    """
    trials = _Trials(axes, scorer, on_candidate, top_k)

    def try_on_all_folds(candidate: Candidate) -> float:
        merit = trials.run(candidate, folds)
        trials.keep_only(trials.leaders(1))
        return merit

    def try_on_first_fold(candidate: Candidate) -> float:
        merit = trials.run(candidate, folds[:1])
        trials.keep_only(trials.leaders(n_finalists))
        return merit

    if any(axis.exhaustive for axis in axes):
        for candidate in product(*(range(len(axis.values)) for axis in axes)):
            try_on_all_folds(candidate)
    elif len(folds[0].labels) < SCREENING_ROWS:
        walk(axes, try_on_all_folds, WIDE_MARGIN)
    elif isinstance(folds[0], OwnFold) or top_k is not None:
        walk(axes, try_on_all_folds, CLIMBING_MARGIN, patience=1)
    else:
        walk(axes, try_on_first_fold, NARROW_MARGIN)
        leaders = trials.leaders(n_finalists)
        peak = trials.merit(leaders[0])
        finalists = [
            leader for leader in leaders if not _is_behind(trials.merit(leader), peak, WIDE_MARGIN)
        ]
        trials.keep_only(finalists)
        for candidate in sorted(finalists):
            trials.run(candidate, folds[1:])
    return trials.result()


@dataclass
class _Contender:
    """What is kept of a candidate while it can still win: a measurement and a draft a fold."""

    measurements: list[Any] = field(default_factory=list)
    drafts: list[MultiLabelClassifier] = field(default_factory=list)


class _Trials:
    """The candidates that a search has tried. Every fit of a search happens in `run`."""

    def __init__(
        self,
        axes: Sequence[Axis],
        scorer: Scorer,
        on_candidate: Callable[[], None],
        top_k: int | None,
    ) -> None:
        self.axes = axes
        self.scorer = scorer
        self.on_candidate = on_candidate
        self.top_k = top_k
        self.tried: dict[Candidate, Trial] = {}
        self.contenders: dict[Candidate, _Contender] = {}

    def run(self, candidate: Candidate, folds: Sequence[Fold | OwnFold]) -> float:
        """Try a candidate on these folds too, and return its merit on all so far."""
        settings = {
            axis.name: axis.values[position]
            for axis, position in zip(self.axes, candidate, strict=True)
        }
        contender = self.contenders.setdefault(candidate, _Contender())
        for fold in folds:
            contender.measurements.append(self._measure(fold, settings, contender.drafts))
        score = self.scorer.combine(contender.measurements)
        self.tried[candidate] = Trial(settings, score, len(contender.measurements))
        self.on_candidate()
        return score.merit

    def _measure(
        self, fold: Fold | OwnFold, settings: dict[str, Any], drafts: list[MultiLabelClassifier]
    ) -> Any:
        if isinstance(fold, OwnFold):
            # This draft may have learnt from a sample of the rows, so it is of no further use.
            return self.scorer.measure(fold.fit(settings, draft=True))
        draft = fold.trainer.fit_candidate(settings)
        drafts.append(draft)
        scores = kept_scores(draft, fold.X, self.top_k)
        training_labels = fold.trainer.rows.labels
        return self.scorer.measure(
            Validation(draft, training_labels, fold.X, None, fold.labels, scores)
        )

    def merit(self, candidate: Candidate) -> float:
        return self.tried[candidate].score.merit

    def leaders(self, count: int) -> list[Candidate]:
        """List the best contenders, best first. Of those with equal merit, only the simplest."""
        by_merit: dict[float, Candidate] = {}
        for candidate in sorted(self.contenders):
            by_merit.setdefault(self.merit(candidate), candidate)
        return [by_merit[merit] for merit in sorted(by_merit, reverse=True)[:count]]

    def keep_only(self, candidates: Sequence[Candidate]) -> None:
        """Free the memory that the other candidates' drafts hold."""
        self.contenders = {candidate: self.contenders[candidate] for candidate in candidates}

    def result(self) -> SearchResult:
        (best,) = self.leaders(1)
        trials = [self.tried[candidate] for candidate in sorted(self.tried)]
        return SearchResult(self.tried[best], self.contenders[best].drafts, trials)


def walk(
    axes: Sequence[Axis],
    score: Callable[[Candidate], float],
    margin: float,
    patience: int = PATIENCE,
) -> dict[Candidate, float]:
    """Score the promising part of a grid, each candidate once. Higher is better.

    Each axis but the last is followed in turn, from the innermost out, with the others at their
    best so far. At each of its values the last axis is followed too, from its own best so far.
    A direction ends after `patience` values in a row that are behind the best by `margin` of it.
    """
    scores: dict[Candidate, float] = {}
    start = tuple(axis.start for axis in axes)
    last_axis = len(axes) - 1

    def best_so_far() -> Candidate:
        return max(scores, key=scores.__getitem__, default=start)

    def score_once(candidate: Candidate) -> float:
        if candidate not in scores:
            scores[candidate] = score(candidate)
        return scores[candidate]

    def follow_last_axis(candidate: Candidate) -> float:
        origin = (*candidate[:-1], best_so_far()[-1])
        return _follow(axes, last_axis, origin, score_once, margin, patience)

    if not axes:
        score_once(start)
    elif len(axes) == 1:
        follow_last_axis(start)
    for axis in reversed(range(last_axis)):
        _follow(axes, axis, best_so_far(), follow_last_axis, margin, patience)
    return scores


def _follow(
    axes: Sequence[Axis],
    axis: int,
    origin: Candidate,
    score: Callable[[Candidate], float],
    margin: float,
    patience: int,
) -> float:
    """Go up one axis from a candidate, and then down it. Return the highest score on the way."""

    def score_at(position: int) -> float:
        return score((*origin[:axis], position, *origin[axis + 1 :]))

    upwards = range(origin[axis] + 1, len(axes[axis].values))
    downwards = range(origin[axis] - 1, -1, -1)
    at_origin = peak = score_at(origin[axis])
    for direction in (upwards, downwards):
        # If the way up has left the origin behind, that counts against the way down.
        n_behind = int(_is_behind(at_origin, peak, margin))
        for position in direction:
            if n_behind >= patience and axes[axis].ordered:
                break
            value = score_at(position)
            peak = max(peak, value)
            n_behind = n_behind + 1 if _is_behind(value, peak, margin) else 0
    return peak


def _is_behind(value: float, peak: float, margin: float) -> bool:
    return value < peak - margin * abs(peak)

"""The one search, which tunes a run's method and a stack's members alike.

A *candidate* is one combination of settings. `search` fits candidates on some folds, and a `Scorer`
judges their scores for the held-out rows. Not every candidate is tried: `walk` follows each
setting from its start until the scores fall away, or until a budget has no more time.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Protocol

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.clock import work_time
from mlbench._utils.deadline import OutOfTime, time_left
from mlbench.data.labels import Labels
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.many_labels import kept_scores
from mlbench.estimator.pace import Pace, from_the_middle
from mlbench.estimator.space import Axis
from mlbench.estimator.trainer import Trainer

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
    pace: Pace | None = None,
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
    pace : Pace, optional
        What a fit costs. Under a budget, the search stops while the final fit still has time, and
        sets `pace.is_cut`. The best candidate may then have drafts of only the first few folds.
    """
    pace = pace or Pace()
    trials = _Trials(axes, folds, scorer, on_candidate, top_k, pace)
    has_few_rows = len(folds[0].labels) < SCREENING_ROWS
    is_hurried = pace.is_hurried(axes, len(folds) if has_few_rows else 1)
    route = from_the_middle(axes) if is_hurried else axes

    def try_on_all_folds(candidate: Candidate) -> float:
        merit = trials.run(candidate, folds)
        trials.keep_only(trials.leaders(1))
        return merit

    def try_on_first_fold(candidate: Candidate) -> float:
        merit = trials.run(candidate, folds[:1])
        trials.keep_only(trials.leaders(n_finalists))
        return merit

    # In a hurry, more candidates are worth more than more folds.
    try_candidate = try_on_first_fold if is_hurried else try_on_all_folds
    with trials.until_out_of_time():
        if any(axis.exhaustive for axis in axes):
            for candidate in product(*(range(len(axis.values)) for axis in axes)):
                try_candidate(candidate)
        elif has_few_rows:
            walk(route, try_candidate, WIDE_MARGIN)
        elif isinstance(folds[0], OwnFold) or top_k is not None:
            walk(route, try_candidate, CLIMBING_MARGIN, patience=1)
        else:
            walk(route, try_on_first_fold, NARROW_MARGIN)
    trials.run_finalists(n_finalists)
    return trials.result()


def models_of_folds(
    folds: Sequence[Fold],
    drafts: Sequence[MultiLabelClassifier],
    settings: Mapping[str, Any],
    pace: Pace,
) -> Iterator[tuple[Fold, MultiLabelClassifier]]:
    """Yield each fold that has a draft, with a model whose scores are on the final fit's scale.

    That is the draft itself, unless it was made by proxy. A budget may leave out the later folds.
    """
    for fold, draft in zip(folds, drafts, strict=False):
        if not draft.drafts_by_proxy:
            yield fold, draft
        elif fold is folds[0] or pace.affords(1):
            yield fold, fold.trainer.fit(settings)
        else:
            return


@dataclass
class _Contender:
    """What is kept of a candidate while it can still win: a measurement and a draft a fold.

    `draft_seconds` is what its first draft would have taken without a warm start.
    """

    measurements: list[Any] = field(default_factory=list)
    drafts: list[MultiLabelClassifier] = field(default_factory=list)
    draft_seconds: float = 0.0


class _Trials:
    """The candidates that a search has tried. Every fit of a search happens in `run`."""

    def __init__(
        self,
        axes: Sequence[Axis],
        folds: Sequence[Fold | OwnFold],
        scorer: Scorer,
        on_candidate: Callable[[], None],
        top_k: int | None,
        pace: Pace,
    ) -> None:
        self.axes = axes
        self.folds = folds
        self.scorer = scorer
        self.on_candidate = on_candidate
        self.top_k = top_k
        self.pace = pace
        self.tried: dict[Candidate, Trial] = {}
        self.contenders: dict[Candidate, _Contender] = {}
        # The seconds of the drafts on the first fold that have each started from the one before.
        self._path_seconds = 0.0

    @contextmanager
    def until_out_of_time(self) -> Iterator[None]:
        """End a block quietly once the budget allows no more, if there is a candidate to choose."""
        try:
            yield
        except OutOfTime:
            if not self.contenders:
                raise
            self.pace.is_cut = True

    def run(self, candidate: Candidate, folds: Sequence[Fold | OwnFold]) -> float:
        """Try a candidate on these folds too, and return its merit on all so far.

        If that raises OutOfTime, nothing has changed.
        """
        settings = {
            axis.name: axis.values[position]
            for axis, position in zip(self.axes, candidate, strict=True)
        }
        earlier = self.contenders.get(candidate, _Contender())
        contender = _Contender([*earlier.measurements], [*earlier.drafts], earlier.draft_seconds)
        for fold in folds:
            with self.pace.draft(self._seconds_kept_back(candidate)):
                self._add_fold(contender, fold, settings)
        score = self.scorer.combine(contender.measurements)

        is_rival = self.contenders and candidate not in self.contenders
        takes_lead = is_rival and score.merit >= self.merit(*self.leaders(1))
        if (
            takes_lead
            and self._seconds_to_finish(contender, self._n_untried(contender)) > time_left()
        ):
            raise OutOfTime  # its final fit would be too dear
        self.contenders[candidate] = contender
        self.tried[candidate] = Trial(settings, score, len(contender.measurements))
        self.on_candidate()
        return score.merit

    def run_finalists(self, count: int) -> None:
        """Try the leaders on the folds that they lack or, if time is short, only the best."""
        leaders = self.leaders(count)
        best = self.contenders[leaders[0]]
        other_folds = self.folds[len(best.measurements) :]
        if not other_folds:
            return
        peak = self.merit(leaders[0])
        finalists = [one for one in leaders if not _is_behind(self.merit(one), peak, WIDE_MARGIN)]
        drafts_seconds = sum(self.contenders[one].draft_seconds for one in finalists)
        steps = [other_folds]
        if len(other_folds) * drafts_seconds + self._seconds_to_finish(best, 0) > time_left():
            # A lone finalist has no rival to be set against, so any number of folds will do.
            self.pace.is_cut |= len(finalists) > 1
            finalists, steps = finalists[:1], [[fold] for fold in other_folds]
        self.keep_only(finalists)

        with self.until_out_of_time():
            for candidate, step in product(sorted(finalists), steps):
                self.run(candidate, step)
        # If time ran out, only those with the leader's folds can be compared with it.
        n_folds = self.tried[leaders[0]].n_folds
        self.keep_only([one for one in finalists if self.tried[one].n_folds == n_folds])

    def _add_fold(
        self, contender: _Contender, fold: Fold | OwnFold, settings: dict[str, Any]
    ) -> None:
        rows = fold.trainer.rows
        started, n_warm_starts = work_time(), rows.n_warm_starts
        if isinstance(fold, OwnFold):
            # This draft may have learnt from a sample of the rows, so it is of no further use.
            validation = fold.fit(settings, draft=True)
        else:
            draft = fold.trainer.fit_candidate(settings)
            contender.drafts.append(draft)
            scores = kept_scores(draft, fold.X, self.top_k)
            validation = Validation(draft, rows.labels, fold.X, None, fold.labels, scores)
        contender.measurements.append(self.scorer.measure(validation))

        if fold is self.folds[0]:
            # The final fit starts afresh, so it must also do the work that a warm start saved.
            if rows.n_warm_starts == n_warm_starts:
                self._path_seconds = 0.0
            self._path_seconds += work_time() - started
            contender.draft_seconds = self._path_seconds

    def _seconds_kept_back(self, candidate: Candidate) -> float | None:
        """Say how much time a draft must leave for the leader, or None before there is one."""
        if not self.contenders:
            return None
        leader = self.contenders[self.leaders(1)[0]]
        is_finalist = candidate in self.contenders
        return self._seconds_to_finish(leader, 0 if is_finalist else self._n_untried(leader))

    def _n_untried(self, contender: _Contender) -> int:
        return len(self.folds) - len(contender.measurements)

    def _seconds_to_finish(self, contender: _Contender, n_folds_left: int) -> float:
        first = self.folds[0]
        growth = (
            1.0 if isinstance(first, OwnFold) else 1 + len(first.split[1]) / len(first.split[0])
        )
        return self.pace.seconds_to_finish(contender.draft_seconds, growth, n_folds_left)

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
    best so far. At each of its values the last axis is followed too, from its own best so far, or
    from its start if it is `cumulative`.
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
        position = axes[-1].start if axes[-1].cumulative else best_so_far()[-1]
        origin = (*candidate[:-1], position)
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

"""Keeping a search to a budget: what a fit will cost, and when to stop so as to make the last."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from mlbench._utils.arrays import sample_rows
from mlbench._utils.clock import work_time
from mlbench._utils.deadline import OutOfTime, abandoned_after, now, time_left, within
from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import KEPT_SCORES, has_many_labels
from mlbench._utils.wording import spell_seconds
from mlbench.estimator.many_labels import kept_scores
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import Axis, SearchRange, middle_settings
from mlbench.estimator.trainer import Trainer
from mlbench.notes.catching import catching_notes

# Work is timed on so few rows first, and then on these shares of all the rows.
_FEWEST_ROWS = 40
_SAMPLE_SHARES = 1 / 81, 1 / 27, 1 / 9, 1 / 3
# That may take this share of the time, or so many times more before the work is called too dear.
PROBING_SHARE = 0.08
_MORE_IF_DOUBTFUL = 3
# A first call that takes more seconds than these is slow for another reason than its imports.
_LONGEST_IMPORTS = 2.0
# Time is taken to grow no faster than this power of the rows. A steeper rise is mostly noise.
_STEEPEST_GROWTH = 2.2
# The final fit's estimate is raised by this factor, which also pays for scoring the test rows.
MARGIN = 1.25
# A draft on one fold, which has fewer rows and a looser tolerance, as a share of a full fit.
DRAFT_SHARE = 0.5
# The least search that chooses anything, in full fits, for a method that scores its own rows.
TWO_DRAFTS = 1.5


def estimate_seconds(
    work: Callable[[TrainingRows], object], rows: TrainingRows, share: float = PROBING_SHARE
) -> float:
    """Time some work on ever larger samples, and say how long it would take on all the rows.

    This takes about `share` of the time that is left. Work that fails on every sample is taken to
    cost nothing, so that it meets its fault on all the rows, and reports it.
    """
    n_rows, available = len(rows.labels), max(time_left(), 0)
    usual, most = share * available, _MORE_IF_DOUBTFUL * share * available
    fewest = min(_FEWEST_ROWS, n_rows)
    larger = [round(part * n_rows) for part in _SAMPLE_SHARES if part * n_rows > 2 * fewest]
    if not larger and n_rows > 2 * fewest:
        larger = [2 * fewest]

    seconds, has_ended = _timed(work, rows, fewest, most)
    if seconds < _LONGEST_IMPORTS:  # which the first call of anything may have spent
        seconds, has_ended = _timed(work, rows, fewest, most)
    timings = {fewest: seconds} if seconds else {}
    for size in larger:
        spent = sum(timings.values())
        if not has_ended:
            break
        if len(timings) > 1:
            is_doubtful = available / 2 < _extrapolated(timings, n_rows) < 4 * available
            if spent + _extrapolated(timings, size) > (most if is_doubtful else usual):
                break
        seconds, has_ended = _timed(work, rows, size, most - spent)
        # Work that was abandoned would have taken longer, which tells little unless it was long.
        if seconds and (has_ended or seconds > _extrapolated(timings, size)):
            timings[size] = seconds
    # By one sample alone, a fixed cost would seem to grow with the rows. A smaller one is cheap.
    is_alone = timings.keys() == {_FEWEST_ROWS} and timings[_FEWEST_ROWS] < most
    if is_alone and n_rows > fewest and _extrapolated(timings, n_rows) > available / 2:
        seconds, has_ended = _timed(work, rows, fewest // 4, most)
        if seconds and has_ended:
            timings[fewest // 4] = seconds
    return _extrapolated(timings, n_rows)


def _timed(
    work: Callable[[TrainingRows], object], rows: TrainingRows, size: int, most_seconds: float
) -> tuple[float, bool]:
    """Return the seconds of work on a sample, or 0 if it fails, and whether it ended by itself."""
    sample = rows.take(sample_rows(len(rows.labels), size, 0))
    started = work_time()
    try:
        with catching_notes(), abandoned_after(most_seconds):
            work(sample)
    except OutOfTime:
        return work_time() - started, False
    except Exception:  # it may need more rows, or a positive row of each label
        return 0.0, True
    return work_time() - started, True


def _extrapolated(timings: Mapping[int, float], n_rows: int) -> float:
    """Go on from the two largest samples, by a power or along a line, whichever gives more."""
    if not timings:
        return 0.0
    *smaller, (size, seconds) = sorted(timings.items())
    if not smaller:
        return seconds * n_rows / size
    earlier_size, earlier_seconds = smaller[-1]
    if not 0 < earlier_seconds < seconds:
        return seconds
    power = math.log(seconds / earlier_seconds) / math.log(size / earlier_size)
    by_power = seconds * (n_rows / size) ** min(power, _STEEPEST_GROWTH)
    # A fixed cost flattens the power, and hides the part that grows.
    by_line = seconds + (seconds - earlier_seconds) * (n_rows - size) / (size - earlier_size)
    return max(by_power, by_line)


def estimate_fit(
    trainer: Trainer, space: Mapping[str, SearchRange], share: float = PROBING_SHARE
) -> float:
    """Say how long it takes to fit a middling candidate to all the rows, and to score them."""
    estimator, rows = trainer.build({}), trainer.rows
    if times_itself := getattr(estimator, "_estimate_fit", None):
        return float(times_itself(rows))
    top_k = KEPT_SCORES if has_many_labels(*rows.labels.shape) else None

    def fit_and_score(sample: TrainingRows) -> None:
        on_sample = Trainer(trainer.build, sample)
        model = on_sample.fit(middle_settings(on_sample.axes(space)))
        kept_scores(model, sample.X, top_k)

    return estimate_seconds(fit_and_score, rows, share)


class BudgetError(InputError, OutOfTime):
    """There is no time for the least work. That stops a run, unless the work was a draft's."""


def require_time(seconds: float, what: str) -> None:
    """Refuse at once a budget that the least work would overrun. `what` starts a sentence."""
    if seconds > time_left():
        needed, left = spell_seconds(seconds), spell_seconds(time_left())
        has_compiled = now() - work_time() > _LONGEST_IMPORTS
        again = " Compiling took some of the time, so a second try may do." if has_compiled else ""
        # No option is spelt, since a worker does not know how its caller would write one.
        raise BudgetError(
            f"{what} would take {needed}, and the budget leaves "
            f"{'less' if left == needed else left} for it. Folds share a budget equally. Raise "
            f"the budget, or choose a quicker method.{again}"
        )


def plans_own_time(estimator: object) -> bool:
    """Tell whether an estimator fits its work to `time_left`, as the stack does."""
    return bool(getattr(estimator, "_plans_own_time", False))


@dataclass
class Pace:
    """The clock of one method's search. Without a budget, it never stops anything.

    Attributes
    ----------
    fit_seconds : float
        The estimate of a fit to all the rows, with their scoring.
    needs_all_folds : bool
        Whether time is kept to fit the best candidate on every fold, and not on the first alone.
    is_optional : bool
        Whether the method is better left out than scored on only some of the folds.
    most_a_draft : float
        The seconds that each draft is given, if the method plans its own time.
    is_cut : bool
        Whether anything has been left undone for lack of time.
    """

    fit_seconds: float = 0.0
    needs_all_folds: bool = False
    is_optional: bool = False
    most_a_draft: float = math.inf
    is_cut: bool = False
    _last_draft_seconds: float = 0.0

    @classmethod
    def of(cls, trainer: Trainer, space: Mapping[str, SearchRange]) -> "Pace":
        """Find what a fit costs."""
        if not plans_own_time(trainer.build({})):
            return cls(estimate_fit(trainer, space))
        n_candidates = math.prod(len(axis.values) for axis in trainer.axes(space))
        return cls(most_a_draft=time_left() / (n_candidates + 1))

    def affords(self, n_fits: float) -> bool:
        """Tell whether so many more fits leave time for the final one. If not, that is a cut."""
        has_time = self._has_time_for(n_fits)
        self.is_cut |= not has_time
        return has_time

    def _has_time_for(self, n_fits: float) -> bool:
        return (n_fits + MARGIN) * self.fit_seconds <= time_left()

    def is_hurried(self, axes: Sequence[Axis], n_searches: int = 1) -> bool:
        """Tell whether time may well run out before so many searches, each of one fold, end."""
        return not self._has_time_for(n_searches * search_in_fits(axes))

    def seconds_to_finish(self, draft_seconds: float, growth: float, n_folds_left: int) -> float:
        """Say what choosing a candidate commits to. The final fit has `growth` times the rows."""
        folds = n_folds_left * draft_seconds if self.needs_all_folds else 0.0
        return folds + MARGIN * max(self.fit_seconds, growth * draft_seconds)

    @contextmanager
    def draft(self, kept_back: float | None) -> Iterator[None]:
        """Run one draft, unless it would use the seconds `kept_back`. With None, it always runs."""
        spare = math.inf if kept_back is None else time_left() - kept_back
        # Not every fit can be stopped, so one that is unlikely to end is not begun. It may be
        # quicker than the last, whose work it can share.
        if spare < self._last_draft_seconds / 2:
            raise OutOfTime
        started = work_time()
        # What a hurried draft of a stack leaves out says nothing of the final fit.
        quietly = catching_notes() if self.most_a_draft < math.inf else nullcontext()
        with abandoned_after(spare), within(self.most_a_draft), quietly:
            yield
        self._last_draft_seconds = work_time() - started


def search_in_fits(axes: Sequence[Axis]) -> float:
    """Say roughly how many full fits a search on one fold is worth."""
    return DRAFT_SHARE * sum(len(axis.values) for axis in axes)


def from_the_middle(axes: Sequence[Axis]) -> list[Axis]:
    """Start each axis in its middle. A search that is cut near the simplest end would underfit."""
    return [replace(axis, start=axis.middle) for axis in axes]

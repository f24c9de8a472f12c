"""Choosing the members that a stack can afford, and sharing a budget among them."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from mlbench._utils.deadline import OutOfTime, abandoned_after, has_deadline, time_left, within
from mlbench.estimator.pace import (
    DRAFT_SHARE,
    MARGIN,
    Pace,
    estimate_fit,
    require_time,
    search_in_fits,
)
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.search import own_scores_kind
from mlbench.methods.spec import MethodSpec
from mlbench.methods.stack_members import rows_for
from mlbench.notes.training import member_left_out

NO_TIME = "The budget has no time for it."
# Timing the parts on samples may take this share of the time. No part is timed once half of
# the time has gone, as it can while their code is first compiled.
_PROBING_SHARE = 0.12


def estimate_each(estimates: Mapping[str, Callable[[float], float]]) -> dict[str, float]:
    """Call each estimate with its share of the time. One that there is no time for is infinite."""
    too_late = time_left() / 2
    seconds: dict[str, float] = {}
    for name, estimate in estimates.items():
        is_late = seconds and time_left() < too_late
        seconds[name] = math.inf if is_late else estimate(_PROBING_SHARE / len(estimates))
    return seconds


def affordable(costs: Mapping[str, float], seconds: float) -> list[str]:
    """Take the first part if it fits in the time, and then the cheapest of the others that do."""
    first, *others = costs
    chosen = []
    for name in [first, *sorted(others, key=costs.__getitem__)]:
        if costs[name] <= seconds:
            chosen.append(name)
            seconds -= costs[name]
    return chosen


@contextmanager
def unless_out_of_time(part: str, share: float) -> Iterator[None]:
    """Give a block a share of the time that is left. If it needs more, leave it out and say so."""
    try:
        with abandoned_after(share * time_left()):
            yield
    except OutOfTime:
        warnings.warn(member_left_out(part, NO_TIME), stacklevel=3)


def estimate_member(spec: MethodSpec, rows: TrainingRows, seed: int, share: float) -> float:
    """Say how long it takes to fit a member to all the rows, and to score them."""
    return estimate_fit(spec.trainer(rows_for(spec, rows), seed), spec.search_space(), share)


@dataclass(frozen=True)
class _Cost:
    """A member's seconds: of one fit, of the least that gives scores on all folds, of a search."""

    fit: float = 0.0
    least: float = 0.0
    search: float = 0.0


class Schedule:
    """The order in which members are fitted, and the time that each gets.

    Without a budget, that is their own order and any time. With one, each gets the least that it
    needs, and a part of the spare time for its search. What it leaves goes to the later ones.
    """

    def __init__(
        self, specs: Sequence[MethodSpec], rows: TrainingRows, n_splits: int, seed: int
    ) -> None:
        self._costs = {spec.name: _Cost() for spec in specs}
        self.order = list(specs)
        if not has_deadline():
            return
        fits = estimate_each({s.name: partial(estimate_member, s, rows, seed) for s in specs})
        for spec in specs:
            self._costs[spec.name] = _cost(spec, rows, n_splits, fits[spec.name], seed)

        least = {name: cost.least for name, cost in self._costs.items()}
        chosen = affordable(least, time_left())
        if not chosen:  # the quickest may yet do with one fold
            chosen = [min(fits, key=fits.__getitem__)]
            require_time(fits[chosen[0]] * (1 + DRAFT_SHARE), f"Its quickest member, {chosen[0]},")
        names = [*chosen, *(name for name in least if name not in chosen)]
        self.order.sort(key=lambda spec: names.index(spec.name))

    @contextmanager
    def turn(self, spec: MethodSpec, is_needed: bool) -> Iterator[Pace]:
        """Run a member's fit in its time. Unless it `is_needed`, it may end in OutOfTime."""
        cost, left = self._costs[spec.name], time_left()
        if cost.least > left and not is_needed:
            # An estimate can be twice too high, and a built-in method stops when it is told to.
            if cost.least > 2 * left or cost.fit > left or spec.built_in_name is None:
                raise OutOfTime
            cost = _Cost(cost.fit * left / cost.least, left, cost.search)
        spare, all_searches = left - cost.least, cost.search
        for later in self.order[self.order.index(spec) + 1 :]:
            later_cost = self._costs[later.name]
            if later_cost.least <= spare:
                spare -= later_cost.least
                all_searches += later_cost.search
        share = cost.search / all_searches if cost.search else 1.0
        with abandoned_after(math.inf if is_needed else left), within(cost.least + share * spare):
            yield Pace(cost.fit, needs_all_folds=True, is_optional=not is_needed)


def _cost(spec: MethodSpec, rows: TrainingRows, n_splits: int, fit: float, seed: int) -> _Cost:
    if fit > time_left():  # so not even its ranges are worked out
        return _Cost(fit, fit, fit)
    trainer = spec.trainer(rows_for(spec, rows), seed)
    axes = trainer.axes(spec.search_space())
    n_drafts = 0 if own_scores_kind(trainer, axes) else n_splits
    return _Cost(fit, fit * (MARGIN + n_drafts * DRAFT_SHARE), fit * search_in_fits(axes))

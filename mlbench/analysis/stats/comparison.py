"""Comparing methods on one metric over several datasets."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.analysis.stats.friedman import Outcome, friedman, iman_davenport, rank
from mlbench.analysis.stats.gaps import REMEDIES, one_of_each_family, rankable_part
from mlbench.analysis.stats.pairs import Pair, alike_groups, judge_pairs, objection
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS, critical_difference, datasets_needed


@dataclass(frozen=True, kw_only=True)
class StatsOptions:
    """How methods are tested. `missing` says what a NaN does; `rope` is for the Bayesian test."""

    test: str = "bonferroni-dunn"
    control: str | None = None
    alpha: float = 0.05
    missing: str = "auto"
    rope: float = 0.01

    def __post_init__(self) -> None:
        if self.test not in TESTS:
            raise unknown_name("test", self.test, TESTS)
        if self.missing not in REMEDIES:
            raise unknown_name("remedy for a missing score", self.missing, REMEDIES)
        if not 1e-9 < self.alpha < 1:
            raise InputError(
                f"alpha must lie between 0 and 1, such as 0.05, but is {self.alpha:g}."
            )
        if not 0 <= self.rope < math.inf:
            raise InputError(f"rope must be 0 or more, such as 0.01, but is {self.rope:g}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class MetricComparison:
    """The whole table, the part of it that was ranked, and the tests if there could be any.

    `failed` marks the cells of `scores` where a method was tried and gave no result. `heading`
    names the metric in a table, and `title` in a figure. `unrepeated` has the scores on the test
    rows that repeat no training row, for the datasets where some do. `set_aside` names the methods
    whose runs could not be compared with these at all.
    """

    metric: str
    heading: str
    title: str
    higher_is_better: bool
    test: str
    alpha: float
    rope: float | None
    scores: pd.DataFrame
    failed: pd.DataFrame
    deviations: pd.DataFrame | None
    datasets: list[str]
    ranks: dict[str, float]
    notes: list[str]
    control: str | None = None
    friedman: Outcome | None = None
    iman_davenport: Outcome | None = None
    critical_difference: float | None = None
    pairs: list[Pair] = field(default_factory=list)
    unrepeated: pd.DataFrame | None = None
    set_aside: Sequence[str] = ()

    @property
    def absent(self) -> pd.DataFrame:
        """Mark the cells that have no score, although nothing failed."""
        return self.scores.isna() & ~self.failed

    @property
    def unranked(self) -> list[str]:
        """List the methods that were given, and are missing from the ranks of the others."""
        dropped = [name for name in self.scores.columns if self.ranks and name not in self.ranks]
        return [*dropped, *self.set_aside]

    @property
    def vetoed(self) -> bool:
        """Tell whether no pair may differ, because the omnibus test does not reject.

        The Bayesian test needs no such guard, nor does Wilcoxon's of a single pair.
        """
        if self.test == "bayesian" or (self.test, len(self.ranks)) == ("wilcoxon-holm", 2):
            return False
        return self.iman_davenport is None or self.iman_davenport.p >= self.alpha

    @property
    def datasets_needed(self) -> int:
        return datasets_needed(self.test, max(len(self.ranks), 2), self.alpha)

    @property
    def too_few_datasets(self) -> bool:
        """Tell whether the test would find nothing, whatever the scores."""
        return len(self.datasets) < self.datasets_needed

    @property
    def different_from_control(self) -> list[str]:
        rivals = {
            pair.other if pair.method == self.control else pair.method
            for pair in self.pairs
            if pair.different and self.control in (pair.method, pair.other)
        }
        return [method for method in self.ranks if method in rivals]

    @property
    def groups(self) -> list[list[str]]:
        """List the methods that each of the diagram's bars joins."""
        control = None if self.test in ALL_PAIRS else self.control
        return alike_groups(self.ranks, self.pairs, control) if self.pairs else []


def compare(
    scores: pd.DataFrame,
    metric: str,
    options: StatsOptions | None = None,
    *,
    higher_is_better: bool = True,
    deviations: pd.DataFrame | None = None,
    failed: pd.DataFrame | None = None,
    families: Mapping[str, str] | None = None,
    default_control: Callable[[Sequence[str]], str | None] = lambda methods: None,
) -> MetricComparison:
    """Rank the columns of `scores` (datasets × methods), and test their differences.

    `failed` marks the missing scores that are failures. Without it, they all are under `rank-last`,
    and otherwise none is. Of the datasets that `families` maps to one name, only one is ranked. If
    no control is asked for, `default_control` may pick one of the ranked methods; otherwise it is
    the first.
    """
    options = options or StatsOptions()
    if options.control is not None and options.control not in scores.columns:
        raise unknown_name("control method", options.control, scores.columns)
    if failed is None:
        failed = scores.isna() & (options.missing == "rank-last")
    independent, repeats = one_of_each_family(scores, failed, families or {})
    tested, notes = rankable_part(scores.loc[independent], failed.loc[independent], options.missing)
    notes = [*repeats, *notes]
    result = MetricComparison(
        metric=metric,
        heading=metric,
        title=metric,
        higher_is_better=higher_is_better,
        test=options.test,
        alpha=options.alpha,
        rope=options.rope if options.test == "bayesian" else None,
        scores=scores,
        failed=failed,
        deviations=deviations,
        datasets=[] if tested.empty else list(tested.index),
        ranks={},
        notes=notes,
    )
    if tested.empty:
        return result
    ranks = rank(tested.to_numpy(), higher_is_better)
    average = dict(zip(tested.columns, ranks.mean(axis=0).tolist(), strict=True))
    result = replace(result, ranks=average)
    if min(tested.shape) < 2:
        return result

    all_pairs = options.test in ALL_PAIRS
    methods = list(average)
    usual = default_control(methods)
    control = _choose_control(options.control, usual, methods, notes, needed=not all_pairs)
    result = replace(
        result,
        control=control,
        friedman=friedman(ranks),
        iman_davenport=iman_davenport(ranks),
        critical_difference=critical_difference(
            options.test, len(average), len(tested), options.alpha
        ),
    )
    pairs = judge_pairs(
        tested,
        average,
        higher_is_better=higher_is_better,
        test=options.test,
        control=None if all_pairs else control,
        alpha=options.alpha,
        rope=options.rope,
    )
    if (
        options.test == "bayesian"
        and tested.abs().max(axis=None) > 1
        and options.rope <= StatsOptions.rope
    ):
        notes.append(
            f"The scores pass 1, yet the rope is only {options.rope:g}. "
            f"Choose it with {option('rope')}."
        )
    if result.vetoed:
        pairs = [replace(pair, verdict="undecided") for pair in pairs]
    for at, pair in enumerate(pairs):
        if cause := objection(pair, average, options.test, options.alpha):
            pairs[at] = replace(pair, verdict="undecided")
            notes.append(f"{pair.method} and {pair.other} are not declared different: {cause}.")
    return replace(result, pairs=pairs)


def _choose_control(
    asked: str | None, usual: str | None, methods: Sequence[str], notes: list[str], needed: bool
) -> str | None:
    """Never default to the best-ranked: a control picked by its results inflates the error rate."""
    if asked in methods:
        return asked
    if asked is not None:
        notes.append(f"{asked} is not in the test, so it cannot be the control.")
    if not needed:
        return None
    if usual is not None:
        return usual
    notes.append(
        f"The control is the first method, {methods[0]}; {option('control')} names another."
    )
    return methods[0]

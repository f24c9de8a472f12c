"""Comparing methods on one metric over several datasets."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mlbench.analysis.stats.friedman import Outcome, friedman, iman_davenport, rank
from mlbench.analysis.stats.pairs import Pair, alike_groups, judge_pairs
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS, critical_difference, datasets_needed
from mlbench.errors import InputError, unknown_name
from mlbench.grouping import group_by
from mlbench.wording import option

REMEDIES = {
    "drop-method": "it is left out of the ranks and the test (see {option})",
    "drop-dataset": "no method is ranked there",
    "rank-last": "it is ranked last there",
}


@dataclass(frozen=True, kw_only=True)
class StatsOptions:
    """How methods are tested. `missing` says what a NaN does; `rope` is for the Bayesian test."""

    test: str = "bonferroni-dunn"
    control: str | None = None
    alpha: float = 0.05
    missing: str = "drop-method"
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
    """The whole table, the part of it that was ranked, and the tests if there could be any."""

    metric: str
    title: str
    higher_is_better: bool
    test: str
    alpha: float
    rope: float | None
    scores: pd.DataFrame
    deviations: pd.DataFrame | None
    datasets: list[str]
    ranks: dict[str, float]
    notes: list[str]
    control: str | None = None
    friedman: Outcome | None = None
    iman_davenport: Outcome | None = None
    critical_difference: float | None = None
    pairs: list[Pair] = field(default_factory=list)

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
    families: Mapping[str, str] | None = None,
    default_control: Callable[[Sequence[str]], str | None] = lambda methods: None,
) -> MetricComparison:
    """Rank the columns of `scores` (datasets × methods), and test their differences.

    Of the datasets that `families` maps to one name, only one is ranked. If no control is asked
    for, `default_control` may pick one of the ranked methods; otherwise it is the first.
    """
    options = options or StatsOptions()
    if options.control is not None and options.control not in scores.columns:
        raise unknown_name("control method", options.control, scores.columns)
    independent, repeats = _one_of_each_family(scores, families or {})
    tested, notes = _complete_part(independent, options.missing)
    notes = [*repeats, *notes]
    result = MetricComparison(
        metric=metric,
        title=metric,
        higher_is_better=higher_is_better,
        test=options.test,
        alpha=options.alpha,
        rope=options.rope if options.test == "bayesian" else None,
        scores=scores,
        deviations=deviations,
        datasets=list(tested.index),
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
    return replace(result, pairs=pairs)


def _one_of_each_family(
    scores: pd.DataFrame, families: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Keep each family's fullest dataset, since other features of its examples add no evidence."""
    members = group_by(scores.index, lambda name: families.get(name, name))
    notes = []
    for names in (names for names in members.values() if len(names) > 1):
        kept = max(names, key=scores.count(axis=1).get)
        scores = scores.drop(index=[name for name in names if name != kept])
        notes.append(f"{', '.join(names)} have the same examples, so only {kept} is ranked.")
    return scores, notes


def _complete_part(scores: pd.DataFrame, missing: str) -> tuple[pd.DataFrame, list[str]]:
    notes: list[str] = []
    if not np.isnan(scores.to_numpy()).any():
        return scores, notes
    tested = scores.dropna(how="all")
    if empty := scores.index.difference(tested.index).tolist():
        notes.append(f"No method has a score on {', '.join(empty)}: left out of the ranks.")
    for method in tested.columns:
        if lacking := tested.index[tested[method].isna()].tolist():
            remedy = REMEDIES[missing].format(option=option("missing"))
            notes.append(f"{method} has no score on {', '.join(lacking)}, so {remedy}.")
    if missing != "rank-last":
        tested = tested.dropna(axis="columns" if missing == "drop-method" else "index")
    return tested, notes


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

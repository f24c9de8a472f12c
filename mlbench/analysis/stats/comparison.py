"""Comparing methods on one metric over several datasets."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mlbench.analysis.stats.friedman import Outcome, friedman, iman_davenport, rank
from mlbench.analysis.stats.pairs import Pair, alike_groups, judge_pairs
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS, critical_difference, datasets_needed
from mlbench.errors import InputError, unknown_name

DEFAULT_CONTROL = "lrml"
_IMAGE_DATASETS = ("corel5k", "espgame", "iaprtc12")
_SAME_EXAMPLES = {"corel5k-mulan": "corel5k", "corel5k-subset": "corel5k"}
_REMEDIES = {
    "drop-method": "it is left out of the ranks and the test (see --missing)",
    "drop-dataset": "no method is ranked there",
    "rank-last": "it is ranked last there",
}


@dataclass(frozen=True, kw_only=True)
class Testing:
    """How methods are tested. `missing` says what a NaN does; `rope` is for the Bayesian test."""

    test: str = "bonferroni-dunn"
    control: str | None = None
    alpha: float = 0.05
    missing: str = "drop-method"
    rope: float = 0.01

    def __post_init__(self) -> None:
        if self.test not in TESTS:
            raise unknown_name("test", self.test, TESTS)
        if self.missing not in _REMEDIES:
            raise unknown_name("remedy for a missing score", self.missing, _REMEDIES)
        if not 1e-9 < self.alpha < 1:
            raise InputError(
                f"alpha must lie between 0 and 1, such as 0.05, but is {self.alpha:g}."
            )
        if not 0 <= self.rope < math.inf:
            raise InputError(f"rope must be 0 or more, such as 0.01, but is {self.rope:g}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """The whole table, the part of it that was ranked, and the tests if there could be any."""

    metric: str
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
        """Whether no pair may differ, because the omnibus test does not reject.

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
        """Whether the test would find nothing, whatever the scores."""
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
        """What the diagram's bars join."""
        control = None if self.test in ALL_PAIRS else self.control
        return alike_groups(self.ranks, self.pairs, control) if self.pairs else []


def compare(
    scores: pd.DataFrame,
    metric: str,
    testing: Testing | None = None,
    *,
    higher_is_better: bool = True,
    deviations: pd.DataFrame | None = None,
    our_datasets: Collection[str] = (),
) -> Comparison:
    """Rank the columns of `scores` (datasets × methods), and test their differences.

    In the names of `our_datasets`, a colon stands before the name of the features.
    """
    testing = testing or Testing()
    if testing.control is not None and testing.control not in scores.columns:
        raise unknown_name("control method", testing.control, scores.columns)
    independent, repeats = _one_of_each_source(scores, our_datasets)
    tested, notes = _complete_part(independent, testing.missing)
    notes = [*repeats, *notes]
    result = Comparison(
        metric=metric,
        higher_is_better=higher_is_better,
        test=testing.test,
        alpha=testing.alpha,
        rope=testing.rope if testing.test == "bayesian" else None,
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

    all_pairs = testing.test in ALL_PAIRS
    control = _choose_control(testing.control, average, notes, needed=not all_pairs)
    result = replace(
        result,
        control=control,
        friedman=friedman(ranks),
        iman_davenport=iman_davenport(ranks),
        critical_difference=critical_difference(
            testing.test, len(average), len(tested), testing.alpha
        ),
    )
    pairs = judge_pairs(
        tested,
        average,
        higher_is_better=higher_is_better,
        test=testing.test,
        control=None if all_pairs else control,
        alpha=testing.alpha,
        rope=testing.rope,
    )
    if (
        testing.test == "bayesian"
        and tested.abs().max(axis=None) > 1
        and testing.rope <= Testing.rope
    ):
        notes.append(
            f"The scores pass 1, yet the rope is only {testing.rope:g}. Choose it with --rope."
        )
    if result.vetoed:
        pairs = [replace(pair, verdict="undecided") for pair in pairs]
    return replace(result, pairs=pairs)


def _one_of_each_source(
    scores: pd.DataFrame, ours: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Other features of the same examples are no new evidence. Keep the fullest, then the first."""
    sources: dict[str, list[str]] = {}
    for name in scores.index:
        before = name.partition(":")[0].casefold()
        source = before if name in ours or before in _IMAGE_DATASETS else name.casefold()
        sources.setdefault(_SAME_EXAMPLES.get(source, source), []).append(name)
    notes = []
    for names in (names for names in sources.values() if len(names) > 1):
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
            notes.append(f"{method} has no score on {', '.join(lacking)}, so {_REMEDIES[missing]}.")
    if missing != "rank-last":
        tested = tested.dropna(axis="columns" if missing == "drop-method" else "index")
    return tested, notes


def _choose_control(
    asked: str | None, ranks: dict[str, float], notes: list[str], needed: bool
) -> str | None:
    if asked in ranks:
        return str(asked)
    if asked is not None:
        notes.append(f"{asked} is not in the test, so it cannot be the control.")
    if not needed:
        return None
    control = default_control(list(ranks))
    if not _is_lrml(control):
        notes.append(f"The control is the first method, {control}; --control names another.")
    return control


def default_control(methods: Sequence[str]) -> str:
    """Not the best-ranked method: a control picked by its results inflates the error rate."""
    if DEFAULT_CONTROL in methods:
        return DEFAULT_CONTROL
    variants = list(filter(_is_lrml, methods))
    return variants[0] if len(variants) == 1 else methods[0]


def _is_lrml(method: str) -> bool:
    return method.partition(":")[0].lower() == DEFAULT_CONTROL

"""Comparing methods on one metric over several datasets.

A cell without a score is *failed* if the method was tried and gave no result, and *absent* if
nobody knows what it would score. A failure is a loss. An absence must not move any rank.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from mlbench._utils.errors import unknown_name
from mlbench._utils.grouping import group_by
from mlbench.analysis.options import DEFAULT_ROPE, TESTS_OF_ALL_PAIRS, ComparisonOptions
from mlbench.analysis.stats.pairs import TURNED, Pair, alike_groups, judge_pairs, objection
from mlbench.analysis.stats.significance import (
    Outcome,
    critical_difference,
    datasets_needed,
    friedman,
    iman_davenport,
    rank,
)
from mlbench.analysis.stats.standings import PairedDifference, Standing
from mlbench.notes import reports as said
from mlbench.notes.note import MOST_OF_A_KIND, Note

DEFAULT_CONTROL = "lrml"


@dataclass(frozen=True, kw_only=True, eq=False)
class MetricComparison:
    """The whole table, the part of it that was ranked, and the tests if there could be any.

    Attributes
    ----------
    heading, title
        What a table calls the metric, and what a figure does.
    scores, failed, deviations
        Datasets × methods. `failed` marks where a method was tried and gave no result.
    datasets, ranks
        The datasets that were ranked, and each ranked method's average rank.
    unrepeated
        The scores on the test rows that repeat no training row, for the datasets where some do.
    set_aside
        The methods whose runs could not be compared with these at all.
    paired
        The control's difference from each other method on each dataset, if stored predictions were
        compared.
    standings
        Each method's intervals, if there are runs on just one dataset.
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
    notes: list[Note]
    control: str | None = None
    friedman: Outcome | None = None
    iman_davenport: Outcome | None = None
    critical_difference: float | None = None
    pairs: list[Pair] = field(default_factory=list)
    unrepeated: pd.DataFrame | None = None
    set_aside: Sequence[str] = ()
    paired: Sequence[PairedDifference] = ()
    standings: Sequence[Standing] = ()

    @property
    def absent(self) -> pd.DataFrame:
        """Mark the cells that have no score, although nothing failed."""
        return self.scores.isna() & ~self.failed

    @property
    def unranked(self) -> list[str]:
        """List the methods that were given, but have no rank although others do."""
        dropped = [name for name in self.scores.columns if self.ranks and name not in self.ranks]
        return [*dropped, *self.set_aside]

    @property
    def incomplete_datasets(self) -> list[str]:
        """List the datasets that are not ranked, and on which some method has no score."""
        has_a_gap = self.scores.isna().any(axis=1)
        return [name for name in has_a_gap.index[has_a_gap] if name not in self.datasets]

    @property
    def vetoed(self) -> bool:
        """Tell whether no pair may differ, because the omnibus test does not reject.

        The Bayesian test needs no such guard, nor does Wilcoxon's of a single pair.
        """
        if self.test == "bayesian" or (self.test == "wilcoxon-holm" and len(self.ranks) == 2):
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
        verdicts = self.verdicts_of(self.control)
        return [method for method in self.ranks if verdicts.get(method) in ("better", "worse")]

    def verdicts_of(self, method: str | None) -> dict[str, str]:
        """Map each method that this one was tested against to this one's verdict."""
        verdicts = {}
        for pair in self.pairs:
            if pair.method == method:
                verdicts[pair.other] = pair.verdict
            elif pair.other == method:
                verdicts[pair.method] = TURNED.get(pair.verdict, pair.verdict)
        return verdicts

    @property
    def groups(self) -> list[list[str]]:
        """List the methods that each of the diagram's bars joins."""
        control = None if self.test in TESTS_OF_ALL_PAIRS else self.control
        return alike_groups(self.ranks, self.pairs, control) if self.pairs else []


def compare(
    scores: pd.DataFrame,
    metric: str,
    options: ComparisonOptions,
    *,
    higher_is_better: bool = True,
    deviations: pd.DataFrame | None = None,
    failed: pd.DataFrame | None = None,
    families: Mapping[str, str] | None = None,
) -> MetricComparison:
    """Rank the columns of `scores` (datasets × methods), and test their differences.

    `failed` marks the missing scores that are failures. Without it, they all are under `rank-last`,
    and otherwise none is. Of the datasets that `families` maps to one name, only one is ranked.
    """
    if options.control is not None and options.control not in scores.columns:
        raise unknown_name("control method", options.control, scores.columns)
    if failed is None:
        failed = scores.isna() & (options.missing == "rank-last")
    independent, on_families = _one_of_each_family(scores, failed, families or {})
    ranked, on_gaps = _rankable(scores.loc[independent], failed.loc[independent], options.missing)
    result = MetricComparison(
        metric=metric,
        heading=metric,
        title=metric,
        higher_is_better=higher_is_better,
        test=options.rank_test,
        alpha=options.alpha,
        rope=options.rope if options.rank_test == "bayesian" else None,
        scores=scores,
        failed=failed,
        deviations=deviations,
        datasets=[] if ranked.empty else list(ranked.index),
        ranks={},
        notes=[*on_families, *on_gaps],
    )
    if ranked.empty:
        return result

    ranks = rank(ranked.to_numpy(), higher_is_better)
    n_datasets, n_methods = ranks.shape
    average_ranks = dict(zip(ranked.columns, ranks.mean(axis=0).tolist(), strict=True))
    if n_datasets < 2 or n_methods < 2:
        return replace(result, ranks=average_ranks)

    methods = list(average_ranks)
    control, on_control = _choose_control(options, methods)
    result = replace(
        result,
        ranks=average_ranks,
        control=control,
        friedman=friedman(ranks),
        iman_davenport=iman_davenport(ranks),
        critical_difference=critical_difference(
            options.rank_test, n_methods, n_datasets, options.alpha
        ),
        notes=[*result.notes, *on_control],
    )
    return _with_pairs(result, ranked, options)


def _one_of_each_family(
    scores: pd.DataFrame, failed: pd.DataFrame, families: Mapping[str, str]
) -> tuple[list[str], list[Note]]:
    """Keep each family's fullest dataset, since other features of its examples add no evidence."""
    known_cells = (scores.notna() | failed).sum(axis=1)
    dropped: set[str] = set()
    notes = []
    for relatives in group_by(scores.index, lambda name: families.get(name, name)).values():
        if len(relatives) > 1:
            kept = max(relatives, key=known_cells.get)
            dropped.update(name for name in relatives if name != kept)
            notes.append(said.same_examples(relatives, kept))
    return [name for name in scores.index if name not in dropped], notes


def _rankable(
    scores: pd.DataFrame, failed: pd.DataFrame, missing: str
) -> tuple[pd.DataFrame, list[Note]]:
    """Return the datasets × methods to rank, in which NaN counts as last, and notes on the rest."""
    notes = []
    has_a_score = scores.notna().any(axis=1)
    if not has_a_score.all():
        notes.append(said.dataset_without_scores(list(scores.index[~has_a_score])))
    scores, failed = scores[has_a_score], failed[has_a_score]

    if missing == "drop-method":
        notes += [said.method_not_ranked(*gap) for gap in gaps_in(scores.isna())]
        return scores.dropna(axis="columns"), notes

    absent = scores.isna() if missing == "drop-dataset" else scores.isna() & ~failed
    complete = scores[~absent.any(axis=1)]
    notes += [said.dataset_not_ranked(*gap) for gap in gaps_in(absent)]
    failures = gaps_in(complete.isna())
    if len(failures) <= MOST_OF_A_KIND:
        notes += [said.ranked_last(*gap) for gap in failures]
    else:
        by_method = {}
        for methods, datasets in failures:
            by_method.update(dict.fromkeys(methods, datasets))
        notes.append(said.many_ranked_last(by_method))
    return complete, notes


def gaps_in(is_missing: pd.DataFrame) -> list[tuple[list[str], list[str]]]:
    """List each group of methods that miss the same datasets, with those datasets."""
    by_datasets = group_by(
        is_missing.columns, lambda method: tuple(is_missing.index[is_missing[method]])
    )
    return [(methods, list(datasets)) for datasets, methods in by_datasets.items() if datasets]


def usual_control(methods: Sequence[str]) -> str | None:
    """Return the default control, or else its only variant, if it is among the methods."""
    if DEFAULT_CONTROL in methods:
        return DEFAULT_CONTROL
    variants = [name for name in methods if name.partition(":")[0].lower() == DEFAULT_CONTROL]
    return variants[0] if len(variants) == 1 else None


def _choose_control(
    options: ComparisonOptions, methods: Sequence[str]
) -> tuple[str | None, list[Note]]:
    """Never default to the best-ranked: a control picked by its results inflates the error rate."""
    if options.control in methods:
        return options.control, []
    notes = [] if options.control is None else [said.control_not_ranked(options.control)]
    if options.rank_test in TESTS_OF_ALL_PAIRS:
        return None, notes
    if usual := usual_control(methods):
        return usual, notes
    return methods[0], [*notes, said.control_is_first_method(methods[0])]


def _with_pairs(
    result: MetricComparison, ranked: pd.DataFrame, options: ComparisonOptions
) -> MetricComparison:
    """Test the pairs, and withdraw any verdict that the rest of the evidence contradicts."""
    tested = judge_pairs(
        ranked,
        result.ranks,
        higher_is_better=result.higher_is_better,
        test=options.rank_test,
        control=None if options.rank_test in TESTS_OF_ALL_PAIRS else result.control,
        alpha=options.alpha,
        rope=options.rope,
    )
    if result.vetoed:
        return replace(result, pairs=[replace(pair, verdict="undecided") for pair in tested])

    notes = list(result.notes)
    # The default rope is meant for scores from 0 to 1.
    has_narrow_rope = options.rank_test == "bayesian" and options.rope <= DEFAULT_ROPE
    if has_narrow_rope and ranked.abs().max(axis=None) > 1:
        notes.append(said.rope_too_narrow(options.rope))
    pairs = []
    for pair in tested:
        cause = objection(pair, result.ranks, options.rank_test, options.alpha)
        if cause is None:
            pairs.append(pair)
        else:
            pairs.append(replace(pair, verdict="undecided"))
            notes.append(cause)
    return replace(result, pairs=pairs, notes=notes)

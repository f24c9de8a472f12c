"""What the report's script draws: an overview for each metric, domain and size."""

from functools import cache
from itertools import product
from typing import Any

import pandas as pd

from mlbench.analysis.scores import cells, why_incomplete
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.verdicts.comparisons import ComparisonSet
from mlbench.analysis.verdicts.kinds import (
    OTHER,
    SIZES,
    domain_of,
    family_of,
    size_of,
    training_rows,
)
from mlbench.analysis.verdicts.overview import Overview
from mlbench.methods.registry import FAMILIES
from mlbench.reports.sentences import conclusion, evidence, left_out, recommendation
from mlbench.reports.tables.scores import decimals_for
from mlbench.reports.text import printable
from mlbench.runs.records.record import finite_or_null


def explorer(comparisons: ComparisonSet) -> dict[str, Any]:
    """Work out every view beforehand, so that the page and the commands share their statistics.

    Methods and datasets are referred to by their positions, and a matrix is datasets × methods.
    """
    score_set = comparisons.score_set
    rows, generated = training_rows(score_set.records), score_set.generated
    specifications = {run.method: run.specification for run in score_set.records}
    runs = cells(score_set.records)
    datasets = [
        {
            "name": printable(name),
            "domain": printable(domain_of(name, generated)),
            "size": size_of(rows.get(name)),
            "rows": rows.get(name),
        }
        for name in score_set.datasets
    ]
    methods = [
        {"name": printable(name), "family": family_of(specifications.get(name, name))}
        for name in score_set.methods
    ]
    kinds = pd.DataFrame(datasets, index=score_set.datasets)
    families = {method["family"] for method in methods}
    found = {
        "datasets": datasets,
        "methods": methods,
        "filters": {
            "domain": sorted(set(kinds["domain"])),
            "size": [size for size in (*SIZES, OTHER) if size in set(kinds["size"])],
            "family": [family for family in (*FAMILIES, OTHER) if family in families],
        },
        "seconds": score_set.seconds.round(3).to_numpy().tolist(),
        "causes": [
            [why_incomplete(runs.get((dataset, method), ())) for method in score_set.methods]
            for dataset in score_set.datasets
        ],
        "metrics": [_of_metric(result, score_set.seconds, kinds) for result in comparisons.results],
    }
    return finite_or_null(found)


def _of_metric(
    result: MetricComparison, seconds: pd.DataFrame, kinds: pd.DataFrame
) -> dict[str, Any]:
    """Gather a metric's matrices, and a view for each choice of domain and size in `kinds`."""
    about = {"name": result.metric, "unranked": _unranked(result)}
    if not result.ranks:
        return about | {"views": {}}
    whole, digits = Overview.of(result, seconds), decimals_for(result)

    def matrix(values: pd.DataFrame) -> list[list[float]]:
        return values.reindex_like(result.scores).round(digits + 2).to_numpy().tolist()

    @cache  # several choices often leave the same datasets
    def view(names: tuple[str, ...]) -> dict[str, Any]:
        overview = Overview.of(result, seconds, names)
        table = overview.methods.round(digits + 2)
        table["at"] = result.scores.columns.get_indexer(table.index)
        table["outranked"] = table.index.isin(overview.outranked)
        return {
            "datasets": result.scores.index.get_indexer(list(names)).tolist(),
            "advice": printable(recommendation(overview)),
            "evidence": printable(evidence(overview)),
            "margin": round(overview.margin, 4),
            "methods": table.to_dict("list"),
        }

    # A view's key is `DOMAIN|SIZE`, where an empty choice stands for any.
    views: dict[str, list[str]] = {}
    for name in result.datasets:
        for key in product(("", kinds["domain"][name]), ("", kinds["size"][name])):
            views.setdefault("|".join(key), []).append(name)
    return about | {
        "digits": digits,
        "scores": matrix(result.scores),
        "ranks": matrix(whole.ranks),
        "gaps": matrix(whole.gaps),
        "views": {key: view(tuple(names)) for key, names in views.items()},
    }


def _unranked(result: MetricComparison) -> str:
    """Say what the ranks leave out, or why there are none."""
    return printable(" ".join(left_out(result)) if result.ranks else conclusion(result))

"""python -m benchmarks.advice: do similar datasets name better methods than the leaderboard does?

Each dataset is left out in turn, and no two of the leaderboard's are of one family. The others name
the methods with the best average rank among those within a time: by all of them, or by the five
that are nearest in their standardised statistics. The regret is how far the best of the named
methods falls short of the best of all, on the dataset that was left out.
"""

import warnings
from itertools import product

import click
import numpy as np
import pandas as pd
from scipy import sparse

from mlbench import load_dataset
from mlbench.analysis.stats.overview import Overview, typical_seconds
from mlbench.data.dataset import describe
from mlbench.paper.leaderboard import TESTING, published_scores
from mlbench.paper.study import holm_verdicts
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.formats import to_markdown

NEIGHBOURS = 5
METRICS = ("micro-f1", "top-3")
# The time allowed, as a multiple of ML-Fro's.
BUDGETS = {"any": np.inf, "10 × ml-fro's": 10, "3 × ml-fro's": 3}
NAMED = (1, 3)


def statistics(name: str) -> list[float]:
    with warnings.catch_warnings(action="ignore"):  # of reduced versions and our own splits
        data = load_dataset(name)
    found, X = describe(data), sparse.csr_matrix(data.tables[0].matrix)
    # Raw text becomes tens of thousands of features, which are nearly all zero.
    features, filled = (X.shape[1], X.nnz / np.prod(X.shape)) if X.shape[1] else (60_000, 0)
    return [*np.log([X.shape[0], features, found["labels"], found["cardinality"]]), filled]


def regret(
    overview: Overview, left_out: str, advisers: pd.Index, budget: float, count: int
) -> float:
    seconds = typical_seconds(overview.seconds.loc[advisers])
    allowed = seconds.index[seconds <= budget * seconds["ml-fro"]]
    named = overview.ranks.loc[advisers, allowed].mean().nsmallest(count).index
    gaps = overview.gaps.loc[left_out]
    return gaps.fillna(gaps.max())[named].min()


@click.command(help=__doc__)
def main() -> None:
    published = published_scores(METRICS)
    described = pd.DataFrame({name: statistics(name) for name in published.datasets}).T
    rows: list[list[Cell]] = []
    gains = []
    for metric, (time, budget), count in product(METRICS, BUDGETS.items(), NAMED):
        overview = Overview.of(published.comparison(metric, TESTING), published.seconds)
        regrets = []
        for name in described.index:
            others = described.drop(name)
            distances = (((others - described.loc[name]) / others.std()) ** 2).sum(axis=1)
            groups = others.index, distances.nsmallest(NEIGHBOURS).index
            regrets.append([regret(overview, name, group, budget, count) for group in groups])
        overall, similar = np.transpose(regrets)
        gains.append(pd.Series(overall - similar))
        rows.append(
            [metric, time, Number(count), Number(overall.mean(), 4), Number(similar.mean(), 4)]
        )
    for row, (_, verdict) in zip(rows, holm_verdicts(gains), strict=True):
        row.append(verdict)
    header = ["metric", "time", "methods named", "regret, by all", "by the similar", "verdict"]
    click.echo(to_markdown(Table(header, rows)), nl=False)


if __name__ == "__main__":
    main()

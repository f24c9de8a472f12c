"""python -m benchmarks.efforts FOLDER...: each method's `effort`, for `methods/registry.py`.

It is the median, over the datasets of these runs, of its processor time over ML-Fro's. The least
and the most show how little one number says of any one dataset.
"""

from pathlib import Path

import click

from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.options import ScoreOptions
from mlbench.methods.registry import METHODS
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.formats import to_markdown


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True)
def main(folders: tuple[str, ...]) -> None:
    seconds = load_scores(list(map(Path, folders)), ScoreOptions()).seconds
    ratios = seconds.div(seconds["ml-fro"], axis=0)
    rows: list[list[Cell]] = []
    for name, method in METHODS.items():
        if name in ratios:
            measured = ratios[name].median(), ratios[name].min(), ratios[name].max()
            rows.append([name, *(Number(value, 1) for value in (method.effort, *measured))])
    click.echo(to_markdown(Table(["method", "effort", "median", "least", "most"], rows)), nl=False)


if __name__ == "__main__":
    main()

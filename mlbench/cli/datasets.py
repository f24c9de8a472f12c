"""mlbench datasets"""

from pathlib import Path
from typing import Any

import click

from mlbench.cli.options import format_option, mirror_option, reading_flags


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME|PATH]...")
@click.option(
    "--plot",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Draw one dataset's labels, in an SVG, PDF or PNG file.",
)
@reading_flags
@mirror_option
@format_option
def datasets(
    names: tuple[str, ...],
    plot: Path | None,
    test: str | None,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """List datasets, or give the statistics of those named.

    A named dataset that is missing is fetched. The list downloads nothing, and so has no label
    statistics for a dataset that is not here yet. For a file of your own, it ends with the methods
    to try.
    """
    from mlbench.api.datasets import describe_datasets, require_no_failed_fetch
    from mlbench.cli.output import show
    from mlbench.data.readers.options import Reading
    from mlbench.reports.tables.datasets import datasets_table

    summaries, failed = describe_datasets(names, Reading.from_flags(flags), test, mirror, plot)
    table = datasets_table(summaries, is_catalogue=not names, output_format=output_format)
    show([table], summaries, output_format)
    require_no_failed_fetch(failed)
    if plot:
        click.echo(f"Wrote {plot}", err=output_format != "table")

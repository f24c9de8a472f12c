"""mlbench datasets"""

from functools import partial
from pathlib import Path

import click

from mlbench._utils.errors import InputError
from mlbench.cli.loading import entry_arguments
from mlbench.cli.options import Files, format_option, mirror_option, reading_options


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME|PATH]...")
@click.option(
    "--plot",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Draw one dataset's labels, in an SVG, PDF or PNG file.",
)
@reading_options
@mirror_option
@format_option
def datasets(
    names: tuple[str, ...],
    plot: Path | None,
    files: Files,
    mirror: str | None,
    output_format: str,
) -> None:
    """List datasets, or give the statistics of those named.

    A named dataset that is missing is fetched. The list downloads nothing, and so has no label
    statistics for a dataset that is not here yet. For a file of your own, it ends with the methods
    to try.
    """
    from rich.progress import MofNCompleteColumn

    from mlbench.api.datasets import fetch_missing, load_telling
    from mlbench.api.progress import progress_bar, tell
    from mlbench.cli.output import show
    from mlbench.data.loading import expand_names
    from mlbench.reports.tables.datasets import advice, catalogue, datasets_table, summarise, unread
    from mlbench.reports.tables.table import Table
    from mlbench.runs.options.entry import DatasetEntry

    wanted = expand_names(names)
    if plot and len(wanted) != 1:
        raise InputError("--plot draws one dataset. Name exactly one.")
    if plot and plot.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise InputError(f"{plot}: the name of a plot must end in .svg, .pdf or .png.")
    entries = [DatasetEntry(**each) for each in entry_arguments(wanted, files)]
    failed = fetch_missing(wanted, mirror)
    with progress_bar(MofNCompleteColumn()) as bar:
        summaries = [] if names else catalogue(partial(bar.track, description="Reading"))
    for name, entry in zip(wanted, entries, strict=True):
        if name not in failed:
            data = load_telling(entry)
            summaries.append(summarise(name, data))
    summaries += [unread(name, "not fetched", []) for name in failed]
    # A program reads the names in a CSV file.
    table = datasets_table(summaries, cite=bool(names), mark=output_format != "csv")
    show([table], summaries, output_format)
    for summary in summaries:
        for warning in summary["warnings"] if names or summary["status"] == "unreadable" else ():
            tell(f"Warning: {summary['name']}: {warning}")
    if failed:
        raise click.ClickException(f"Could not fetch {', '.join(failed)}.")
    if plot:
        from mlbench.reports.figures.label_plot import draw_labels
        from mlbench.reports.figures.style import save_figure

        if warning := save_figure(draw_labels(data), plot):
            tell(f"Warning: {warning}")
        click.echo(f"Wrote {plot}", err=output_format != "table")
    is_own = names and any(summary["status"] == "file" for summary in summaries)
    if is_own and output_format == "table":
        show([Table([], [], notes=[advice()])], None, output_format)

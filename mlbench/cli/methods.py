"""mlbench methods"""

import click

from mlbench.cli.options import format_option


@click.command()
@click.argument("texts", nargs=-1, metavar="[METHOD]...")
@format_option
def methods(texts: tuple[str, ...], output_format: str) -> None:
    """List the methods, or the settings and search spaces of those named."""
    from mlbench.cli.output import show
    from mlbench.reports.tables.methods import describe_methods, methods_table, settings_table

    described = describe_methods(texts)
    tables = list(map(settings_table, described)) if texts else [methods_table(described)]
    show(tables, described, output_format)

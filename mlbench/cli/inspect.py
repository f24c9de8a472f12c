"""mlbench inspect"""

from pathlib import Path
from typing import Any

import click

from mlbench.cli.compare import show_printout
from mlbench.cli.options import (
    PATH,
    choosing_options,
    condition_option,
    figure_flags,
    format_option,
    protocol_option,
    trust_option,
)


@click.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="[DIR|MODEL]...")
@choosing_options
@condition_option
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Only these. Repeats.")
@click.option(
    "--table",
    "tables",
    metavar="[scores|depths|frequencies|labels|rows|confusions|features]",
    multiple=True,
    help="Which tables to print in full. Repeats.  [default: all, in brief; in JSON and CSV, "
    "labels]",
)
@click.option(
    "--top",
    metavar="N",
    help="How long each list is.  [default: 10 rows and confusions, 5 features, and every label; "
    "in brief, 20 labels; of over 5,000 labels, 200 except in JSON and CSV]",
)
@protocol_option
@click.option(
    "--pool",
    metavar="[protocols|content]",
    multiple=True,
    help="Mix several protocols and their options, or versions of a dataset. Repeats.",
)
@trust_option
@click.option("--f1-plot", is_flag=True, help="Draw each label's F1 against its support.")
@click.option(
    "--reliability-diagram", is_flag=True, help="Draw how often each probability comes true."
)
@figure_flags("[default: 5]")
@format_option
def inspect(
    paths: tuple[Path, ...], trusted: tuple[str, ...], output_format: str, **flags: Any
) -> None:
    """Show where methods fail: each label's scores, worst first.

    A hierarchy's labels are also scored by depth, and many labels by how often they occur. A model
    from `train`, or stored predictions, give the worst rows and the labels most often confused, and
    a saved linear model each label's strongest features. The default DIR is results/runs.
    """
    from mlbench.api.inspect import InspectPrintoutOptions, inspection_printout

    options = InspectPrintoutOptions.from_flags(flags | {"format": output_format})
    show_printout(inspection_printout(paths, options, trusted), output_format)

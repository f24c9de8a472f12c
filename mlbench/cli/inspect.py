"""mlbench inspect"""

from pathlib import Path

import click

from mlbench._utils.errors import InputError
from mlbench.cli.drawing import Figures, figure_options
from mlbench.cli.options import (
    DEFAULT_RUNS,
    Choice,
    choosing_options,
    condition_option,
    format_option,
    protocol_option,
    trust_option,
)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[DIR|MODEL]...")
@choosing_options
@condition_option
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Only these. Repeats.")
@click.option(
    "--table",
    "kinds",
    type=Choice(["scores", "labels", "rows", "confusions", "features"]),
    multiple=True,
    help="Which tables to print. Repeats.  [default: all; in JSON and CSV, labels]",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="How long each list is.  [default: every label, 10 rows and confusions, 5 features]",
)
@protocol_option
@click.option(
    "--pool",
    type=Choice(["protocols", "content"]),
    multiple=True,
    help="Mix several protocols and their options, or versions of a dataset. Repeats.",
)
@trust_option
@click.option("--f1-plot", is_flag=True, help="Draw each label's F1 against its support.")
@click.option(
    "--reliability-diagram", is_flag=True, help="Draw how often each probability comes true."
)
@figure_options("[default: 5]")
@format_option
def inspect(
    paths: tuple[Path, ...],
    methods: tuple[str, ...],
    datasets: tuple[str, ...],
    condition: str | None,
    labels: tuple[str, ...],
    kinds: tuple[str, ...],
    top: int | None,
    protocol: str | None,
    pool: tuple[str, ...],
    trusted: tuple[str, ...],
    f1_plot: bool,
    reliability_diagram: bool,
    figures: Figures,
    output_format: str,
) -> None:
    """Show where methods fail: each label's scores, worst first.

    Stored predictions also give the worst rows and the labels most often confused, and a saved
    linear model each label's strongest features. The default DIR is results/runs.
    """
    from functools import partial

    from mlbench._utils.files.writing import distinct_file_names
    from mlbench.api import inspect as api
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.reports.figures.gallery import Drawing

    is_data = output_format in ("json", "csv")
    if is_data and len(set(kinds)) > 1:
        raise InputError(f"{output_format.upper()} holds one table. Give one --table.")
    paths = paths or (DEFAULT_RUNS,)
    found = api.inspect(
        paths,
        methods=methods or None,
        datasets=datasets or None,
        labels=labels or None,
        top=top,
        condition=condition,
        protocol=protocol,
        pool=pool,
        trusted=trusted,
    )
    if is_data:
        kind = (*kinds, "labels")[0]
        table, as_json = api.data_table(found, kind)
        show([table], as_json, output_format)
        for note in api.inspection_notes(found, [kind]):
            tell(note)
    else:
        show(api.inspection_tables(found, kinds), None, output_format)

    plots = {
        "f1": (f1_plot, found.f1_plot),
        "reliability": (reliability_diagram, found.reliability_diagram),
    }
    draws_all = figures.are_wanted and not (f1_plot or reliability_diagram)
    names = found.labels["dataset"].unique().tolist()
    drawings = []
    for dataset, stem in zip(names, distinct_file_names(names), strict=True):
        for plot, (wanted, draw) in plots.items():
            if wanted or draws_all:
                # A plot that was asked for by name must be drawn. Otherwise either will do.
                needed = plot if wanted else "any"
                in_width = partial(draw, dataset, figures.figure_width or api.WIDTH)
                drawings.append(Drawing(needed, f"{plot}-{stem}", dataset, in_width))
    for path in figures.save(drawings, paths[0]):
        click.echo(f"Wrote {path}", err=output_format != "table")

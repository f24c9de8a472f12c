"""mlbench evaluate"""

from typing import Any

import click

from mlbench.cli.options import format_option, mirror_option, reading_flags
from mlbench.runs.options import DEFAULT_RUNS


@click.command()
@click.option(
    "--truth",
    metavar="FILE|DATASET",
    help="The true labels: a matrix of 0 and 1, a table with --labels, or a dataset's test rows.",
)
@click.option("--scores", metavar="FILE", help="A score for each label, or label:score pairs.")
@click.option("--predictions", metavar="FILE", help="A 0 or 1 for each label, or tags.")
@click.option(
    "--score-columns",
    metavar="COLUMNS",
    help="Where the scores are, in the forms of --labels.  [default: found by the labels' names]",
)
@click.option("--prediction-columns", metavar="COLUMNS", help="Likewise for the predictions.")
@click.option(
    "--threshold",
    metavar="NUMBER",
    help="Predict the labels that score above this.  [default: 0.5, if scores lie in 0 to 1]",
)
@click.option(
    "--metric",
    "metrics",
    metavar="METRIC",
    multiple=True,
    help="A metric to show. Repeats.  [default: all that the matrices allow]",
)
@click.option("--method", "-m", metavar="NAME", help="Store the result as a run of this name.")
@click.option(
    "--dataset",
    "-d",
    metavar="NAME",
    help="The run's dataset. If mlbench knows it, it is the truth.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False),
    help=f"Store the run in this folder.  [default: {DEFAULT_RUNS}, if --method is given]",
)
@click.option("--seed", metavar="N", help="Tells repeats apart.")
@click.option("--seconds", metavar="NUMBER", help="The training time to record.")
@click.option(
    "--by-order",
    metavar="[rows|columns|sorted]",
    multiple=True,
    help="Take these in the order that they have, whatever their names. With sorted, the "
    "columns are the tags as MultiLabelBinarizer orders them. Repeats.",
)
@reading_flags
@mirror_option
@format_option
def evaluate(output_format: str, **flags: Any) -> None:
    """Score predictions that were made elsewhere, and perhaps store them as a run."""
    from mlbench.api.external import EvaluateOptions, evaluate_files
    from mlbench.api.messages import tell
    from mlbench.cli.output import show
    from mlbench.data.readers.options import Reading
    from mlbench.reports.tables.runs import evaluation_table

    found = evaluate_files(EvaluateOptions.from_flags(flags), Reading.from_flags(flags))
    record = None if found.record is None else str(found.record)
    as_json = {"metrics": found.metrics, "counts": found.counts, "record": record}
    show([evaluation_table(found.metrics, found.counts)], as_json, output_format)
    if record:
        tell(f"Stored {record}")

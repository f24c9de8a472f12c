"""mlbench predict"""

from typing import Any

import click

from mlbench.cli.options import (
    PATH,
    dates_option,
    decimal_option,
    header_option,
    id_option,
    sheet_option,
    trust_option,
)


@click.command()
@click.argument("model", type=PATH)
@click.argument("data")
@click.option(
    "--top-k",
    metavar="K",
    help="Write each row's K best labels and scores.",
)
@click.option("--scores", is_flag=True, help="Write every label's score, as `evaluate` reads them.")
@click.option(
    "--probabilities",
    is_flag=True,
    help="Write every label's calibrated probability, or with --top-k, the K highest.",
)
@click.option(
    "--names",
    is_flag=True,
    help="Write the labels' names in words, from the --vocabulary that the model was trained with.",
)
@id_option
@sheet_option
@click.option(
    "--batch-size",
    metavar="ROWS",
    help="How many rows to score at once.  [default: by the model's size]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False),
    help="Write here, as the name says: .csv, .tsv, .json, .jsonl, .parquet, .arrow or .xlsx.  "
    "[default: print]",
)
@click.option(
    "--encoder",
    metavar="FOLDER",
    help="Where the model's frozen encoder now lies.  [default: where it was in training]",
)
@trust_option
@header_option
@decimal_option
@dates_option
@click.option(
    "--format",
    "output_format",
    metavar="[csv|tsv|json|jsonl]",
    help="[default: as the name of --out says, or else csv]",
)
def predict(**flags: Any) -> None:
    """Tag new rows with a model from `train`, or from `run --save-models`.

    DATA is a file in any format that `run` reads, or a dataset, whose test rows are meant. Columns
    are matched by name; labels and other columns are ignored. A file of any length is read and
    written a part at a time.
    """
    from mlbench.api.messages import tell
    from mlbench.api.predict import PredictOptions, predict_file
    from mlbench.data.readers.options import Reading

    options = PredictOptions.from_flags(flags)
    predict_file(options, Reading.from_flags(flags))
    if options.out:
        tell(f"Wrote {options.out}")

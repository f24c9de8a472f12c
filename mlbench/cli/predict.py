"""mlbench predict"""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from mlbench.cli.options import Choice, dates_option, decimal_option, header_option
from mlbench.errors import InputError


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@click.option(
    "--top-k",
    type=click.IntRange(1),
    metavar="K",
    help="Write each row's K best labels and scores.",
)
@click.option("--scores", is_flag=True, help="Write every label's score, as `evaluate` reads them.")
@click.option(
    "--id",
    "id_column",
    metavar="COLUMN",
    help="The column that names the rows.  [default: 1, 2, ...]",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    metavar="ROWS",
    help="How many rows to score at once.  [default: by the model's size]",
)
@click.option(
    "--out", type=click.Path(path_type=Path, dir_okay=False), help="Write here.  [default: print]"
)
@click.option(
    "--trust",
    "trusted",
    metavar="MODULE:CLASS",
    multiple=True,
    help="An estimator class of your own that the model may import. Repeats.",
)
@header_option
@decimal_option
@dates_option
@click.option(
    "--format",
    "output_format",
    type=Choice(["csv", "json"]),
    help="[default: csv, unless --out ends in .json]",
)
def predict(
    model_file: Path,
    data: str,
    top_k: int | None,
    scores: bool,
    id_column: str | None,
    batch_size: int | None,
    out: Path | None,
    trusted: tuple[str, ...],
    header: bool | None,
    decimal: str | None,
    dates: str | None,
    output_format: str | None,
) -> None:
    """Tag new rows with a model from `run --save-models`.

    DATA is a file in any format that `run` reads, or a dataset, whose test rows are meant. Columns
    are matched by name; labels and other columns are ignored.
    """
    from mlbench.api.progress import tell
    from mlbench.datasets.formats.options import Reading
    from mlbench.datasets.new_rows import read_new_rows
    from mlbench.io.files import write_atomically
    from mlbench.reports.tagging import as_csv, as_json, tagged_batches
    from mlbench.training.model_file import load_model, rows_in_a_batch

    if top_k and scores:
        raise InputError("Give --top-k or --scores, not both.")
    if out and out.resolve() in (Path(data).resolve(), model_file.resolve()):
        raise InputError(f"--out {out} would overwrite the input. Give another name.")
    model = load_model(model_file, trusted=trusted)
    rows = read_new_rows(
        data,
        model.schema,
        len(model.label_names),
        Reading(header=header, decimal=decimal, dates=dates),
        id_column,
    )
    for note in rows.notes:
        tell(f"Note: {note}")
    k = min(top_k, len(model.label_names)) if top_k else None
    batches = tagged_batches(model, rows, batch_size or rows_in_a_batch(model), k, scores)
    wants_json = output_format == "json" or (not output_format and out and out.suffix == ".json")
    with write_atomically(out) if out else nullcontext(sys.stdout.buffer) as stream:
        for text in as_json(batches) if wants_json else as_csv(batches):
            stream.write(text.encode(errors="replace"))
    if out:
        tell(f"Wrote {out}")

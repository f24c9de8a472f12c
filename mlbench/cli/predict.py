"""mlbench predict"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench._utils.errors import InputError
from mlbench.cli.options import Choice, dates_option, decimal_option, header_option, trust_option

if TYPE_CHECKING:
    from mlbench.data.readers.new_rows import NewRows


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
    "--probabilities",
    is_flag=True,
    help="Write every label's calibrated probability, or with --top-k, the K highest.",
)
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
@trust_option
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
    probabilities: bool,
    id_column: str | None,
    batch_size: int | None,
    out: Path | None,
    trusted: tuple[str, ...],
    header: bool | None,
    decimal: str | None,
    dates: str | None,
    output_format: str | None,
) -> None:
    """Tag new rows with a model from `train`, or from `run --save-models`.

    DATA is a file in any format that `run` reads, or a dataset, whose test rows are meant. Columns
    are matched by name; labels and other columns are ignored. A file of any length is read and
    written a part at a time.
    """
    from mlbench._utils.files import kinds
    from mlbench._utils.files.replacing import require_replaceable
    from mlbench._utils.files.writing import write_atomically
    from mlbench.api.progress import tell
    from mlbench.data.readers.new_rows import read_new_rows
    from mlbench.data.readers.options import Reading
    from mlbench.reports.tables.tagging import Tagging
    from mlbench.training.model import rows_in_a_batch
    from mlbench.training.model_file import load_model

    if scores and (top_k or probabilities):
        raise InputError(f"Give {'--top-k' if top_k else '--probabilities'} or --scores, not both.")
    model = load_model(model_file, trusted=trusted)
    kind = kinds.predictions(model.label_names)
    if out:
        require_replaceable(out, kind)
    values = "probabilities" if probabilities else "scores" if scores or top_k else None
    reading = Reading(header=header, decimal=decimal, dates=dates)
    parts = read_new_rows(data, model.schema, len(model.label_names), reading, id_column)
    tagging = Tagging(model, values, top_k)
    rows = tagging.rows(_telling_notes(parts), batch_size or rows_in_a_batch(model))
    wants_json = output_format == "json" or (not output_format and out and out.suffix == ".json")
    if not (values or wants_json) and any(";" in label for label in model.label_names):
        tell("Note: a label has a semicolon, so each row's tags are written as a JSON list.")
    with write_atomically(out, kind) if out else nullcontext(sys.stdout.buffer) as stream:
        for text in tagging.as_json(rows) if wants_json else tagging.as_csv(rows):
            stream.write(text.encode(errors="replace"))
    if notice := tagging.notice():
        tell(f"Warning: {notice}")
    if out:
        tell(f"Wrote {out}")


def _telling_notes(parts: Iterable["NewRows"]) -> Iterator["NewRows"]:
    from mlbench.api.progress import tell

    told = set()
    for part in parts:
        for note in part.notes:
            if note not in told:
                tell(f"Note: {note}")
                told.add(note)
        yield part

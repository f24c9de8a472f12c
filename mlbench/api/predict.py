"""Tagging a file of new rows with a saved model, a batch at a time."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, count
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import write_atomically
from mlbench._utils.options import FilePath, Many, OptionsModel, Switch, Text, one_of, whole_number
from mlbench._utils.wording import option
from mlbench.api.messages import tell_notes
from mlbench.data.new_rows import NewRows, read_new_rows
from mlbench.data.readers.options import Reading
from mlbench.data.schema import FeatureTable
from mlbench.notes.note import Note
from mlbench.notes.tables import tags_written_as_json
from mlbench.reports.tables.tagging import Row, Tagging
from mlbench.reports.tables.tagging_files import output_format
from mlbench.training.model import Model, load_model, rows_in_a_batch


class PredictOptions(OptionsModel):
    """The options of `mlbench predict`, which describes them, but for those of `Reading`."""

    FLAGS: ClassVar = {"trusted": "trust", "output_format": "format"}

    model: FilePath
    data: Text
    top_k: Annotated[int, whole_number(1)] | None = None
    scores: Switch = False
    probabilities: Switch = False
    batch_size: Annotated[int, whole_number(1)] | None = None
    out: FilePath | None = None
    trusted: Many[Text] = ()
    output_format: Annotated[str, one_of("format", ("csv", "tsv", "json", "jsonl"))] | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.scores and (self.top_k or self.probabilities):
            other = option("top-k" if self.top_k else "probabilities")
            raise InputError(f"Give {other} or {option('scores')}, not both.")
        return self

    @property
    def values(self) -> str | None:
        """What is written for the labels: "scores", "probabilities", or None for just the tags."""
        if self.probabilities:
            return "probabilities"
        return "scores" if self.scores or self.top_k else None


def predict_file(options: PredictOptions, reading: Reading) -> None:
    """Write each row's tags, scores or probabilities to `out`, or else to standard output."""
    file_format = output_format(options.out, options.output_format)
    model = load_model(options.model, trusted=options.trusted)
    labels = model.label_names
    kind = kinds.predictions(labels, reading.id)
    if options.out:
        require_replaceable(options.out, kind)
    batches = read_new_rows(options.data, model.schema, len(labels), reading)
    rows = _tagged_rows(model, batches, options)
    first_row = next(rows)
    tagging = Tagging(
        labels,
        options.values,
        is_top=options.top_k is not None,
        id_heading=reading.id,
        ids_look_counted=first_row[0] == "1",
    )
    if file_format.joins_tags and not options.values and any(";" in label for label in labels):
        tell_notes([tags_written_as_json()])
    output = write_atomically(options.out, kind) if options.out else nullcontext(sys.stdout.buffer)
    with output as stream:
        file_format.write(stream, tagging, chain([first_row], rows))


def _tagged_rows(
    model: Model, batches: Iterable[NewRows], options: PredictOptions
) -> Iterator[Row]:
    """Score the rows some at a time, and tell the notes. Rows with no names count from 1."""
    size = options.batch_size or rows_in_a_batch(model)
    numbers = count(1)
    told: set[Note] = set()
    n_rows = n_learnt = 0
    for batch in batches:
        tell_notes(note for note in dict.fromkeys(batch.notes) if note not in told)
        told.update(batch.notes)
        names: Iterator[str | int] = numbers if batch.names is None else iter(batch.names)
        for start in range(0, len(batch.table), size):
            rows = batch.table.take(slice(start, start + size))
            n_rows += len(rows)
            if model.learnt_rows is not None:
                n_learnt += model.learnt_rows.count_in(rows)
            for answer in _answers(model, rows, options):
                yield next(names), answer
    notice = None if model.learnt_rows is None else model.learnt_rows.notice(n_learnt, n_rows)
    if notice:
        tell_notes([notice])


def _answers(model: Model, rows: FeatureTable, options: PredictOptions) -> Iterator[Any]:
    """Yield each row's list of tags, its list of values, or its best labels with their values."""
    labels = np.array(model.label_names, dtype=object)
    if options.values is None:
        for is_tagged in model.predict(rows) != 0:
            yield labels[is_tagged].tolist()
        return
    values = model.predict_proba(rows) if options.probabilities else model.decision_function(rows)
    if options.top_k is None:
        yield from (row.tolist() for row in values)
        return
    ranked = np.argsort(-values, axis=1, kind="stable")[:, : options.top_k]
    for row, best in zip(values, ranked, strict=True):
        yield dict(zip(labels[best], row[best].tolist(), strict=True))

"""Tagging a file of new rows with a saved model, a batch at a time."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, count, pairwise
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import write_atomically
from mlbench._utils.options import FilePath, Many, OptionsModel, Switch, Text, one_of, whole_number
from mlbench._utils.top_scores import best_of, rows_of_entries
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
    names: Switch = False
    batch_size: Annotated[int, whole_number(1)] | None = None
    out: FilePath | None = None
    trusted: Many[Text] = ()
    encoder: FilePath | None = None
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
    model = load_model(options.model, trusted=options.trusted, encoder=options.encoder)
    _require_ability(model, options)
    labels = model.display_names if options.names else model.label_names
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


def _require_ability(model: Model, options: PredictOptions) -> None:
    """Refuse what this model cannot write."""
    if options.names and not model.label_texts:
        raise InputError(
            f"{options.model}: its labels have no texts. Leave out {option('names')}, or train it "
            f"with {option('vocabulary')}."
        )
    if model.n_kept is None or options.values is None:
        return
    if options.top_k is None or (options.probabilities and options.top_k > model.n_kept):
        raise InputError(
            f"{options.model}: it has {len(model.label_names):,} labels, so it gives only each "
            f"row's best {model.n_kept}. Give {option('top-k', 10)}"
            f"{'' if options.probabilities else ' in place of ' + option('scores')}."
        )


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
    if options.values is None:
        yield from model.predict_tags(rows, names=options.names)
    elif options.top_k is not None:
        yield from _best_labels(model, rows, options.top_k, options)
    elif options.probabilities:
        yield from (row.tolist() for row in model.predict_proba(rows))
    else:
        yield from (row.tolist() for row in model.decision_function(rows))


def _best_labels(
    model: Model, rows: FeatureTable, k: int, options: PredictOptions
) -> Iterator[dict[str, float]]:
    """Yield each row's k best labels with their values, best first. A parent wins a tie."""
    names = model.display_names if options.names else model.label_names
    depths = np.zeros(len(names)) if model.hierarchy is None else model.hierarchy.depths
    if options.probabilities:
        best = best_of(model.predict_proba(rows), k, depths)
    else:
        best = model.top_k(rows, k)
    order = np.lexsort((depths[best.indices], -best.data, rows_of_entries(best)))
    labels = [names[label] for label in best.indices[order].tolist()]
    values = best.data[order].tolist()
    for start, end in pairwise(best.indptr.tolist()):
        yield dict(zip(labels[start:end], values[start:end], strict=True))

"""Scoring what another tool wrote against the true labels, and recording that as a run."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.replacing import real_path
from mlbench._utils.files.writing import expand_home, write_file
from mlbench._utils.options import FilePath, Many, Number, OptionsModel, Seed, Text, one_of
from mlbench._utils.top_scores import above
from mlbench._utils.wording import first_few, option
from mlbench.api.messages import tell_notes
from mlbench.api.true_labels import read_true_labels
from mlbench.data.names import needs_fetching
from mlbench.data.predictions.files import read_output
from mlbench.data.predictions.matrix import LabelMatrix
from mlbench.data.predictions.tables import Wanted
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import name_of
from mlbench.data.readers.sheet_option import sheets_for
from mlbench.data.readers.tables.label_cells import unmatched_value
from mlbench.data.readers.usable_labels import kept_labels
from mlbench.metrics.alignment import Aligner
from mlbench.metrics.by_label import counts_by_label
from mlbench.metrics.evaluation import BY_ORDER, Evaluation, evaluate_checked
from mlbench.metrics.guessed_columns import require_right_columns
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import (
    ALL_METRICS,
    PROBABILITY_METRICS,
    TUNED_METRICS,
    find_metric,
    why_absent,
)
from mlbench.metrics.scores import ScoredRows, count_kept, inverse_propensities
from mlbench.metrics.sets import SetMetric
from mlbench.metrics.truth import Truth, digest
from mlbench.notes.catching import catching_notes
from mlbench.notes.runs import no_threshold, scores_cut_at_half
from mlbench.runs.locations import is_within_reach, read_location, write_location
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.records.identity import hash_labels, library_versions
from mlbench.runs.records.predictions import describe_rows, pack_predictions, predictions_path
from mlbench.runs.records.record import EXTERNAL, Record, timestamp
from mlbench.runs.records.store import record_path, write_record
from mlbench.training.protocol import REVISION


class EvaluateOptions(OptionsModel):
    """The options of `mlbench evaluate`, which describes them, but for those of `Reading`."""

    truth: Text | None = None
    test: Text | None = None
    scores: FilePath | None = None
    predictions: FilePath | None = None
    score_columns: Text | None = None
    prediction_columns: Text | None = None
    threshold: Number | None = None
    metrics: Many[Text] = ()
    method: Text | None = None
    dataset: Text | None = None
    out: FilePath | None = None
    seed: Seed = 0
    seconds: Number | None = None
    by_order: Many[Annotated[str, one_of("axis", BY_ORDER)]] = ()
    mirror: str | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.scores is None and self.predictions is None:
            raise InputError(
                f"There is nothing to evaluate. Give {option('scores')}, {option('predictions')} "
                "or both."
            )
        for columns, file in (("score_columns", "scores"), ("prediction_columns", "predictions")):
            if getattr(self, columns) is not None and getattr(self, file) is None:
                raise InputError(f"{self.spelling(columns)} goes with {option(file)}.")
        if self.threshold is not None and (self.predictions or not math.isfinite(self.threshold)):
            raise InputError(
                f"{option('threshold')} takes a finite number, and goes with {option('scores')} "
                "alone."
            )
        if self.seconds is not None and not 0 <= self.seconds < math.inf:
            raise InputError(f"{option('seconds')} takes a finite number, 0 or more.")
        if any(name and name.isspace() for name in (self.method, self.dataset)):
            raise InputError(f"{option('method')} and {option('dataset')} need a name.")
        if self.truth is None and self.dataset is None:
            raise InputError(
                f"Give the true labels with {option('truth', 'FILE')}, or name a "
                f"{option('dataset')}."
            )
        return self


@dataclass(frozen=True)
class Evaluated:
    """The metrics that were asked for, the counts of edge cases, and any record that was stored."""

    metrics: dict[str, float]
    counts: dict[str, int]
    record: Path | None


def evaluate_files(options: EvaluateOptions, reading: Reading) -> Evaluated:
    """Score another tool's files, and store a run if the options name a method or a folder."""
    metrics = parse_metrics(options.metrics)
    source = options.truth or options.dataset or ""
    is_stored = bool(options.method or options.out)
    paths = [str(path) for path in (source, options.scores, options.predictions) if path]
    entry = DatasetEntry(source, sheets_for(source, paths, reading), options.test)
    read = partial(read_true_labels, dataset=options.dataset, mirror=options.mirror)
    truth = read(entry, is_stored=is_stored)
    outputs = _read_outputs(truth, options, reading)
    names = [name for output in outputs if output for name in output.names or ()]
    if truth.file is not None and truth.file.has_tags_cut_apart(names):
        # No cell of the truth has two tags, so any separator keeps each one whole.
        entry = replace(entry, reading=entry.reading.changed(tag_separator=";"))
        truth = read(entry, is_stored=is_stored)
        outputs = _read_outputs(truth, options, reading)
    _require_options_apply(truth, outputs, reading)
    scores, predictions = (
        output and _without_dropped(output, truth, reading) for output in outputs
    )
    for matrix in (truth.file, scores, predictions):
        tell_notes(matrix.source.notes if matrix else ())
    submission = _aligned(truth, scores, predictions, options, metrics)
    with catching_notes() as notes:
        found = submission.evaluate()
        found.update(submission.evaluate([name for name in metrics if name not in found]))
    tell_notes(notes)

    path = None
    if is_stored:
        method = options.method or name_of(options.scores or options.predictions or Path())
        folder = options.out or DEFAULT_RUNS
        record = submission.record(method, found, options.seed, options.seconds)
        path = record_path(folder, record)
        write_file(predictions_path(path), submission.predictions_file())
        write_record(path, record)
        write_location(_location_file(path), entry)
    return Evaluated({name: found[name] for name in metrics or found}, found.counts, path)


def read_truth_again(run: Record) -> Truth | None:
    """Read a stored evaluation's truth as it is now, if that needs no download."""
    entry = read_location(_location_file(run.path)) if run.path else None
    if entry is None or not is_within_reach(entry) or needs_fetching(run.dataset):
        return None
    return read_true_labels(entry, run.dataset, mirror=None, is_stored=True)


def _location_file(record_file: Path) -> Path:
    """Return the hidden file that says how the truth was read, since a record holds no path."""
    return record_file.with_name(f".{record_file.stem}.location")


def _read_outputs(
    truth: Truth, options: EvaluateOptions, reading: Reading
) -> list[LabelMatrix | None]:
    """Read the scores and the predictions, whichever were given."""
    outputs: list[LabelMatrix | None] = []
    for path, are_scores, columns in (
        (options.scores, True, options.score_columns),
        (options.predictions, False, options.prediction_columns),
    ):
        if path is None:
            outputs.append(None)
            continue
        expected = truth.expected()
        if truth.file and _is_same_file(path, options.test or options.truth or ""):
            expected = replace(expected, own_columns=truth.file.headings)
        outputs.append(read_output(path, reading, Wanted(are_scores, expected, columns)))
    return outputs


def _without_dropped(output: LabelMatrix, truth: Truth, reading: Reading) -> LabelMatrix:
    """Leave out the dropped labels. Columns that have no names may follow all of the truth's."""
    file = truth.file
    if output.names or file is None or file.as_tags or not reading.drop_label:
        return output.without_dropped(reading)
    if output.values.shape[1] != file.values.shape[1]:
        return output
    return replace(replace(output, names=file.names).without_dropped(reading), names=None)


def _is_same_file(path: Path, other: str) -> bool:
    return real_path(path) == real_path(expand_home(other))


def _require_options_apply(
    truth: Truth, outputs: Sequence[LabelMatrix | None], reading: Reading
) -> None:
    """Refuse a misspelt column or label. Either may well be in just one of the files."""
    given = [matrix for matrix in (truth.file, *outputs) if matrix is not None]
    keys = [*truth.keys, *(key for matrix in given for key in matrix.keys)]
    if reading.id is not None and not any(key.is_chosen for key in keys):
        headings = [repr(key.heading) for key in keys if key.heading]
        has = f" They have {first_few(list(dict.fromkeys(headings)))}." if headings else ""
        raise InputError(f"No file has the column '{reading.id}' for {option('id')}.{has}")
    if reading.drop_label and truth.file is not None:
        names = [name for matrix in given for name in matrix.names or ()]
        kept_labels(truth.file.source, [*names, *truth.dropped], reading)
    # Among columns of yes and no, a value that is not declared is refused anyway.
    if truth.file is not None and all(
        matrix.as_tags or matrix.values.dtype != bool for matrix in given
    ):
        word = unmatched_value(reading, (value for matrix in given for value in matrix.declared))
        if word is not None:
            raise InputError(
                f"{option('label-value')} names {word[:40]!r}, which is no tag in any file. Write "
                "it as the file does, or leave it out."
            )


@dataclass(frozen=True)
class _Submission:
    """Another tool's scores or predictions, with rows and labels in the order of the truth.

    `threshold` is the one that made the predictions, if they were not given.
    """

    truth: Truth
    scores: Matrix | None
    predictions: Matrix | None
    threshold: float | None

    def evaluate(self, metrics: Sequence[str] | None = None) -> Evaluation:
        """Compute these metrics, or else every standard one that the matrices allow."""
        labels, Y_train = self.truth.test_labels, self.truth.Y_train
        return evaluate_checked(labels, self.scores, self.predictions, metrics, Y_train)

    @property
    def _predictions_by_rule(self) -> dict[str, Matrix]:
        """Another tool has one decision rule, which stands for that of every metric."""
        return {} if self.predictions is None else dict.fromkeys(TUNED_METRICS, self.predictions)

    def record(self, method: str, found: Evaluation, seed: int, seconds: float | None) -> Record:
        labels = self.truth.test_labels
        scored = None if self.scores is None else ScoredRows(labels, self.scores)
        matrices = [matrix for matrix in (self.scores, self.predictions) if matrix is not None]
        identity = json.dumps([self.truth.content_hash, *map(digest, matrices)])
        rule = {
            "rule": "native" if self.threshold is None else "global",
            "threshold": self.threshold,
        }
        # Variants such as `micro-f1:model` and `auc:mulan` are stored, though they are not shown.
        variants = [name for name in ALL_METRICS if ":" in name and name.partition(":")[0] in found]
        top_k, has_hierarchy = count_kept(self.scores), labels.hierarchy is not None
        variants = [name for name in variants if not why_absent(name, top_k, has_hierarchy)]
        probabilities = self.scores if PROBABILITY_METRICS.keys() <= found.keys() else None
        Y_train = self.truth.Y_train if self.truth.has_many_labels else None
        return Record(
            id=hashlib.sha256(identity.encode()).hexdigest(),
            created=timestamp(),
            dataset=self.truth.name,
            dataset_hash=self.truth.content_hash,
            test_labels_hash=hash_labels(labels.present),
            generated=self.truth.generated,
            method=method,
            specification=method,
            protocol=EXTERNAL,
            overrides={},
            seed=seed,
            fold=None,
            folds=None,
            status="ok",
            revisions={"protocol": REVISION},
            top_k=top_k,
            thresholds=dict.fromkeys(self._predictions_by_rule, rule),
            metrics={**found, **self.evaluate(variants)},
            counts=found.counts,
            labels=counts_by_label(labels, scored, self.predictions, Y_train),
            reliability={} if probabilities is None else reliability(labels, probabilities),
            seconds=seconds,
            versions=library_versions(),
        )

    def predictions_file(self) -> bytes:
        truth = self.truth
        rows = describe_rows(truth.table())
        if truth.scored is not None:  # where rows were left out, the others keep their numbers
            rows["row_ids"] = np.flatnonzero(truth.scored) + 1
        real = {"scores": self.scores}
        if truth.Y_train is not None:
            real["label_weights"] = inverse_propensities(truth.Y_train)
        return pack_predictions(truth.test_labels, real, self._predictions_by_rule, rows)


def _aligned(
    truth: Truth,
    scores: LabelMatrix | None,
    predictions: LabelMatrix | None,
    options: EvaluateOptions,
    metrics: Sequence[str],
) -> _Submission:
    """Put the matrices in the truth's order. With no predictions, cut the scores at a threshold."""
    aligner = Aligner(truth, options.by_order)
    aligned_scores, aligned_predictions = aligner.pair(scores, predictions)
    require_right_columns(truth, aligner.truth, scores, aligned_scores, "score-columns")
    require_right_columns(
        truth, aligner.truth, predictions, aligned_predictions, "prediction-columns"
    )
    tell_notes(aligner.notes)

    threshold = options.threshold
    if scores and aligned_scores is not None and predictions is None:
        improbable = scores.first_improbable() if threshold is None else None
        if threshold is None and improbable is None:
            threshold = 0.5
            tell_notes([scores_cut_at_half()])
        if threshold is None:
            for name in metrics:
                if isinstance(find_metric(name), SetMetric):
                    raise InputError(
                        f"{improbable}, so the scores were not cut at 0.5, and {name} needs "
                        f"predictions. Give {option('threshold')}."
                    )
            tell_notes([no_threshold()])
        else:
            aligned_predictions = above(aligned_scores, threshold)
    return _Submission(aligner.truth, aligned_scores, aligned_predictions, threshold)

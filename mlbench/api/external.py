"""Scoring what another tool wrote against the true labels, and recording that as a run."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from mlbench._utils.arrays import Array, require_dense_room
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import write_file
from mlbench._utils.options import FilePath, Many, Number, OptionsModel, Seed, Text, one_of
from mlbench._utils.wording import option
from mlbench.api.datasets import fetch_missing, load_and_show_notes, require_no_failed_fetch
from mlbench.api.messages import tell_notes
from mlbench.data.catalogue.registry import registry
from mlbench.data.files.sources import Source
from mlbench.data.names import is_path, needs_fetching, unambiguous
from mlbench.data.readers.formats.arff import read_arff
from mlbench.data.readers.matrix import (
    Keys,
    LabelMatrix,
    has_features,
    holds_a_matrix,
    of_table,
    read_matrix,
    row_keys,
)
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import name_of
from mlbench.data.readers.recognition import is_table, read_table, recognise
from mlbench.data.readers.separate import dropping_only_from
from mlbench.data.readers.tables.table import Table
from mlbench.metrics.by_label import counts_by_label
from mlbench.metrics.evaluation import Evaluation, evaluate
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import ALL_METRICS, PROBABILITY_METRICS, TUNED_METRICS
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.metrics.truth import Aligner, Truth, digest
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

# What each matrix may be called in an .npz file of several.
_ARRAY_NAMES = {
    "truth": ("truth", "ytest", "ytrue", "y", "labels"),
    "scores": ("scores", "yscore", "probabilities"),
    "predictions": ("predictions", "ypred"),
}


class EvaluateOptions(OptionsModel):
    """The options of `mlbench evaluate`, which describes them, but for those of `Reading`."""

    truth: Text | None = None
    test: Text | None = None
    scores: FilePath | None = None
    predictions: FilePath | None = None
    threshold: Number | None = None
    metrics: Many[Text] = ()
    method: Text | None = None
    dataset: Text | None = None
    out: FilePath | None = None
    seed: Seed = 0
    seconds: Number | None = None
    by_order: Many[Annotated[str, one_of("axis", ("rows", "columns"))]] = ()
    mirror: str | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.scores is None and self.predictions is None:
            raise InputError(
                f"There is nothing to evaluate. Give {option('scores')}, {option('predictions')} "
                "or both."
            )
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
    truth = _read_truth(source, options.dataset, reading, options.test, options.mirror)
    of_numbers = Reading(drop=reading.drop, header=reading.header, decimal=reading.decimal)
    of_tags = of_numbers.changed(labels=reading.labels, tag_separator=reading.tag_separator)
    scores = _read_output(options.scores, "scores", of_numbers)
    predictions = _read_output(options.predictions, "predictions", of_tags)
    submission = _aligned(truth, scores, predictions, options)
    with catching_notes() as notes:
        found = submission.evaluate()
        found.update(submission.evaluate([name for name in metrics if name not in found]))
    tell_notes(notes)

    path = None
    if options.method or options.out:
        method = options.method or name_of(options.scores or options.predictions or Path())
        folder = options.out or DEFAULT_RUNS
        record = submission.record(method, found, options.seed, options.seconds)
        path = record_path(folder, record)
        write_file(predictions_path(path), submission.predictions_file())
        write_record(path, record)
        write_location(_location_file(path), DatasetEntry(source, reading, options.test))
    return Evaluated({name: found[name] for name in metrics or found}, found.counts, path)


def read_truth_again(run: Record) -> Truth | None:
    """Read a stored evaluation's truth as it is now, if that needs no download."""
    entry = read_location(_location_file(run.path)) if run.path else None
    if entry is None or not is_within_reach(entry) or needs_fetching(run.dataset):
        return None
    return _read_truth(str(entry.source), run.dataset, entry.reading, entry.test, mirror=None)


def _location_file(record_file: Path) -> Path:
    """Return the hidden file that says how the truth was read, since a record holds no path."""
    return record_file.with_name(f".{record_file.stem}.location")


def _read_output(path: Path | None, kind: str, reading: Reading) -> LabelMatrix | None:
    if path is None:
        return None
    matrix = read_matrix(path, _ARRAY_NAMES[kind], reading)
    tell_notes(matrix.source.notes)
    return matrix


def _read_truth(
    source: str, dataset: str | None, reading: Reading, test: str | None, mirror: str | None
) -> Truth:
    """Read a matrix of labels, or a dataset's test labels. `dataset` is the name of the run's."""
    truth = _truth_at(unambiguous(source), reading, test, mirror)
    name = truth.name if dataset in (None, source) else str(dataset)
    if is_path(name) or not is_path(source):
        return replace(truth, name=name)
    # Under a known name, the run will stand beside ours, so it must have the same test rows.
    ours = _test_labels(DatasetEntry(name), {}, mirror)
    if not ours.has_the_labels_of(truth):
        raise InputError(
            f"{source}: these are not the test labels of {name}, in mlbench's order of rows and "
            f"labels. Give {option('dataset')} another name."
        )
    return ours.with_names_of(truth)


def _truth_at(source: str, reading: Reading, test: str | None, mirror: str | None) -> Truth:
    """Tell a lone matrix or table of labels from a dataset, and read whichever it is."""
    path = Path(source)
    own = reading
    if reading.labels is None or (reading.tag_column and not is_path(source)):
        if reading.labels is None and is_path(source) and test is None and holds_a_matrix(path):
            return _of_matrix(read_matrix(path, _ARRAY_NAMES["truth"], reading), path)
        # The options are meant for the other matrices.
        own = Reading(keep_unknown=reading.keep_unknown and is_path(source))
    elif is_path(source):
        table = _table_at(Path(test or source), reading)
        if table is not None:
            if test is None and not has_features(table, reading):
                return _of_matrix(of_table(table, reading), path)
            own = dropping_only_from(table, reading)
            return _test_labels(DatasetEntry(source, own, test), row_keys(table, own), mirror)
    return _test_labels(DatasetEntry(source, own, test), _keys_of(source, reading, test), mirror)


def _of_matrix(matrix: LabelMatrix, path: Path) -> Truth:
    truth = Truth.of_matrix(matrix, name_of(path))
    tell_notes(matrix.source.notes)
    return truth


def _test_labels(entry: DatasetEntry, keys: Keys, mirror: str | None) -> Truth:
    """Load a dataset for its test labels, whose rows the `keys` may name."""
    require_no_failed_fetch(fetch_missing([str(entry.source)], mirror))
    truth = Truth.of_dataset(load_and_show_notes(entry))
    # A file with a split of its own has more rows than the truth, so its names are of no use.
    if any(len(cells) != len(truth.test_labels) for cells in keys.values()):
        return truth
    return replace(truth, keys=keys)


def _keys_of(source: str, reading: Reading, test: str | None) -> Keys:
    """Return the columns that may name a dataset's test rows, if a file of the user's has any."""
    path = Path(test or source)
    if not is_path(source):
        entry = registry().get(source)
        if entry is None or entry.path is None:
            return {}
        path = entry.test or entry.path
        reading = entry.reading.changed(drop=(*entry.reading.drop, *reading.drop))
    if reading.drop and path.is_file() and recognise(Source.of_file(path)) == "arff":
        return row_keys(read_arff(Source.of_file(path)), reading)
    table = _table_at(path, reading)
    return {} if table is None else row_keys(table, reading)


def _table_at(path: Path, reading: Reading) -> Table | None:
    if not path.is_file():
        return None
    source = Source.of_file(path)
    return read_table(source, reading) if is_table(source) else None


@dataclass(frozen=True)
class _Submission:
    """Another tool's scores or predictions, with rows and labels in the order of the truth.

    `threshold` is the one that made the predictions, if they were not given.
    """

    truth: Truth
    scores: Array | None
    predictions: Array | None
    threshold: float | None

    def evaluate(self, metrics: Sequence[str] | None = None) -> Evaluation:
        """Compute these metrics, or else every standard one that the matrices allow."""
        labels = self.truth.test_labels
        return evaluate(
            labels.present,
            self.scores,
            self.predictions,
            metrics=metrics,
            mask=labels.mask,
            Y_train=self.truth.Y_train,
        )

    @property
    def _predictions_by_rule(self) -> dict[str, Array]:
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
        probabilities = self.scores if PROBABILITY_METRICS.keys() <= found.keys() else None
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
            thresholds=dict.fromkeys(self._predictions_by_rule, rule),
            metrics={**found, **self.evaluate(variants)},
            counts=found.counts,
            labels=counts_by_label(labels, scored, self.predictions),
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
) -> _Submission:
    """Put the matrices in the truth's order. With no predictions, cut the scores at a threshold."""
    if scores:  # they are sorted by row, and turned and sorted by label
        require_dense_room(scores.values, "Ranking scores of", copies=4)
    aligner = Aligner(truth, options.by_order)
    aligned_scores, aligned_predictions = aligner.pair(scores, predictions)
    tell_notes(aligner.notes)

    threshold = options.threshold
    if scores and aligned_scores is not None and predictions is None:
        if threshold is None and scores.lies_in_unit_interval():
            threshold = 0.5
            tell_notes([scores_cut_at_half()])
        if threshold is None:
            tell_notes([no_threshold()])
        else:
            aligned_predictions = aligned_scores > threshold
    return _Submission(aligner.truth, aligned_scores, aligned_predictions, threshold)

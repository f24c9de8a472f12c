"""Scoring a matrix that was made elsewhere, and recording it as a run."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlbench.arrays import Array
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.columns import name_finder
from mlbench.datasets.formats.matrix import LabelMatrix
from mlbench.errors import InputError
from mlbench.io.files import write_file
from mlbench.metrics.evaluation import Evaluation, evaluate
from mlbench.metrics.registry import SET_METRICS
from mlbench.runs.identity import library_versions
from mlbench.runs.label_hashes import hash_labels
from mlbench.runs.predictions import pack_predictions, predictions_path
from mlbench.runs.record import EXTERNAL, Record, timestamp
from mlbench.runs.store import record_path, save_record
from mlbench.wording import option


@dataclass(frozen=True)
class Truth:
    """Test labels, with the name and hash under which their runs are stored."""

    labels: Array
    label_names: tuple[str, ...] | None
    name: str
    content_hash: str
    generated: bool = False
    row_names: Sequence[str] | None = None

    @classmethod
    def of_dataset(cls, data: Dataset) -> "Truth":
        labels = data.Y_train if data.Y_test is None else data.Y_test
        return cls(labels != 0, data.label_names, data.name, data.content_hash, data.generated)

    @classmethod
    def of_matrix(cls, matrix: LabelMatrix, name: str) -> "Truth":
        labels = matrix.as_labels()
        return cls(labels, matrix.names, name, _digest(labels), row_names=matrix.row_names)

    def aligned(self, matrix: LabelMatrix, values: Array, notes: list[str]) -> Array:
        """Put the rows and columns in the truth's order: by name, where both have names."""
        if values.shape != self.labels.shape:
            turned = (
                " It seems to be transposed." if values.shape == self.labels.shape[::-1] else ""
            )
            raise InputError(
                f"{matrix.source}: it is {values.shape[0]} × {values.shape[1]}, but the truth has "
                f"{len(self.labels)} rows and {self.labels.shape[1]} labels.{turned} Give a row "
                f"for each test row and a column for each label; {option('drop')} leaves out an "
                "identifier."
            )
        places = {name: at for at, name in enumerate(matrix.row_names or ())}
        if self.row_names and len(places) == len(values) and places.keys() == set(self.row_names):
            values = values[[places[name] for name in self.row_names]]
        elif self.row_names and places and list(places) != list(self.row_names):
            notes.append(
                f"{matrix.source.name}: its rows' names are not the truth's, so they were taken in "
                "order."
            )
        if matrix.names is None or self.label_names is None:
            return values
        order: list = list(map(name_finder(matrix.names), self.label_names))
        if all(at is None for at in order):
            notes.append(
                f"{matrix.source.name}: no column has a label's name, so they were taken in order."
            )
            return values
        if None in order:
            raise InputError(
                f"{matrix.source}: no column is named '{self.label_names[order.index(None)]}', as "
                "a label of the truth is. Spell it alike in both."
            )
        return values[:, order]


@dataclass
class Submission:
    truth: Truth
    scores: Array | None = None
    predictions: Array | None = None
    threshold: float | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        truth: Truth,
        scores: LabelMatrix | None,
        predictions: LabelMatrix | None,
        threshold: float | None,
    ) -> "Submission":
        made = cls(truth)
        if predictions is not None:
            made.predictions = truth.aligned(predictions, predictions.as_labels(), made.notes)
        if scores is not None:
            made.scores = truth.aligned(scores, scores.values, made.notes)
            if predictions is None:
                made._cut(made.scores, threshold)
        return made

    def _cut(self, scores: Array, threshold: float | None) -> None:
        if threshold is None and scores.min() >= 0 and scores.max() <= 1:
            threshold = 0.5
            self.notes.append(
                "The scores lie in [0, 1], so those above 0.5 are the predictions "
                f"({option('threshold')})."
            )
        if threshold is None:
            self.notes.append(
                f"For the F1 metrics and Hamming loss, give {option('threshold')} or "
                f"{option('predictions')}."
            )
        else:
            self.predictions, self.threshold = scores > threshold, threshold

    def evaluate(self, extra: Sequence[str] = ()) -> Evaluation:
        """Every standard metric that the matrices allow, and the extra ones."""
        matrices = self.truth.labels, self.scores, self.predictions
        found = evaluate(*matrices)
        found.update(evaluate(*matrices, metrics=[name for name in extra if name not in found]))
        return found

    def store(
        self, folder: Path, method: str, found: Evaluation, seed: int, seconds: float | None
    ) -> Path:
        rule = {
            "rule": "native" if self.threshold is None else "global",
            "threshold": self.threshold,
        }
        matrices = [each for each in (self.scores, self.predictions) if each is not None]
        identity = json.dumps([self.truth.content_hash, *map(_digest, matrices)])
        decided = {} if self.predictions is None else dict.fromkeys(SET_METRICS, self.predictions)
        record = Record(
            id=hashlib.sha256(identity.encode()).hexdigest(),
            created=timestamp(),
            dataset=self.truth.name,
            dataset_hash=self.truth.content_hash,
            test_labels_hash=hash_labels(self.truth.labels),
            generated=self.truth.generated,
            method=method,
            specification=method,
            protocol=EXTERNAL,
            overrides={},
            seed=seed,
            fold=None,
            folds=None,
            status="ok",
            thresholds=dict.fromkeys(decided, rule),
            metrics=dict(found),
            counts=found.counts,
            seconds=seconds,
            versions=library_versions(),
        )
        path = record_path(folder, record)
        write_file(
            predictions_path(path), pack_predictions(self.truth.labels, self.scores, decided)
        )
        save_record(folder, record)
        return path


def _digest(matrix: Array) -> str:
    values = np.ascontiguousarray(matrix, dtype="<f8" if matrix.dtype != bool else bool)
    return hashlib.sha256(str(values.shape).encode() + values.tobytes()).hexdigest()

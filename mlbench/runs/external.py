"""Scoring a matrix that was made elsewhere, and recording it as a run."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array, require_dense_room
from mlbench._utils.files.writing import write_file
from mlbench.data.readers.matrix import LabelMatrix
from mlbench.metrics.by_label import counts_by_label
from mlbench.metrics.evaluation import Evaluation, evaluate
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import ALL_METRICS, PROBABILITY_METRICS, TUNED_METRICS
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.metrics.truth import Aligner, Truth, digest
from mlbench.notes.note import Note
from mlbench.notes.runs import no_threshold, scores_cut_at_half
from mlbench.runs.records.identity import library_versions
from mlbench.runs.records.label_hashes import hash_labels
from mlbench.runs.records.predictions import describe_rows, pack_predictions, predictions_path
from mlbench.runs.records.record import EXTERNAL, Record, timestamp
from mlbench.runs.records.store import record_path, save_record
from mlbench.training.protocol import REVISION


@dataclass
class Submission:
    """Another tool's scores or predictions, with rows and labels in the order of the truth."""

    truth: Truth
    scores: Array | None = None
    predictions: Array | None = None
    threshold: float | None = None
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        truth: Truth,
        scores: LabelMatrix | None,
        predictions: LabelMatrix | None,
        threshold: float | None,
        by_order: Collection[str] = (),
    ) -> "Submission":
        if scores:  # they are sorted by row, and turned and sorted by label
            require_dense_room(scores.values, "Ranking scores of", copies=4)
        aligner = Aligner(truth, by_order)
        ranked, chosen = aligner.pair(scores, predictions)
        made = cls(aligner.truth, ranked, chosen, notes=aligner.notes)
        if scores and ranked is not None and chosen is None:
            made._apply_threshold(ranked, threshold, scores.lies_in_unit_interval())
        return made

    def _apply_threshold(
        self, scores: Array, threshold: float | None, in_unit_interval: bool
    ) -> None:
        if threshold is None and in_unit_interval:
            threshold = 0.5
            self.notes.append(scores_cut_at_half())
        if threshold is None:
            self.notes.append(no_threshold())
        else:
            self.predictions, self.threshold = scores > threshold, threshold

    def evaluate(self, extra: Sequence[str] = ()) -> Evaluation:
        """Every standard metric that the matrices allow, and the extra ones."""
        found = self._evaluate(None)
        found.update(self._evaluate([name for name in extra if name not in found]))
        return found

    def _evaluate(self, metrics: Sequence[str] | None) -> Evaluation:
        labels = self.truth.test_labels
        return evaluate(
            labels.present,
            self.scores,
            self.predictions,
            metrics=metrics,
            mask=labels.mask,
            Y_train=self.truth.Y_train,
        )

    def store(
        self, folder: Path, method: str, found: Evaluation, seed: int, seconds: float | None
    ) -> Path:
        """Write a record of these metrics, with the predictions beside it. Return its path."""
        record = self._record(method, found, seed, seconds)
        path = record_path(folder, record)
        write_file(predictions_path(path), self._predictions_file())
        save_record(folder, record)
        return path

    @property
    def _predictions_by_rule(self) -> dict[str, Array]:
        """Another tool has one decision rule, which stands for that of every metric."""
        return {} if self.predictions is None else dict.fromkeys(TUNED_METRICS, self.predictions)

    def _record(self, method: str, found: Evaluation, seed: int, seconds: float | None) -> Record:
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
            metrics={**found, **self._evaluate(variants)},
            counts=found.counts,
            labels=counts_by_label(labels, scored, self.predictions),
            reliability={} if probabilities is None else reliability(labels, probabilities),
            seconds=seconds,
            versions=library_versions(),
        )

    def _predictions_file(self) -> bytes:
        truth = self.truth
        rows = describe_rows(truth.table())
        if truth.scored is not None:  # where rows were left out, the others keep their numbers
            rows["row_ids"] = np.flatnonzero(truth.scored) + 1
        real = {"scores": self.scores}
        if truth.Y_train is not None:
            real["label_weights"] = inverse_propensities(truth.Y_train)
        return pack_predictions(truth.test_labels, real, self._predictions_by_rule, rows)

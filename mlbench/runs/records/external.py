"""Scoring a matrix that was made elsewhere, and recording it as a run."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, require_dense_room
from mlbench._utils.files.writing import write_file
from mlbench._utils.wording import option
from mlbench.data.readers.matrix import LabelMatrix
from mlbench.metrics.by_label import label_counts
from mlbench.metrics.evaluation import Evaluation, evaluate
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import ALL_METRICS, PROBABILITY_METRICS, TUNED_METRICS
from mlbench.metrics.scores import inverse_propensities
from mlbench.metrics.truth import Aligner, Truth, digest
from mlbench.runs.records.identity import library_versions
from mlbench.runs.records.label_hashes import hash_labels
from mlbench.runs.records.predictions import describe_rows, pack_predictions, predictions_path
from mlbench.runs.records.record import EXTERNAL, Record, timestamp
from mlbench.runs.records.store import record_path, save_record
from mlbench.training.protocol import REVISION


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
        by_order: Collection[str] = (),
    ) -> "Submission":
        if scores:  # they are sorted by row, and turned and sorted by label
            require_dense_room(scores.values, "Ranking scores of", copies=4)
        aligner = Aligner(truth, by_order, [])
        ranked, chosen = aligner.pair(scores, predictions)
        made = cls(aligner.truth, ranked, chosen, notes=aligner.notes)
        if scores and ranked is not None and chosen is None:
            made._cut(ranked, threshold, scores.lies_in_unit_interval())
        return made

    def _cut(self, scores: Array, threshold: float | None, in_unit_interval: bool) -> None:
        if threshold is None and in_unit_interval:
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
        found = self._evaluate(None)
        found.update(self._evaluate([name for name in extra if name not in found]))
        return found

    def _evaluate(self, metrics: Sequence[str] | None) -> Evaluation:
        truth = self.truth
        given: dict[str, Any] = {"metrics": metrics, "mask": truth.mask, "Y_train": truth.Y_train}
        return evaluate(truth.labels, self.scores, self.predictions, **given)

    def store(
        self, folder: Path, method: str, found: Evaluation, seed: int, seconds: float | None
    ) -> Path:
        rule = {
            "rule": "native" if self.threshold is None else "global",
            "threshold": self.threshold,
        }
        matrices = [each for each in (self.scores, self.predictions) if each is not None]
        identity = json.dumps([self.truth.content_hash, *map(digest, matrices)])
        decided = {} if self.predictions is None else dict.fromkeys(TUNED_METRICS, self.predictions)
        truth, mask = self.truth.labels, self.truth.mask
        names = self.truth.label_names or list(map(str, range(truth.shape[1])))
        # These are under the model's rule, which is its only one, and by other tools' rules.
        own = self._evaluate([n for n in ALL_METRICS if ":" in n and n.partition(":")[0] in found])
        probabilities = self.scores if PROBABILITY_METRICS.keys() <= found.keys() else None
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
            revisions={"protocol": REVISION},
            thresholds=dict.fromkeys(decided, rule),
            metrics={**found, **own},
            counts=found.counts,
            labels=label_counts(names, truth, self.scores, self.predictions, mask),
            reliability={} if probabilities is None else reliability(truth, probabilities, mask),
            seconds=seconds,
            versions=library_versions(),
        )
        path = record_path(folder, record)
        rows = describe_rows(self.truth.table())
        if self.truth.scored is not None:  # the rows that were left out keep their numbers
            rows["row_ids"] = np.flatnonzero(self.truth.scored) + 1
        real = {"scores": self.scores}
        if self.truth.Y_train is not None:
            real["label_weights"] = inverse_propensities(self.truth.Y_train)
        content = pack_predictions(truth, real, decided, names, rows, mask)
        write_file(predictions_path(path), content)
        save_record(folder, record)
        return path
